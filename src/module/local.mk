# One file is installed, where the command looks for it. Lua and the linker find it through links,
# so that a process never holds two copies.
include_HEADERS = src/module/luatop.h
install-exec-hook:
	$(MKDIR_P) "$(DESTDIR)$(luamoduledir)" "$(DESTDIR)$(libdir)"
	ln -sfr "$(DESTDIR)$(pkglibexecdir)/luatop.so" "$(DESTDIR)$(luamoduledir)/luatop.so"
	ln -sfr "$(DESTDIR)$(pkglibexecdir)/luatop.so" "$(DESTDIR)$(libdir)/libluatop.so"
uninstall-hook:
	rm -f "$(DESTDIR)$(luamoduledir)/luatop.so" "$(DESTDIR)$(libdir)/libluatop.so"
	-rmdir "$(DESTDIR)$(pkglibexecdir)" "$(DESTDIR)$(pkgdatadir)" "$(DESTDIR)$(docdir)"

pkgconfig_DATA = luatop.pc
dist_pkgdata_DATA = src/module/luatop.d.lua
dist_doc_DATA = examples/embed.c
dist_man3_MANS = man/luatop.3

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = completion/bash/luatop
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = completion/zsh/_luatop

EXTRA_DIST += luatop-$(VERSION)-1.rockspec tests/lua/expect.lua tests/module

libtests_a_SOURCES += tests/support/hosts.h
SUITES += \
	tests/test_completion \
	tests/test_exec \
	tests/test_module \
	tests/test_module_manual

check_PROGRAMS += examples/embed tests/hosts/host tests/hosts/loader tests/hosts/plugin.so
examples_embed_CPPFLAGS = -I$(srcdir)/src/module $(LUA_CFLAGS)
examples_embed_LDFLAGS = -L. -Wl,-rpath,'$$ORIGIN/..'
examples_embed_LDADD = -l:luatop.so $(LUA_LIBS)
examples_embed_DEPENDENCIES = luatop.so
tests_hosts_host_LDADD = $(LUA_LIBS)
tests_hosts_loader_LDADD =
tests_hosts_plugin_so_SOURCES = tests/hosts/plugin.c
tests_hosts_plugin_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_hosts_plugin_so_LDFLAGS = -shared
tests_hosts_plugin_so_LDADD = $(LUA_LIBS)

if HAVE_STATIC_LUA
check_PROGRAMS += tests/hosts/static_host
tests_hosts_static_host_SOURCES = tests/hosts/host.c
tests_hosts_static_host_LDFLAGS = -Wl,-E
tests_hosts_static_host_LDADD = $(STATIC_LUA_LIBS)
endif

EXTRA_PROGRAMS += tests/bench/module tests/hosts/host
BENCHMARKS += tests/bench/module
tests_bench_module_LDADD = $(BENCH_LIBS)
