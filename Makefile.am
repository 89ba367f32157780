AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -DCOLLECTOR_DIR='"$(pkglibexecdir)"' \
	$(CURSES_CFLAGS) $(JANSSON_CFLAGS) $(LUA_CFLAGS) $(ZLIB_CFLAGS) $(CHECK_CFLAGS) \
	-DSOURCE_DIR='"$(abs_srcdir)"' -DBUILD_DIR='"$(abs_builddir)"'
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)
ARFLAGS = cr

# Everything in luatop's own process but main, so that the tests link what users run.
noinst_LIBRARIES = libluatop.a
libluatop_a_SOURCES = \
	src/profile/columns.c src/profile/columns.h \
	src/profile/snapshot.c src/profile/snapshot.h \
	src/profile/table.c src/profile/table.h \
	src/profile/tree.c src/profile/tree.h \
	src/util/array.c src/util/array.h \
	src/util/error.c src/util/error.h \
	src/util/text.c src/util/text.h \
	src/util/units.c src/util/units.h
LUATOP_LIBS = libluatop.a $(CURSES_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS)

EXTRA_DIST = README.md

# A test program is one Check suite; tests/support/main.c runs it.
check_LIBRARIES = libtests.a
libtests_a_SOURCES = \
	tests/support/command.c tests/support/command.h \
	tests/support/main.c tests/support/suite.h
LDADD = libtests.a $(LUATOP_LIBS) $(CHECK_LIBS)
SUITES = tests/test_formatting
check_PROGRAMS = $(SUITES)
TESTS = $(SUITES)
EXTRA_PROGRAMS =
BENCHMARKS =

include src/export/local.mk
include src/ui/local.mk

# For .ci/lint.
print-cppflags:
	$(info -std=c11 -I. $(AM_CPPFLAGS))
