SUITES += \
	tests/ui/test_holder_view \
	tests/ui/test_jit_views \
	tests/ui/test_mode_views \
	tests/ui/test_slow_view \
	tests/ui/test_states \
	tests/ui/test_table_view \
	tests/ui/test_times \
	tests/ui/test_views

tests_ui_test_jit_views_SOURCES = tests/ui/test_jit_views.c $(JIT_RUN)
