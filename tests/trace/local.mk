SUITES += \
	tests/trace/test_attribution \
	tests/trace/test_corrupt_ring \
	tests/trace/test_decode \
	tests/trace/test_decode_model \
	tests/trace/test_elapsed \
	tests/trace/test_elapsed_runs \
	tests/trace/test_gc_ticks \
	tests/trace/test_limits \
	tests/trace/test_reader \
	tests/trace/test_scaling \
	tests/trace/test_step_times \
	tests/trace/test_tracks \
	tests/trace/test_walk_decode \
	tests/trace/test_worker_failures
