libluatop_a_SOURCES += \
	src/trace/admission.c src/trace/admission.h \
	src/trace/block_decoder.c src/trace/block_decoder.h \
	src/trace/call_lengths.c src/trace/call_lengths.h \
	src/trace/decoder.c src/trace/decoder.h \
	src/trace/decoder_state.h \
	src/trace/finalizer_ids.c src/trace/finalizer_ids.h \
	src/trace/gc_probe.c src/trace/gc_probe.h \
	src/trace/gc_ticks.c src/trace/gc_ticks.h \
	src/trace/heap_asking.c src/trace/heap_asking.h \
	src/trace/heap_status.h \
	src/trace/hook_costs.c src/trace/hook_costs.h \
	src/trace/id_map.c src/trace/id_map.h \
	src/trace/off_cpu.c src/trace/off_cpu.h \
	src/trace/peek.c src/trace/peek.h \
	src/trace/plain_calls.c src/trace/plain_calls.h \
	src/trace/reader.c src/trace/reader.h \
	src/trace/reader_thread.c src/trace/reader_thread.h \
	src/trace/run_clock.h \
	src/trace/step_decoder.c src/trace/step_decoder.h \
	src/trace/step_times.c src/trace/step_times.h \
	src/trace/time_attribution.c src/trace/time_attribution.h \
	src/trace/trace.c src/trace/trace.h \
	src/trace/tracer.c src/trace/tracer.h \
	src/trace/turns.c src/trace/turns.h \
	src/trace/walk_decoder.c src/trace/walk_decoder.h \
	src/trace/walks.c src/trace/walks.h \
	src/trace/writer_process.c src/trace/writer_process.h
