SUITES += \
	tests/holders/test_heaps

# Like the collector, this module takes Lua from the program that loads it, and serves every version.
check_PROGRAMS += tests/holders/walker.so
tests_holders_walker_so_SOURCES = tests/holders/walker.c
tests_holders_walker_so_CFLAGS = $(SHARED_COMPILE)
tests_holders_walker_so_LDFLAGS = $(SHARED_LINK)
tests_holders_walker_so_LDADD = libluatop.a
EXTRA_DIST += \
	tests/holders/cases.lua tests/holders/gc_phases.lua tests/holders/random_heaps.lua \
	tests/holders/support.lua
