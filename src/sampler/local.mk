libluatop_a_SOURCES += \
	src/cli/delivery.c \
	src/cli/recorder.h src/cli/recorder_hooks.c src/cli/recorder_samples.c \
	src/cli/session_state.h \
	src/cli/supervisor.c \
	src/sampler/access.c src/sampler/access.h \
	src/sampler/alarm.c src/sampler/alarm.h \
	src/sampler/approach.c src/sampler/approach.h \
	src/sampler/clerk.c src/sampler/clerk.h \
	src/sampler/code.c src/sampler/code.h \
	src/sampler/course.c src/sampler/course.h \
	src/sampler/family.c src/sampler/family.h \
	src/sampler/finder.c src/sampler/finder.h \
	src/sampler/lane.c src/sampler/lane.h \
	src/sampler/mirror.c src/sampler/mirror.h \
	src/sampler/naming.c src/sampler/naming.h \
	src/sampler/pace.c src/sampler/pace.h \
	src/sampler/probe.c src/sampler/probe.h \
	src/sampler/procfs.c src/sampler/procfs.h \
	src/sampler/remote.c src/sampler/remote.h \
	src/sampler/roster.c src/sampler/roster.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/samples.c src/sampler/samples.h \
	src/sampler/states.c src/sampler/states.h \
	src/sampler/tasks.c src/sampler/tasks.h \
	src/sampler/walk.c src/sampler/walk.h \
	src/vm/library.h

libtests_a_SOURCES += tests/support/sampled.c tests/support/sampled.h
SUITES += tests/test_pace tests/test_sampled_command tests/test_sampled_container \
	tests/test_sampled_corrupt tests/test_sampled_stacks
tests_test_sampled_corrupt_LDADD = $(LDADD) $(LUA_LIBS)
check_PROGRAMS += tests/sampled/host
tests_sampled_host_LDADD = $(LUA_LIBS)

BENCHMARKS += tests/bench/sampling
EXTRA_PROGRAMS += tests/bench/sampling
tests_bench_sampling_LDADD = $(BENCH_LIBS)
EXTRA_tests_bench_sampling_DEPENDENCIES = tests/sampled/host
EXTRA_DIST += tests/bench/job.lua tests/bench/naps.lua
EXTRA_DIST += docs/sampling.md
