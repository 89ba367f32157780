# Everything in luatop's own process but main, so that the tests link what users run.
libluatop_a_SOURCES = \
	src/cli/console.c src/cli/console.h \
	src/cli/delivery.c \
	src/cli/fetcher.c src/cli/fetcher.h \
	src/cli/handover.c src/cli/handover.h \
	src/cli/interpreter.c src/cli/interpreter.h \
	src/cli/launch.c src/cli/launch.h \
	src/cli/live.c src/cli/live.h \
	src/cli/obituary.c src/cli/obituary.h \
	src/cli/options.c src/cli/options.h \
	src/cli/outputs.c src/cli/outputs.h \
	src/cli/recorder.h \
	src/cli/recorder_hooks.c \
	src/cli/recorder_samples.c \
	src/cli/relay.c src/cli/relay.h \
	src/cli/replay.c src/cli/replay.h \
	src/cli/saver.c src/cli/saver.h \
	src/cli/session.c src/cli/session.h \
	src/cli/session_state.h \
	src/cli/spool.c src/cli/spool.h \
	src/cli/supervisor.c \
	src/cli/tty.c src/cli/tty.h \
	src/export/bytes.c src/export/bytes.h \
	src/export/call_graph.c src/export/call_graph.h \
	src/export/callgrind.c \
	src/export/cpuprofile.c \
	src/export/csv.c \
	src/export/export.c src/export/export.h \
	src/export/file.c src/export/file.h \
	src/export/folded.c \
	src/export/grid.c src/export/grid.h \
	src/export/labels.c src/export/labels.h \
	src/export/numbering.c src/export/numbering.h \
	src/export/outline.c src/export/outline.h \
	src/export/pprof.c \
	src/export/saved.h \
	src/export/saved_read.c \
	src/export/saved_sections.c src/export/saved_sections.h \
	src/export/saved_write.c \
	src/export/sources.c src/export/sources.h \
	src/export/svg.c \
	src/export/svg_page.c src/export/svg_page.h \
	src/export/text.c \
	src/export/writers.h \
	src/profile/catalog.c src/profile/catalog.h \
	src/profile/columns.c src/profile/columns.h \
	src/profile/compare.c src/profile/compare.h \
	src/profile/difference.c src/profile/difference.h \
	src/profile/drain.c src/profile/drain.h \
	src/profile/fold.c \
	src/profile/follower.c src/profile/follower.h \
	src/profile/heap.c src/profile/heap.h \
	src/profile/history.c src/profile/history.h \
	src/profile/ledger.c src/profile/ledger.h \
	src/profile/match.c src/profile/match.h \
	src/profile/messages.c src/profile/messages.h \
	src/profile/meter.c src/profile/meter.h \
	src/profile/neighbours.c src/profile/neighbours.h \
	src/profile/paths.c src/profile/paths.h \
	src/profile/profile.c src/profile/profile.h \
	src/profile/renames.c src/profile/renames.h \
	src/profile/snapshot.c src/profile/snapshot.h \
	src/profile/sort.c src/profile/sort.h \
	src/profile/source_names.c src/profile/source_names.h \
	src/profile/steps.c src/profile/steps.h \
	src/profile/table.c src/profile/table.h \
	src/profile/tally.c src/profile/tally.h \
	src/profile/timeline.c src/profile/timeline.h \
	src/profile/translation.c src/profile/translation.h \
	src/profile/tree.c src/profile/tree.h \
	src/profile/twigs.c src/profile/twigs.h \
	src/profile/verify.c src/profile/verify.h \
	src/ring/clock.c src/ring/clock.h \
	src/ring/handover.h \
	src/ring/peek.c src/ring/peek.h \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h \
	src/ring/writer.c src/ring/writer.h \
	src/sampler/access.c src/sampler/access.h \
	src/sampler/alarm.c src/sampler/alarm.h \
	src/sampler/approach.c src/sampler/approach.h \
	src/sampler/clerk.c src/sampler/clerk.h \
	src/sampler/code.c src/sampler/code.h \
	src/sampler/course.c src/sampler/course.h \
	src/sampler/family.c src/sampler/family.h \
	src/sampler/finder.c src/sampler/finder.h \
	src/sampler/lane.c src/sampler/lane.h \
	src/sampler/mirror.c src/sampler/mirror.h \
	src/sampler/naming.c src/sampler/naming.h \
	src/sampler/pace.c src/sampler/pace.h \
	src/sampler/probe.c src/sampler/probe.h \
	src/sampler/procfs.c src/sampler/procfs.h \
	src/sampler/remote.c src/sampler/remote.h \
	src/sampler/roster.c src/sampler/roster.h \
	src/sampler/sampler.c src/sampler/sampler.h \
	src/sampler/samples.c src/sampler/samples.h \
	src/sampler/states.c src/sampler/states.h \
	src/sampler/tasks.c src/sampler/tasks.h \
	src/sampler/walk.c src/sampler/walk.h \
	src/ui/bindings.c src/ui/bindings.h \
	src/ui/canvas.c src/ui/canvas.h \
	src/ui/header.c \
	src/ui/hot_lines.c \
	src/ui/input.h \
	src/ui/margin.c \
	src/ui/model.c src/ui/model.h \
	src/ui/palette.c src/ui/palette.h \
	src/ui/prompt.c \
	src/ui/scrollback.c src/ui/scrollback.h \
	src/ui/sheet.c src/ui/sheet.h \
	src/ui/state.h \
	src/ui/terminal.c src/ui/terminal.h \
	src/ui/ui.c src/ui/ui.h \
	src/ui/view_callers.c \
	src/ui/view_changes.c \
	src/ui/view_flame.c \
	src/ui/view_functions.c \
	src/ui/view_help.c \
	src/ui/view_opcodes.c \
	src/ui/view_output.c \
	src/ui/view_source.c \
	src/ui/view_stack.c \
	src/ui/view_tree.c \
	src/util/array.c src/util/array.h \
	src/util/error.c src/util/error.h \
	src/util/map.c src/util/map.h \
	src/util/text.c src/util/text.h \
	src/util/thread.c src/util/thread.h \
	src/util/units.c src/util/units.h \
	src/util/unlikely.h

# What runs in the profiled process, but for its entry points.
libcollector_a_SOURCES = \
	src/collector/allocations.c src/collector/allocations.h \
	src/collector/c_names.c src/collector/c_names.h \
	src/collector/calibration.c src/collector/calibration.h \
	src/collector/code.c src/collector/code.h \
	src/collector/collector.c src/collector/collector.h \
	src/collector/control.c src/collector/control.h \
	src/collector/events.c src/collector/events.h \
	src/collector/functions.c src/collector/functions.h \
	src/collector/hooks.c src/collector/hooks.h \
	src/collector/host.c src/collector/host.h \
	src/collector/interrupt.c src/collector/interrupt.h \
	src/collector/pause.c src/collector/pause.h \
	src/collector/sources.c src/collector/sources.h \
	src/collector/stacks.c src/collector/stacks.h \
	src/collector/start_up.c src/collector/start_up.h \
	src/collector/stream.c src/collector/stream.h \
	src/collector/threads.c src/collector/threads.h \
	src/vm/check.c src/vm/check.h \
	src/vm/definitions.c src/vm/definitions.h \
	src/vm/layout.h \
	src/vm/library.h \
	src/vm/opcodes.h
