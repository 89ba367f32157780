libluatop_a_SOURCES += \
	src/cli/replay.c src/cli/replay.h \
	src/export/bytes.c src/export/bytes.h \
	src/export/call_graph.c src/export/call_graph.h \
	src/export/callgrind.c \
	src/export/cpuprofile.c \
	src/export/csv.c \
	src/export/export.c src/export/export.h \
	src/export/file.c src/export/file.h \
	src/export/folded.c \
	src/export/grid.c src/export/grid.h \
	src/export/labels.c src/export/labels.h \
	src/export/numbering.c src/export/numbering.h \
	src/export/outline.c src/export/outline.h \
	src/export/pprof.c \
	src/export/saved.h src/export/saved_read.c src/export/saved_write.c \
	src/export/saved_sections.c src/export/saved_sections.h \
	src/export/sources.c src/export/sources.h \
	src/export/svg.c src/export/svg_page.c src/export/svg_page.h \
	src/export/text.c \
	src/export/writers.h \
	src/profile/compare.c src/profile/compare.h \
	src/profile/match.c src/profile/match.h \
	src/profile/tally.c src/profile/tally.h \
	src/profile/verify.c src/profile/verify.h

libtests_a_SOURCES += \
	tests/support/readers.c tests/support/readers.h \
	tests/support/sketch.c tests/support/sketch.h \
	tests/support/specimens.c tests/support/specimens.h
SUITES += \
	tests/test_callgrind \
	tests/test_compare \
	tests/test_cpuprofile \
	tests/test_folded \
	tests/test_formats \
	tests/test_outline \
	tests/test_pprof \
	tests/test_pprof_schema \
	tests/test_replay \
	tests/test_saved \
	tests/test_svg \
	tests/test_svg_browser \
	tests/test_tallies
tests_test_formats_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup

EXTRA_PROGRAMS += tests/bench/export
BENCHMARKS += tests/bench/export
tests_bench_export_LDADD = libtests.a $(BENCH_LIBS)

EXTRA_DIST += \
	docs/formats.md docs/saved-format.md \
	tests/fixtures/version-1.luatop tests/fixtures/version-1.csv \
	tests/fixtures/version-1-lines.luatop tests/fixtures/version-1-lines.csv \
	tests/fixtures/version-1.lines.csv \
	tests/fixtures/version-1-opcodes.luatop tests/fixtures/version-1.opcodes.csv \
	tests/fixtures/version-1.pairs.csv \
	tests/fixtures/version-1-samples.luatop tests/fixtures/version-1-samples.csv \
	tests/readers/browse.mjs tests/readers/devtools.mjs \
	tests/readers/package.json tests/readers/package-lock.json
