# The command needs this too, to get the collector into a process.
libluatop_a_SOURCES += src/collector/environment.c src/collector/environment.h

libcollector_a_SOURCES += \
	src/collector/allocations.c src/collector/allocations.h \
	src/collector/allocator.h \
	src/collector/calibration.c src/collector/calibration.h \
	src/collector/collector.c src/collector/collector.h \
	src/collector/control.c src/collector/control.h \
	src/collector/copies.h \
	src/collector/cycles.c src/collector/cycles.h \
	src/collector/debug_library.c src/collector/debug_library.h \
	src/collector/events.c \
	src/collector/fast_path.h \
	src/collector/final_walk.c src/collector/final_walk.h \
	src/collector/functions.c src/collector/functions.h \
	src/collector/group.c src/collector/group.h \
	src/collector/heap_requests.c src/collector/heap_requests.h \
	src/collector/hooks.c src/collector/hooks.h \
	src/collector/host.c src/collector/host.h \
	src/collector/injection_names.h \
	src/collector/intercepts.c src/collector/intercepts.h \
	src/collector/interrupt.c src/collector/interrupt.h \
	src/collector/jit_watch.c src/collector/jit_watch.h \
	src/collector/lifecycle.c src/collector/lifecycle.h \
	src/collector/own_hooks.h \
	src/collector/pause.c src/collector/pause.h \
	src/collector/sources.c src/collector/sources.h \
	src/collector/stacks.c src/collector/stacks.h \
	src/collector/stream.c src/collector/stream.h \
	src/collector/switches.c src/collector/switches.h \
	src/collector/threads.c src/collector/threads.h \
	src/collector/walk_sender.c src/collector/walk_sender.h \
	src/collector/versions/hooks_5_1.c \
	src/collector/versions/hooks_5_2.c \
	src/collector/versions/hooks_5_3.c \
	src/collector/versions/hooks_5_4.c \
	src/collector/versions/hooks_5_5.c \
	src/collector/versions/hooks_luajit.c
