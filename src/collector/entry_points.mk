# These are loaded into the user's process, which provides Lua's symbols. They are never unloaded,
# because Lua may call a hook or an allocator after it has closed its libraries.
SHARED_LINK = -shared -Wl,-z,nodelete
pkglibexec_PROGRAMS = luatop-collector.so luatop-preload.so luatop.so
luatop_collector_so_SOURCES = src/collector/attach.c
luatop_collector_so_CFLAGS = $(SHARED_COMPILE)
luatop_collector_so_LDFLAGS = $(SHARED_LINK)
luatop_collector_so_LDADD = libcollector.a libluatop.a
luatop_preload_so_SOURCES = src/collector/preload.c
luatop_preload_so_CFLAGS = $(AM_CFLAGS) -fPIC
luatop_preload_so_LDFLAGS = $(SHARED_LINK)
luatop_preload_so_LDADD =
luatop_so_SOURCES = src/module/module.c src/module/profiler.c src/module/profiler.h
luatop_so_CFLAGS = $(SHARED_COMPILE)
luatop_so_LDFLAGS = $(SHARED_LINK)
luatop_so_LDADD = libcollector.a libluatop.a $(JANSSON_LIBS) $(ZLIB_LIBS)
