libluatop_a_SOURCES += \
	src/analysis/abort_ranking.c src/analysis/abort_ranking.h \
	src/analysis/callers.c src/analysis/callers.h \
	src/analysis/columns.c src/analysis/columns.h \
	src/analysis/compare.c src/analysis/compare.h \
	src/analysis/history.c src/analysis/history.h \
	src/analysis/jit_split.c src/analysis/jit_split.h \
	src/analysis/line_heat.c src/analysis/line_heat.h \
	src/analysis/line_tables.c src/analysis/line_tables.h \
	src/analysis/live_merge.c src/analysis/live_merge.h \
	src/analysis/match.c src/analysis/match.h \
	src/analysis/merge.c src/analysis/merge.h \
	src/analysis/merge_functions.c src/analysis/merge_functions.h \
	src/analysis/renames.c src/analysis/renames.h \
	src/analysis/sum.c src/analysis/sum.h \
	src/analysis/table.c src/analysis/table.h \
	src/analysis/tree.c src/analysis/tree.h \
	src/analysis/without_gc.c src/analysis/without_gc.h
