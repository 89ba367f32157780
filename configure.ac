AC_INIT([luatop], [0.1.0])
AC_CONFIG_SRCDIR([src/profile/snapshot.h])
AC_CONFIG_AUX_DIR([.aux])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing])])
PKG_PROG_PKG_CONFIG

AC_CHECK_HEADER([linux/futex.h], [], [AC_MSG_ERROR([luatop needs Linux and its headers])])
AC_SEARCH_LIBS([dladdr], [dl])

AC_DEFUN([LUATOP_NEED], [PKG_CHECK_MODULES([$1], [$2], [],
  [AC_MSG_ERROR([$2 is missing (Debian: $3; Fedora: $4)])])])
LUATOP_NEED([CURSES], [ncursesw], [libncurses-dev], [ncurses-devel])
LUATOP_NEED([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])

lua_package=lua5.4
for name in lua5.4 lua-5.4 lua54 lua; do
  PKG_CHECK_EXISTS([$name >= 5.4 $name < 5.5], [lua_package=$name; break])
done
LUATOP_NEED([LUA], [$lua_package], [liblua5.4-dev], [lua-devel])

AC_ARG_WITH([lua-module-dir],
  [AS_HELP_STRING([--with-lua-module-dir=DIR], [install the Lua module in this one folder @<:@LIBDIR/lua/5.1 to 5.5@:>@])],
  [AS_CASE([$withval], [/* | '${'*], [], [AC_MSG_ERROR([--with-lua-module-dir needs an absolute path])])],
  [with_lua_module_dir='${libdir}/lua/5.4' further_module_versions='5.1 5.2 5.3 5.5'])
AC_SUBST([further_module_versions])
AC_SUBST([luamoduledir], [$with_lua_module_dir])
PKG_INSTALLDIR

AC_CHECK_PROGS([LUA], [lua5.4 lua54 lua-5.4 lua], [lua5.4])
AC_DEFINE_UNQUOTED([LUA_PROGRAM], ["$LUA"], [The interpreter that the tests compare with.])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])

# Some tests need a host with Lua built in.
AC_SUBST([STATIC_LUA_LIBS], ["-Wl,-Bstatic $LUA_LIBS -Wl,-Bdynamic -lm"])
saved_libs=$LIBS
LIBS="$STATIC_LUA_LIBS $LIBS"
AC_CHECK_FUNC([luaL_newstate])
LIBS=$saved_libs
AM_CONDITIONAL([HAVE_STATIC_LUA], [test $ac_cv_func_luaL_newstate = yes])
AM_COND_IF([HAVE_STATIC_LUA], [AC_DEFINE([HAVE_STATIC_LUA], [1], [Lua has a static library.])])

WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes"
WARNINGS="$WARNINGS -Wwrite-strings -Wundef -Wvla"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_HEADERS([config.h:.aux/config.h.in])
AC_CONFIG_FILES([Makefile luatop.pc:src/module/luatop.pc.in])
AC_OUTPUT
