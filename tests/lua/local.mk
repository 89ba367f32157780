# C modules and scripts that the tests load.
check_PROGRAMS += tests/lua/probe.so tests/lua/scribbler.so
tests_lua_probe_so_SOURCES = tests/lua/probe.c tests/lua/portable.h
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

# A module for another version of Lua goes into a folder named after it. Without that version's
# headers nothing is made, and tests/support/luas.c skips its tests. The interpreters have no
# sanitizer, so the user's CFLAGS are left out.
OTHER_LUAS = 5.1 5.2 5.3 5.5
build_for_other_lua = $(AM_V_at)! flags=$$($(SHELL) $(srcdir)/tests/support/locate-lua $* cflags) || \
	{ $(MKDIR_P) $(@D) && \
	  $(CC) -D_GNU_SOURCE $(CPPFLAGS) $$flags $(AM_CFLAGS) -O2 -fPIC -shared -o $@ $<; }
check_SCRIPTS = $(OTHER_LUAS:%=tests/lua/%/probe.so) $(OTHER_LUAS:%=tests/lua/%/binding.so)
tests/lua/%/probe.so: tests/lua/probe.c tests/lua/portable.h
	$(build_for_other_lua)
tests/lua/%/binding.so: tests/lua/binding.c tests/lua/portable.h
	$(build_for_other_lua)
clean-local:
	rm -rf $(OTHER_LUAS:%=tests/lua/%) $(OTHER_LUAS:%=tests/bench/%)
