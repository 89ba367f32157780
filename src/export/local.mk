libluatop_a_SOURCES += \
	src/export/byte_buffer.c src/export/byte_buffer.h \
	src/export/call_graph.c src/export/call_graph.h \
	src/export/callgrind.c \
	src/export/cpuprofile.c \
	src/export/csv.c \
	src/export/export.c src/export/export.h \
	src/export/file.c src/export/file.h \
	src/export/folded.c \
	src/export/grid.c src/export/grid.h \
	src/export/labels.c src/export/labels.h \
	src/export/pprof.c \
	src/export/pruned_tree.c src/export/pruned_tree.h \
	src/export/saved.c src/export/saved.h \
	src/export/saved_sections.c src/export/saved_sections.h \
	src/export/svg.c \
	src/export/svg_page.c src/export/svg_page.h \
	src/export/text.c \
	src/export/writers.h
