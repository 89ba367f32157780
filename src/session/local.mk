libluatop_a_SOURCES += \
	src/session/injection.c src/session/injection.h \
	src/session/interpreter.c src/session/interpreter.h \
	src/session/last_error.c src/session/last_error.h \
	src/session/launch.c src/session/launch.h \
	src/session/live.c src/session/live.h \
	src/session/outputs.c src/session/outputs.h \
	src/session/recorder.h \
	src/session/recorder_hooks.c \
	src/session/recorder_samples.c \
	src/session/relay.c src/session/relay.h \
	src/session/replay.c src/session/replay.h \
	src/session/reporting.c \
	src/session/save_jobs.c src/session/save_jobs.h \
	src/session/script_pty.c src/session/script_pty.h \
	src/session/session.c src/session/session.h \
	src/session/session_state.h \
	src/session/settings.h \
	src/session/snapshot_job.c src/session/snapshot_job.h \
	src/session/spool.c src/session/spool.h \
	src/session/supervisor.c \
	src/session/user_tty.c src/session/user_tty.h
