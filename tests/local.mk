# A test program is one Check suite; tests/support/main.c runs it.
TESTS = $(SUITES)
SUITES = \
	tests/test_batch \
	tests/test_callgrind \
	tests/test_cases \
	tests/test_compare \
	tests/test_completion \
	tests/test_cpuprofile \
	tests/test_derived \
	tests/test_exec \
	tests/test_files \
	tests/test_folded \
	tests/test_formats \
	tests/test_formatting \
	tests/test_generated \
	tests/test_limits \
	tests/test_manual \
	tests/test_map \
	tests/test_memory \
	tests/test_mishaps \
	tests/test_mode_views \
	tests/test_module \
	tests/test_module_manual \
	tests/test_other_luas \
	tests/test_outline \
	tests/test_pace \
	tests/test_pprof \
	tests/test_pprof_schema \
	tests/test_profile \
	tests/test_profile_model \
	tests/test_replay \
	tests/test_ring \
	tests/test_sampled_command \
	tests/test_sampled_container \
	tests/test_sampled_corrupt \
	tests/test_sampled_stacks \
	tests/test_saved \
	tests/test_screen_mishaps \
	tests/test_scribbling \
	tests/test_session \
	tests/test_signals \
	tests/test_source_names \
	tests/test_steps \
	tests/test_svg \
	tests/test_svg_browser \
	tests/test_table_view \
	tests/test_tallies \
	tests/test_terminal \
	tests/test_views
check_PROGRAMS = $(SUITES)
LDADD = libtests.a $(LUATOP_LIBS) $(CHECK_LIBS)
tests_test_formats_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup
tests_test_sampled_corrupt_LDADD = $(LDADD) $(LUA_LIBS)

check_LIBRARIES = libtests.a
libtests_a_SOURCES = \
	tests/support/command.c tests/support/command.h \
	tests/support/hosts.h \
	tests/support/main.c \
	tests/support/profiled.c tests/support/profiled.h \
	tests/support/readers.c tests/support/readers.h \
	tests/support/recording.c tests/support/recording.h \
	tests/support/sampled.c tests/support/sampled.h \
	tests/support/screen.c tests/support/screen.h \
	tests/support/seeded.h \
	tests/support/sketch.c tests/support/sketch.h \
	tests/support/specimens.c tests/support/specimens.h \
	tests/support/suite.h \
	tests/support/tmux.c tests/support/tmux.h \
	tests/support/watched.c tests/support/watched.h

if !HAVE_CHECK
$(libtests_a_OBJECTS): check-is-missing
check-is-missing:
	@echo "the tests need Check (Debian: check; Fedora: check-devel); then configure again" >&2
	@false
endif

# Programs and C modules that the tests profile.
check_PROGRAMS += examples/embed tests/hosts/host tests/hosts/loader tests/hosts/plugin.so
examples_embed_CPPFLAGS = -I$(srcdir)/src/module $(LUA_CFLAGS)
examples_embed_LDFLAGS = -L. -Wl,-rpath,'$$ORIGIN/..'
examples_embed_LDADD = -l:luatop.so $(LUA_LIBS)
examples_embed_DEPENDENCIES = luatop.so
tests_hosts_host_LDADD = $(LUA_LIBS)
tests_hosts_loader_LDADD =
tests_hosts_plugin_so_SOURCES = tests/hosts/plugin.c
tests_hosts_plugin_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_hosts_plugin_so_LDFLAGS = -shared
tests_hosts_plugin_so_LDADD = $(LUA_LIBS)

if HAVE_STATIC_LUA
check_PROGRAMS += tests/hosts/static_host
tests_hosts_static_host_SOURCES = tests/hosts/host.c
tests_hosts_static_host_LDFLAGS = -Wl,-E
tests_hosts_static_host_LDADD = $(STATIC_LUA_LIBS)
endif

check_PROGRAMS += tests/sampled/host
tests_sampled_host_LDADD = $(LUA_LIBS)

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

EXTRA_DIST += \
	tests/cases tests/fixtures tests/module \
	tests/lua/count_steps.lua tests/lua/expect.lua tests/lua/generate.lua \
	tests/readers/browse.mjs tests/readers/devtools.mjs \
	tests/readers/package.json tests/readers/package-lock.json
