SUITES += \
	tests/hosts/test_interpreters \
	tests/hosts/test_isolation \
	tests/hosts/test_libraries \
	tests/hosts/test_own_hooks \
	tests/hosts/test_real_hosts \
	tests/hosts/test_workers

# The suites build these themselves, in several ways.
EXTRA_DIST += tests/hosts/interpreter.c tests/hosts/scheduler.c tests/hosts/two_luas.c

# C programs that the tests profile.
check_PROGRAMS += tests/hosts/filtered tests/hosts/host tests/hosts/loader tests/hosts/plugin.so
check_PROGRAMS += tests/hosts/daemon tests/hosts/pool
tests_hosts_daemon_LDADD =
tests_hosts_host_LDADD = $(LUA_LIBS)
tests_hosts_pool_LDADD = $(LUA_LIBS)
tests_hosts_filtered_LDADD =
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
