libluatop_a_SOURCES += \
	src/ui/bindings.c src/ui/bindings.h \
	src/ui/canvas.c src/ui/canvas.h \
	src/ui/curses.c src/ui/curses.h \
	src/ui/header.c \
	src/ui/hot_lines.c \
	src/ui/input.h \
	src/ui/margin.c \
	src/ui/model.c src/ui/model.h \
	src/ui/palette.c src/ui/palette.h \
	src/ui/prompt.c \
	src/ui/scrollback.c src/ui/scrollback.h \
	src/ui/sheet.c src/ui/sheet.h \
	src/ui/state.h \
	src/ui/ui.c src/ui/ui.h \
	src/ui/views/callers.c \
	src/ui/views/changes.c \
	src/ui/views/flame.c \
	src/ui/views/functions.c \
	src/ui/views/help.c \
	src/ui/views/opcodes.c \
	src/ui/views/output.c \
	src/ui/views/source.c \
	src/ui/views/stack.c \
	src/ui/views/tree.c
