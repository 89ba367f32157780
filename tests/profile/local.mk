SUITES += \
	tests/profile/test_source_names
