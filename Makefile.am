AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -I$(srcdir)/tests \
	-DCOLLECTOR_DIR='"$(pkglibexecdir)"' \
	$(CURSES_CFLAGS) $(LUA_CFLAGS) $(ZLIB_CFLAGS) $(CHECK_CFLAGS) \
	-DSOURCE_DIR='"$(abs_srcdir)"' -DBUILD_DIR='"$(abs_builddir)"'
# Vector code for structures of two words loads what was stored in halves, which stalls the decoder.
AM_CFLAGS = -std=c11 -pthread -fno-tree-slp-vectorize $(WARNINGS)
ARFLAGS = cr

include src/local.mk
noinst_LIBRARIES = libluatop.a libcollector.a
SHARED_COMPILE = $(AM_CFLAGS) -fPIC -fvisibility=hidden
libluatop_a_CFLAGS = $(SHARED_COMPILE)
libcollector_a_CFLAGS = $(SHARED_COMPILE)
LUATOP_LIBS = libluatop.a $(CURSES_LIBS) $(ZLIB_LIBS)

bin_PROGRAMS = luatop
luatop_SOURCES = src/cli/main.c
luatop_LDADD = $(LUATOP_LIBS)

include src/collector/entry_points.mk

# One file is installed, where the command looks for it. Lua and the linker find it through links,
# so that a process never holds two copies. The same file serves every version of Lua.
include_HEADERS = src/module/luatop.h
module_folders = "$(DESTDIR)$(luamoduledir)" \
	$(foreach version,$(further_module_versions),"$(DESTDIR)$(libdir)/lua/$(version)")
install-exec-hook:
	$(MKDIR_P) $(module_folders) "$(DESTDIR)$(libdir)"
	for folder in $(module_folders); do \
	    ln -sfr "$(DESTDIR)$(pkglibexecdir)/luatop.so" "$$folder/luatop.so" || exit; \
	done
	ln -sfr "$(DESTDIR)$(pkglibexecdir)/luatop.so" "$(DESTDIR)$(libdir)/libluatop.so"
uninstall-hook:
	for folder in $(module_folders); do rm -f "$$folder/luatop.so" || exit; done
	rm -f "$(DESTDIR)$(libdir)/libluatop.so"
	-rmdir "$(DESTDIR)$(pkglibexecdir)" "$(DESTDIR)$(pkgdatadir)" "$(DESTDIR)$(docdir)"

pkgconfig_DATA = luatop.pc
dist_pkgdata_DATA = src/module/luatop.d.lua
dist_doc_DATA = examples/embed.c
dist_man_MANS = man/luatop.1 man/luatop.3

# configure's --program-suffix and the like rename the command, its manual page and its completions.
# The libraries are found by name and keep theirs. The variable hides these targets from Automake,
# which would otherwise drop its own rules for them.
NOT_RENAMED = install-pkglibexecPROGRAMS uninstall-pkglibexecPROGRAMS install-man3 uninstall-man3
$(NOT_RENAMED): transform = s,x,x,
command_name = $(shell echo luatop | sed '$(transform)')

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
dist_noinst_DATA = completion/bash/luatop completion/zsh/_luatop
bash_completion = "$(DESTDIR)$(bashcompletiondir)/$(command_name)"
zsh_completion = "$(DESTDIR)$(zshcompletiondir)/_$(command_name)"
install-data-hook:
	$(MKDIR_P) "$(DESTDIR)$(bashcompletiondir)" "$(DESTDIR)$(zshcompletiondir)"
	$(INSTALL_DATA) $(srcdir)/completion/bash/luatop $(bash_completion)
	$(INSTALL_DATA) $(srcdir)/completion/zsh/_luatop $(zsh_completion)
	sed -i -E -e 's/^(complete .*|#compdef|\.Nm) luatop$$/\1 $(command_name)/' \
	    $(bash_completion) $(zsh_completion) "$(DESTDIR)$(mandir)/man1/$(command_name).1"
	sed -i 's/^\.Xr luatop 1/.Xr $(command_name) 1/' "$(DESTDIR)$(mandir)/man3/luatop.3"
uninstall-local:
	rm -f $(bash_completion) $(zsh_completion)

EXTRA_DIST = README.md NEWS quickstart docs examples/orders.lua luatop-$(VERSION)-1.rockspec

include tests/local.mk
include tests/bench/local.mk

# For .ci/lint.
.PHONY: print-cppflags
print-cppflags:
	$(info -std=c11 -I. $(AM_CPPFLAGS))
