SUITES += \
	tests/collector/test_cases \
	tests/collector/test_every_lua \
	tests/collector/test_exec \
	tests/collector/test_files \
	tests/collector/test_gc \
	tests/collector/test_gc_versions \
	tests/collector/test_generated \
	tests/collector/test_interrupts \
	tests/collector/test_compiler_watch \
	tests/collector/test_luajit_calls \
	tests/collector/test_leaks \
	tests/collector/test_memory \
	tests/collector/test_other_builds \
	tests/collector/test_steps \
	tests/collector/test_times

# These are linked again for each other version of Lua; see luas_of_suite in support/luas.h.
SUITES += \
	tests/collector/test_cases_5_1 \
	tests/collector/test_cases_5_2 \
	tests/collector/test_cases_5_3 \
	tests/collector/test_cases_5_5 \
	tests/collector/test_cases_jit
tests_collector_test_cases_5_1_SOURCES = tests/collector/test_cases.c
tests_collector_test_cases_5_2_SOURCES = tests/collector/test_cases.c
tests_collector_test_cases_5_3_SOURCES = tests/collector/test_cases.c
tests_collector_test_cases_5_5_SOURCES = tests/collector/test_cases.c
tests_collector_test_cases_jit_SOURCES = tests/collector/test_cases.c
SUITES += \
	tests/collector/test_generated_5_1 \
	tests/collector/test_generated_5_2 \
	tests/collector/test_generated_5_3 \
	tests/collector/test_generated_5_5 \
	tests/collector/test_generated_jit
tests_collector_test_generated_5_1_SOURCES = tests/collector/test_generated.c
tests_collector_test_generated_5_2_SOURCES = tests/collector/test_generated.c
tests_collector_test_generated_5_3_SOURCES = tests/collector/test_generated.c
tests_collector_test_generated_5_5_SOURCES = tests/collector/test_generated.c
tests_collector_test_generated_jit_SOURCES = tests/collector/test_generated.c
SUITES += \
	tests/collector/test_steps_5_1 \
	tests/collector/test_steps_5_2 \
	tests/collector/test_steps_5_3 \
	tests/collector/test_steps_5_5
tests_collector_test_steps_5_1_SOURCES = tests/collector/test_steps.c
tests_collector_test_steps_5_2_SOURCES = tests/collector/test_steps.c
tests_collector_test_steps_5_3_SOURCES = tests/collector/test_steps.c
tests_collector_test_steps_5_5_SOURCES = tests/collector/test_steps.c

# LuaJIT's copy of tests/lua's probe; see tests/lua/local.mk.
EXTRA_DIST += tests/support/luajit_shim.c
EXTRA_libtests_a_DEPENDENCIES = tests/collector/jit/probe.so
MOSTLYCLEANFILES += tests/collector/jit/probe.so
tests/collector/jit/probe.so: tests/lua/probe.c tests/lua/portable.h tests/support/luajit_shim.c
	$(AM_V_at)! flags=$$($(SHELL) $(srcdir)/tests/support/locate-lua 5.1 cflags) || \
	{ $(MKDIR_P) $(@D) && \
	  $(CC) -D_GNU_SOURCE $(CPPFLAGS) $$flags $(AM_CFLAGS) -O2 -fPIC -shared -o $@ $(filter %.c,$^); }
