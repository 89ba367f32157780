AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -DCOLLECTOR_DIR='"$(pkglibexecdir)"' \
	$(CURSES_CFLAGS) $(JANSSON_CFLAGS) $(LUA_CFLAGS) $(ZLIB_CFLAGS) $(CHECK_CFLAGS) \
	-DSOURCE_DIR='"$(abs_srcdir)"' -DBUILD_DIR='"$(abs_builddir)"'
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)
ARFLAGS = cr

# Everything in luatop's own process but main, so that the tests link what users run.
noinst_LIBRARIES = libluatop.a libcollector.a
SHARED_COMPILE = $(AM_CFLAGS) -fPIC -fvisibility=hidden
libluatop_a_CFLAGS = $(SHARED_COMPILE)
libluatop_a_SOURCES = \
	src/cli/handover.c src/cli/handover.h \
	src/cli/interpreter.c src/cli/interpreter.h \
	src/cli/launch.c src/cli/launch.h \
	src/cli/obituary.c src/cli/obituary.h \
	src/cli/options.c src/cli/options.h \
	src/cli/outputs.c src/cli/outputs.h \
	src/cli/session.c src/cli/session.h \
	src/profile/catalog.c src/profile/catalog.h \
	src/profile/columns.c src/profile/columns.h \
	src/profile/drain.c src/profile/drain.h \
	src/profile/fold.c \
	src/profile/follower.c src/profile/follower.h \
	src/profile/heap.c src/profile/heap.h \
	src/profile/ledger.c src/profile/ledger.h \
	src/profile/messages.c src/profile/messages.h \
	src/profile/meter.c src/profile/meter.h \
	src/profile/paths.c src/profile/paths.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/renames.c src/profile/renames.h \
	src/profile/snapshot.c src/profile/snapshot.h \
	src/profile/source_names.c src/profile/source_names.h \
	src/profile/steps.c src/profile/steps.h \
	src/profile/table.c src/profile/table.h \
	src/profile/timeline.c src/profile/timeline.h \
	src/profile/translation.c src/profile/translation.h \
	src/profile/tree.c src/profile/tree.h \
	src/ring/clock.c src/ring/clock.h \
	src/ring/handover.h \
	src/ring/peek.c src/ring/peek.h \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h \
	src/ring/writer.c src/ring/writer.h \
	src/util/array.c src/util/array.h \
	src/util/error.c src/util/error.h \
	src/util/map.c src/util/map.h \
	src/util/text.c src/util/text.h \
	src/util/thread.c src/util/thread.h \
	src/util/units.c src/util/units.h \
	src/util/unlikely.h
LUATOP_LIBS = libluatop.a $(CURSES_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS)

bin_PROGRAMS = luatop
luatop_SOURCES = src/cli/main.c
luatop_LDADD = $(LUATOP_LIBS)

libcollector_a_CFLAGS = $(SHARED_COMPILE)
libcollector_a_SOURCES = \
	src/collector/allocations.c src/collector/allocations.h \
	src/collector/c_names.c src/collector/c_names.h \
	src/collector/calibration.c src/collector/calibration.h \
	src/collector/code.c src/collector/code.h \
	src/collector/collector.c src/collector/collector.h \
	src/collector/control.c src/collector/control.h \
	src/collector/events.c src/collector/events.h \
	src/collector/functions.c src/collector/functions.h \
	src/collector/hooks.c src/collector/hooks.h \
	src/collector/host.c src/collector/host.h \
	src/collector/interrupt.c src/collector/interrupt.h \
	src/collector/pause.c src/collector/pause.h \
	src/collector/sources.c src/collector/sources.h \
	src/collector/stacks.c src/collector/stacks.h \
	src/collector/start_up.c src/collector/start_up.h \
	src/collector/stream.c src/collector/stream.h \
	src/collector/threads.c src/collector/threads.h \
	src/vm/check.c src/vm/check.h \
	src/vm/definitions.c src/vm/definitions.h \
	src/vm/layout.h \
	src/vm/opcodes.h

# These are loaded into the user's process, which provides Lua's symbols. They are never unloaded,
# because Lua may call a hook or an allocator after it has closed its libraries.
SHARED_LINK = -shared -Wl,-z,nodelete
pkglibexec_PROGRAMS = luatop-collector.so luatop-preload.so luatop.so
luatop_collector_so_SOURCES = src/collector/attach.c
luatop_collector_so_CFLAGS = $(SHARED_COMPILE)
luatop_collector_so_LDFLAGS = $(SHARED_LINK)
luatop_collector_so_LDADD = libcollector.a libluatop.a
luatop_preload_so_SOURCES = src/collector/preload.c
luatop_preload_so_CFLAGS = $(AM_CFLAGS) -fPIC
luatop_preload_so_LDFLAGS = $(SHARED_LINK)
luatop_preload_so_LDADD =
luatop_so_SOURCES = src/module/module.c src/module/profiler.c src/module/profiler.h
luatop_so_CFLAGS = $(SHARED_COMPILE)
luatop_so_LDFLAGS = $(SHARED_LINK)
luatop_so_LDADD = libcollector.a libluatop.a $(JANSSON_LIBS) $(ZLIB_LIBS)

EXTRA_DIST = README.md NEWS quickstart docs

# A test program is one Check suite; tests/support/main.c runs it.
check_LIBRARIES = libtests.a
libtests_a_SOURCES = \
	tests/support/command.c tests/support/command.h \
	tests/support/main.c tests/support/suite.h
LDADD = libtests.a $(LUATOP_LIBS) $(CHECK_LIBS)
SUITES = tests/test_formatting
check_PROGRAMS = $(SUITES)
TESTS = $(SUITES)

if !HAVE_CHECK
$(libtests_a_OBJECTS): check-is-missing
check-is-missing:
	@echo "the tests need Check (Debian: check; Fedora: check-devel); then configure again" >&2
	@false
endif

BENCHMARKS = tests/bench/overhead tests/bench/accuracy tests/bench/footprint
EXTRA_PROGRAMS = tests/bench/overhead tests/bench/accuracy tests/bench/footprint tests/bench/empty_hook.so
EXTRA_LIBRARIES = libbench.a
libbench_a_SOURCES = tests/bench/support.c tests/bench/support.h
BENCH_LIBS = libbench.a $(LUATOP_LIBS) -lm
tests_bench_overhead_LDADD = $(BENCH_LIBS)
tests_bench_accuracy_LDADD = $(BENCH_LIBS)
tests_bench_footprint_LDADD = $(BENCH_LIBS)
tests_bench_empty_hook_so_SOURCES = tests/bench/empty_hook.c
tests_bench_empty_hook_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_bench_empty_hook_so_LDFLAGS = -shared
tests_bench_empty_hook_so_LDADD =
EXTRA_DIST += tests/bench/peak_memory.lua tests/bench/phases.lua tests/bench/workloads
CLEANFILES = $(EXTRA_PROGRAMS) $(EXTRA_LIBRARIES)

.PHONY: bench benchmarks print-cppflags
benchmarks: all
	$(MAKE) $(AM_MAKEFLAGS) libtests.a $(EXTRA_PROGRAMS)
bench: benchmarks
	@for benchmark in $(BENCHMARKS); do ./$$benchmark || exit; done

include src/export/local.mk
include src/module/local.mk
include src/sampler/local.mk
include src/ui/local.mk
include tests/local.mk

# For .ci/lint.
print-cppflags:
	$(info -std=c11 -I. $(AM_CPPFLAGS))
