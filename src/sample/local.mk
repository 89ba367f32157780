libluatop_a_SOURCES += \
	src/sample/access.c src/sample/access.h \
	src/sample/batch.c src/sample/batch.h \
	src/sample/find_states.c src/sample/find_states.h \
	src/sample/function_ids.c src/sample/function_ids.h \
	src/sample/gate.c src/sample/gate.h \
	src/sample/line_cache.c src/sample/line_cache.h \
	src/sample/preempt.c src/sample/preempt.h \
	src/sample/process_sampler.c src/sample/process_sampler.h \
	src/sample/process_tree.c src/sample/process_tree.h \
	src/sample/reading.c src/sample/reading.h \
	src/sample/register_stops.c src/sample/register_stops.h \
	src/sample/resolver_thread.c src/sample/resolver_thread.h \
	src/sample/sampler.c src/sample/sampler.h \
	src/sample/sampling.c src/sample/sampling.h \
	src/sample/schedule.c src/sample/schedule.h \
	src/sample/scope.h \
	src/sample/stack_reader.c src/sample/stack_reader.h \
	src/sample/state_tracks.c src/sample/state_tracks.h \
	src/sample/thread_sampler.c src/sample/thread_sampler.h \
	src/sample/time_split.c src/sample/time_split.h \
	src/sample/tracing_check.c src/sample/tracing_check.h
