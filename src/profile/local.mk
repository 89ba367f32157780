libluatop_a_SOURCES += \
	src/profile/aborts.c src/profile/aborts.h \
	src/profile/accumulator.c src/profile/accumulator.h \
	src/profile/block_map.c src/profile/block_map.h \
	src/profile/call_log.c src/profile/call_log.h \
	src/profile/call_sites.c src/profile/call_sites.h \
	src/profile/call_times.c src/profile/call_times.h \
	src/profile/call_times_snapshot.c src/profile/call_times_snapshot.h \
	src/profile/call_times_state.h \
	src/profile/catalog.c src/profile/catalog.h \
	src/profile/charges.c src/profile/charges.h \
	src/profile/clamp.c src/profile/clamp.h \
	src/profile/code_times.c src/profile/code_times.h \
	src/profile/contents.c src/profile/contents.h \
	src/profile/cpu_clock.c src/profile/cpu_clock.h \
	src/profile/difference.c src/profile/difference.h \
	src/profile/duration.h \
	src/profile/frames.h \
	src/profile/growth.c src/profile/growth.h \
	src/profile/heap.c src/profile/heap.h \
	src/profile/heap_figures.c src/profile/heap_figures.h \
	src/profile/histogram.c src/profile/histogram.h \
	src/profile/inclusive.c src/profile/inclusive.h \
	src/profile/metrics.c src/profile/metrics.h \
	src/profile/narrow.c src/profile/narrow.h \
	src/profile/paths.c src/profile/paths.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/single_call_lists.c src/profile/single_call_lists.h \
	src/profile/single_calls.h \
	src/profile/slices.c src/profile/slices.h \
	src/profile/slow_calls.c src/profile/slow_calls.h \
	src/profile/snapshot.c src/profile/snapshot.h \
	src/profile/snapshot_tracks.c src/profile/snapshot_tracks.h \
	src/profile/snapshot_walks.c src/profile/snapshot_walks.h \
	src/profile/source_names.c src/profile/source_names.h \
	src/profile/steps.c src/profile/steps.h \
	src/profile/strips.c src/profile/strips.h \
	src/profile/timeline.c src/profile/timeline.h \
	src/profile/totals.c src/profile/totals.h \
	src/profile/track_figures.c src/profile/track_figures.h \
	src/profile/track_snapshot.c src/profile/track_snapshot.h \
	src/profile/track_summary.c src/profile/track_summary.h \
	src/profile/tracks.c src/profile/tracks.h \
	src/profile/verify.c src/profile/verify.h \
	src/profile/walk_tree.c src/profile/walk_tree.h
