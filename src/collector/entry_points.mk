# These are loaded into the user's process, which provides Lua's symbols. They are never unloaded,
# because Lua may call a hook or an allocator after it has closed its libraries.
SHARED_LINK = -shared -Wl,-z,nodelete
# linker_open_bound needs lazy binding, whatever the user's flags say.
lazy_libraries = luatop-collector.so luatop.so
lazy_objects = $(libcollector_a_OBJECTS) $(libluatop_a_OBJECTS) $(luatop_collector_so_OBJECTS) \
	$(luatop_so_OBJECTS)
$(lazy_libraries): override LDFLAGS += -Wl,-z,lazy
$(lazy_objects): override CFLAGS += -fplt
pkglibexec_PROGRAMS = luatop-collector.so luatop-preload.so luatop.so
luatop_collector_so_SOURCES = src/collector/attach.c src/collector/rings.c src/collector/rings.h
luatop_collector_so_CFLAGS = $(SHARED_COMPILE)
luatop_collector_so_LDFLAGS = $(SHARED_LINK)
luatop_collector_so_LDADD = libcollector.a libluatop.a
luatop_preload_so_SOURCES = \
	src/collector/environment.c src/collector/preload.c src/collector/preload.h \
	src/os/channel.c src/os/linker.c src/os/seccomp.c
luatop_preload_so_CFLAGS = $(SHARED_COMPILE)
luatop_preload_so_LDFLAGS = $(SHARED_LINK)
luatop_preload_so_LDADD =
luatop_so_SOURCES = src/module/module.c src/module/profiler.c src/module/profiler.h
luatop_so_CFLAGS = $(SHARED_COMPILE)
luatop_so_LDFLAGS = $(SHARED_LINK)
luatop_so_LDADD = libcollector.a libluatop.a $(ZLIB_LIBS)
