SUITES += tests/build/test_runner

# A suite for test_runner to run.
check_PROGRAMS += tests/build/example_suite
