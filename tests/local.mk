libtests_a_SOURCES += \
	tests/support/profiled.c tests/support/profiled.h \
	tests/support/recording.c tests/support/recording.h \
	tests/support/seeded.h \
	tests/support/watched.c tests/support/watched.h
SUITES += \
	tests/test_batch \
	tests/test_cases \
	tests/test_files \
	tests/test_generated \
	tests/test_limits \
	tests/test_map \
	tests/test_memory \
	tests/test_mishaps \
	tests/test_other_luas \
	tests/test_profile \
	tests/test_profile_model \
	tests/test_ring \
	tests/test_screen_mishaps \
	tests/test_scribbling \
	tests/test_session \
	tests/test_signals \
	tests/test_source_names \
	tests/test_steps

check_PROGRAMS += tests/lua/probe.so tests/lua/scribbler.so
tests_lua_probe_so_SOURCES = tests/lua/probe.c
tests_lua_probe_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lua_probe_so_LDFLAGS = -shared
tests_lua_probe_so_LDADD =
tests_lua_scribbler_so_SOURCES = tests/lua/scribbler.c
tests_lua_scribbler_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lua_scribbler_so_LDFLAGS = -shared
tests_lua_scribbler_so_LDADD =

# A suite that starts a session looks for the collector beside itself.
check_DATA = tests/luatop-collector.so
tests/luatop-collector.so: luatop-collector.so
	$(AM_V_GEN)$(MKDIR_P) tests && cp luatop-collector.so $@
mostlyclean-local:
	rm -f tests/luatop-collector.so

EXTRA_DIST += tests/cases tests/lua/count_steps.lua tests/lua/generate.lua
