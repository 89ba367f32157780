SUITES += \
	tests/collector/test_cases \
	tests/collector/test_exec \
	tests/collector/test_files \
	tests/collector/test_gc \
	tests/collector/test_generated \
	tests/collector/test_interrupts \
	tests/collector/test_memory \
	tests/collector/test_other_builds \
	tests/collector/test_steps \
	tests/collector/test_times
