# C modules and scripts that the tests load.
check_PROGRAMS += tests/lua/probe.so tests/lua/scribbler.so
tests_lua_probe_so_SOURCES = tests/lua/probe.c
tests_lua_probe_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lua_probe_so_LDFLAGS = -shared
tests_lua_probe_so_LDADD =
tests_lua_scribbler_so_SOURCES = tests/lua/scribbler.c
tests_lua_scribbler_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lua_scribbler_so_LDFLAGS = -shared
tests_lua_scribbler_so_LDADD =
check_PROGRAMS += tests/lua/binding.so
tests_lua_binding_so_SOURCES = tests/lua/binding.c
tests_lua_binding_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lua_binding_so_LDFLAGS = -shared
tests_lua_binding_so_LDADD =
EXTRA_DIST += tests/lua/count_steps.lua tests/lua/expect.lua tests/lua/generate.lua
