SUITES += \
	tests/export/test_callgrind \
	tests/export/test_cpuprofile \
	tests/export/test_folded \
	tests/export/test_formats \
	tests/export/test_jit_formats \
	tests/export/test_pprof \
	tests/export/test_pprof_schema \
	tests/export/test_pruned_tree \
	tests/export/test_saved \
	tests/export/test_slow_formats \
	tests/export/test_svg \
	tests/export/test_svg_browser \
	tests/export/test_trace_events

EXTRA_DIST += tests/readers/trace.mjs

tests_export_test_jit_formats_SOURCES = tests/export/test_jit_formats.c $(JIT_RUN)
tests_export_test_callgrind_SOURCES = tests/export/test_callgrind.c $(JIT_RUN)
tests_export_test_pprof_SOURCES = tests/export/test_pprof.c $(JIT_RUN)
tests_export_test_saved_SOURCES = tests/export/test_saved.c $(JIT_RUN)
tests_export_test_formats_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup
