libluatop_a_SOURCES += \
	src/os/channel.c src/os/channel.h \
	src/os/cpus.h \
	src/os/descendants.c src/os/descendants.h \
	src/os/futex.c src/os/futex.h \
	src/os/linker.c src/os/linker.h \
	src/os/memory_cache.c src/os/memory_cache.h \
	src/os/open_files.c src/os/open_files.h \
	src/os/pages.h \
	src/os/pipeline.c src/os/pipeline.h \
	src/os/procfs.c src/os/procfs.h \
	src/os/ready_flag.c src/os/ready_flag.h \
	src/os/registers.h \
	src/os/remote.c src/os/remote.h \
	src/os/seccomp.c src/os/seccomp.h \
	src/os/shared_memory.c src/os/shared_memory.h \
	src/os/signals.c src/os/signals.h \
	src/os/source_file.c src/os/source_file.h \
	src/os/spawn.c src/os/spawn.h \
	src/os/tasks.c src/os/tasks.h \
	src/os/thread.c src/os/thread.h \
	src/os/thread_identity.h \
	src/os/thread_stop.c src/os/thread_stop.h
