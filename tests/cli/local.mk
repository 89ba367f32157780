SUITES += \
	tests/cli/test_batch \
	tests/cli/test_clock \
	tests/cli/test_completion \
	tests/cli/test_manual \
	tests/cli/test_output_files \
	tests/cli/test_slow_calls
