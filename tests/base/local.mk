SUITES += \
	tests/base/test_formatting \
	tests/base/test_map
