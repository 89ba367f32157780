libluatop_a_SOURCES += \
	src/os/futex.c src/os/futex.h \
	src/os/memory_cache.c src/os/memory_cache.h \
	src/os/procfs.c src/os/procfs.h \
	src/os/remote.c src/os/remote.h \
	src/os/tasks.c src/os/tasks.h \
	src/os/thread.c src/os/thread.h \
	src/os/cpus.h \
	src/os/source_file.c src/os/source_file.h
