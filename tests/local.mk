# A test program is one Check suite; tests/support/main.c runs it.
TESTS = $(SUITES)
SUITES =
LOG_DRIVER = $(SHELL) $(srcdir)/tests/support/driver
check_PROGRAMS = $(SUITES)
LDADD = libtests.a $(LUATOP_LIBS) $(CHECK_LIBS)

check_LIBRARIES = libtests.a
libtests_a_SOURCES = \
	tests/support/command.c tests/support/command.h \
	tests/support/digest.c tests/support/digest.h \
	tests/support/hosts.h \
	tests/support/lighttpd.c tests/support/lighttpd.h \
	tests/support/luas.c tests/support/luas.h \
	tests/support/main.c \
	tests/support/made_up_holders.c tests/support/made_up_holders.h \
	tests/support/made_up_run.c tests/support/made_up_run.h \
	tests/support/profiled.c tests/support/profiled.h \
	tests/support/readers.c tests/support/readers.h \
	tests/support/recording.c tests/support/recording.h \
	tests/support/sampled.c tests/support/sampled.h \
	tests/support/screen.c tests/support/screen.h \
	tests/support/seeded.h \
	tests/support/sketch.c tests/support/sketch.h \
	tests/support/specimens.c tests/support/specimens.h \
	tests/support/suite.h \
	tests/support/tmux.c tests/support/tmux.h \
	tests/support/watched.c tests/support/watched.h

if !HAVE_CHECK
$(libtests_a_OBJECTS): check-is-missing
check-is-missing:
	@echo "the tests need Check (Debian: check; Fedora: check-devel); then configure again" >&2
	@false
endif

EXTRA_DIST += \
	tests/cases tests/fixtures tests/support/driver tests/support/locate-lua \
	tests/readers/browse.mjs tests/readers/devtools.mjs \
	tests/readers/package.json tests/readers/package-lock.json

include tests/analysis/local.mk
include tests/base/local.mk
include tests/build/local.mk
include tests/cli/local.mk
include tests/collector/local.mk
include tests/export/local.mk
include tests/holders/local.mk
include tests/hosts/local.mk
include tests/lua/local.mk
include tests/module/local.mk
include tests/profile/local.mk
include tests/ring/local.mk
include tests/sample/local.mk
include tests/session/local.mk
include tests/trace/local.mk
include tests/ui/local.mk
