SUITES += \
	tests/module/test_every_lua \
	tests/module/test_module \
	tests/module/test_module_manual

check_PROGRAMS += examples/embed
examples_embed_CPPFLAGS = -I$(srcdir)/src/module $(LUA_CFLAGS)
examples_embed_LDFLAGS = -L. -Wl,-rpath,'$$ORIGIN/..'
examples_embed_LDADD = -l:luatop.so $(LUA_LIBS)
examples_embed_DEPENDENCIES = luatop.so
EXTRA_DIST += tests/module/collecting.lua tests/module/results.lua tests/module/zones.lua
