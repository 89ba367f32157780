BENCHMARKS = \
	tests/bench/overhead \
	tests/bench/accuracy \
	tests/bench/footprint \
	tests/bench/module \
	tests/bench/sampling \
	tests/bench/crowds \
	tests/bench/holders \
	tests/bench/screen \
	tests/bench/export
BENCHMARKS_ON_OTHER_LUAS = overhead accuracy 'sampling overhead accuracy'
EXTRA_PROGRAMS = $(BENCHMARKS) tests/bench/luajit tests/bench/empty_hook.so
EXTRA_LIBRARIES = libbench.a
libbench_a_SOURCES = tests/bench/support.c tests/bench/support.h
BENCH_LIBS = libbench.a $(LUATOP_LIBS) -lm
tests_bench_overhead_LDADD = $(BENCH_LIBS)
tests_bench_accuracy_LDADD = $(BENCH_LIBS)
tests_bench_footprint_LDADD = $(BENCH_LIBS)
tests_bench_module_LDADD = $(BENCH_LIBS)
tests_bench_sampling_LDADD = $(BENCH_LIBS)
tests_bench_luajit_LDADD = $(BENCH_LIBS)
tests_bench_crowds_LDADD = $(BENCH_LIBS)
tests_bench_holders_LDADD = $(BENCH_LIBS)
tests_bench_screen_LDADD = $(BENCH_LIBS)
tests_bench_export_LDADD = libtests.a $(BENCH_LIBS)
tests_bench_empty_hook_so_SOURCES = tests/bench/empty_hook.c
tests_bench_empty_hook_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_bench_empty_hook_so_LDFLAGS = -shared
tests_bench_empty_hook_so_LDADD =
tests/bench/%/empty_hook.so: tests/bench/empty_hook.c
	$(build_for_other_lua)
EXTRA_DIST += \
	tests/bench/crowd.lua \
	tests/bench/heaps.lua tests/bench/job.lua tests/bench/large.lua tests/bench/pooled.lua \
	tests/bench/peak_memory.lua tests/bench/phases.lua tests/bench/shapes.lua \
	tests/bench/repeat.lua tests/bench/split.lua \
	tests/bench/workloads
CLEANFILES = $(EXTRA_PROGRAMS) $(EXTRA_LIBRARIES)

.PHONY: bench benchmarks
benchmarks: all
	$(MAKE) $(AM_MAKEFLAGS) libtests.a tests/hosts/host tests/sample/host tests/sample/unprompt \
		tests/sample/workers tests/hosts/pool $(EXTRA_PROGRAMS) \
		$(OTHER_LUAS:%=tests/bench/%/empty_hook.so)
bench: benchmarks
	@for benchmark in $(BENCHMARKS); do ./$$benchmark || exit; done
	@for version in $(OTHER_LUAS); do \
	    [ -f tests/bench/$$version/empty_hook.so ] || { echo "Lua $$version is missing"; continue; }; \
	    for benchmark in $(BENCHMARKS_ON_OTHER_LUAS); do \
	        BENCH_LUA=$$version tests/bench/$$benchmark || exit; \
	    done; \
	done
	@if $(SHELL) $(srcdir)/tests/support/locate-lua jit lua >/dev/null; then tests/bench/luajit; \
	else echo "LuaJIT is missing"; fi
