libluatop_a_SOURCES += \
	src/os/channel.c src/os/channel.h \
	src/os/seccomp.c src/os/seccomp.h \
	src/os/shared_memory.c src/os/shared_memory.h \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h
