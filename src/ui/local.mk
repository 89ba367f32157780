libluatop_a_SOURCES += \
	src/cli/console.c src/cli/console.h \
	src/cli/fetcher.c src/cli/fetcher.h \
	src/cli/live.c src/cli/live.h \
	src/cli/relay.c src/cli/relay.h \
	src/cli/saver.c src/cli/saver.h \
	src/cli/spool.c src/cli/spool.h \
	src/cli/tty.c src/cli/tty.h \
	src/profile/difference.c src/profile/difference.h \
	src/profile/history.c src/profile/history.h \
	src/profile/neighbours.c src/profile/neighbours.h \
	src/profile/twigs.c src/profile/twigs.h \
	src/profile/sort.c src/profile/sort.h \
	src/ui/bindings.c src/ui/bindings.h \
	src/ui/canvas.c src/ui/canvas.h \
	src/ui/sheet.c src/ui/sheet.h \
	src/ui/header.c \
	src/ui/hot_lines.c \
	src/ui/margin.c \
	src/ui/model.c src/ui/model.h \
	src/ui/palette.c src/ui/palette.h \
	src/ui/prompt.c \
	src/ui/scrollback.c src/ui/scrollback.h \
	src/ui/terminal.c src/ui/terminal.h \
	src/ui/ui.c src/ui/ui.h \
	src/ui/view_callers.c \
	src/ui/view_changes.c \
	src/ui/view_flame.c \
	src/ui/view_functions.c \
	src/ui/view_help.c \
	src/ui/view_opcodes.c \
	src/ui/view_output.c \
	src/ui/view_source.c \
	src/ui/view_stack.c \
	src/ui/view_tree.c \
	src/ui/input.h src/ui/state.h

libtests_a_SOURCES += \
	tests/support/screen.c tests/support/screen.h \
	tests/support/tmux.c tests/support/tmux.h
SUITES += \
	tests/test_derived \
	tests/test_manual \
	tests/test_mode_views \
	tests/test_table_view \
	tests/test_terminal \
	tests/test_views

dist_man_MANS = man/luatop.1
EXTRA_DIST += docs/screenshot.lua docs/screenshot.svg examples/orders.lua

EXTRA_PROGRAMS += tests/bench/screen
BENCHMARKS += tests/bench/screen
tests_bench_screen_LDADD = $(BENCH_LIBS)
EXTRA_DIST += tests/bench/large.lua
