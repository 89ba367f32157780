SUITES += \
	tests/sample/test_command \
	tests/sample/test_container \
	tests/sample/test_corrupt_luajit \
	tests/sample/test_corrupt_state \
	tests/sample/test_every_lua \
	tests/sample/test_luajit \
	tests/sample/test_luajit_hosts \
	tests/sample/test_luajit_stops \
	tests/sample/test_names \
	tests/sample/test_processes \
	tests/sample/test_programs \
	tests/sample/test_schedule \
	tests/sample/test_stacks \
	tests/sample/test_times

FUZZING = tests/sample/fuzzing.c tests/sample/fuzzing.h
tests_sample_test_corrupt_luajit_SOURCES = tests/sample/test_corrupt_luajit.c $(FUZZING)
tests_sample_test_corrupt_luajit_LDFLAGS = -rdynamic
tests_sample_test_corrupt_state_SOURCES = tests/sample/test_corrupt_state.c $(FUZZING)
tests_sample_test_corrupt_state_LDADD = $(LDADD) $(LUA_LIBS)

check_PROGRAMS += tests/sample/host tests/sample/other_lua tests/sample/unprompt tests/sample/workers
tests_sample_unprompt_LDADD =
EXTRA_DIST += tests/sample/bursts.lua
tests_sample_host_LDADD = $(LUA_LIBS)
tests_sample_other_lua_LDADD = $(LUA_LIBS)
tests_sample_workers_LDADD = $(LUA_LIBS)
