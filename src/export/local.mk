SVG_ASSETS = src/export/svg_script.js src/export/svg_style.css

libluatop_a_SOURCES += \
	src/export/byte_buffer.c src/export/byte_buffer.h \
	src/export/call_graph.c src/export/call_graph.h \
	src/export/call_lines.c src/export/call_lines.h \
	src/export/callgrind.c \
	src/export/cpuprofile.c \
	src/export/csv.c \
	src/export/export.c src/export/export.h \
	src/export/file.c src/export/file.h \
	src/export/folded.c \
	src/export/grid.c src/export/grid.h \
	src/export/json.h \
	src/export/labels.c src/export/labels.h \
	src/export/pprof.c \
	src/export/pruned_tree.c src/export/pruned_tree.h \
	src/export/saved.c src/export/saved.h \
	src/export/saved_coder.c src/export/saved_coder.h \
	src/export/saved_sections.c src/export/saved_sections.h \
	src/export/saved_single_calls.c src/export/saved_single_calls.h \
	src/export/saved_tracks.c src/export/saved_tracks.h \
	src/export/saved_walks.c src/export/saved_walks.h \
	src/export/svg.c \
	$(SVG_ASSETS) src/export/embed.sh \
	src/export/text.c \
	src/export/text_slow.c src/export/text_slow.h \
	src/export/trace_events.c \
	src/export/track_paths.c src/export/track_paths.h \
	src/export/writers.h

nodist_libluatop_a_SOURCES = svg_assets.c
MOSTLYCLEANFILES = svg_assets.c
svg_assets.c: src/export/embed.sh $(SVG_ASSETS)
	$(AM_V_GEN)(cd $(srcdir) && $(SHELL) src/export/embed.sh $(SVG_ASSETS)) >$@.tmp && mv $@.tmp $@
