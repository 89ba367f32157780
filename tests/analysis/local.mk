SUITES += \
	tests/analysis/test_compare \
	tests/analysis/test_cpu_clock \
	tests/analysis/test_derived \
	tests/analysis/test_line_tables \
	tests/analysis/test_merge \
	tests/analysis/test_mixed \
	tests/analysis/test_match_names \
	tests/analysis/test_slow_cause
