SUITES += \
	tests/ring/test_ring
