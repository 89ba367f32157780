SUITES += \
	tests/build/test_command \
	tests/build/test_quickstart \
	tests/build/test_runner \
	tests/build/test_structure

tests_build_test_command_LDFLAGS = -Wl,--wrap=_mark_point

# A suite for test_runner to run.
check_PROGRAMS += tests/build/example_suite

EXTRA_DIST += tests/build/glibc_calls.c tests/build/local_streams.c
