libluatop_a_SOURCES += \
	src/ui/bindings.c src/ui/bindings.h \
	src/ui/call_charts.c src/ui/call_charts.h \
	src/ui/call_summary.c src/ui/call_summary.h \
	src/ui/canvas.c src/ui/canvas.h \
	src/ui/compared.c src/ui/compared.h \
	src/ui/curses.c src/ui/curses.h \
	src/ui/footer.c src/ui/footer.h \
	src/ui/function_list.c src/ui/function_list.h \
	src/ui/header.c src/ui/header.h \
	src/ui/heap_keys.c src/ui/heap_keys.h \
	src/ui/holder_list.c src/ui/holder_list.h \
	src/ui/hot_lines.c src/ui/hot_lines.h \
	src/ui/input.h \
	src/ui/layout.c src/ui/layout.h \
	src/ui/meters.c src/ui/meters.h \
	src/ui/model.c src/ui/model.h \
	src/ui/open_call.c src/ui/open_call.h \
	src/ui/palette.c src/ui/palette.h \
	src/ui/prompt.c src/ui/prompt.h \
	src/ui/run.h \
	src/ui/scrollback.c src/ui/scrollback.h \
	src/ui/state.c src/ui/state.h \
	src/ui/track_set.c src/ui/track_set.h \
	src/ui/track_stats.c src/ui/track_stats.h \
	src/ui/track_tree.c src/ui/track_tree.h \
	src/ui/ui.c src/ui/ui.h \
	src/ui/view.c src/ui/view.h \
	src/ui/view_table.h \
	src/ui/viewport.c src/ui/viewport.h \
	src/ui/widgets.c src/ui/widgets.h \
	src/ui/views/callers.c \
	src/ui/views/changes.c \
	src/ui/views/flame.c \
	src/ui/views/functions.c \
	src/ui/views/gutter.c src/ui/views/gutter.h \
	src/ui/views/help.c \
	src/ui/views/holders.c src/ui/views/holders.h \
	src/ui/views/opcodes.c \
	src/ui/views/output.c \
	src/ui/views/slow.c \
	src/ui/views/source.c \
	src/ui/views/source_rows.c src/ui/views/source_rows.h \
	src/ui/views/stack.c \
	src/ui/views/states.c \
	src/ui/views/suspended.c src/ui/views/suspended.h \
	src/ui/views/track_table.c src/ui/views/track_table.h \
	src/ui/views/tree.c
