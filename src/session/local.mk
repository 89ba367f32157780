libluatop_a_SOURCES += \
	src/session/escape_filter.c src/session/escape_filter.h \
	src/session/incoming_signals.c src/session/incoming_signals.h \
	src/session/injection.c src/session/injection.h \
	src/session/interactive.c src/session/interactive.h \
	src/session/interpreter.c src/session/interpreter.h \
	src/session/job.c src/session/job.h \
	src/session/last_error.c src/session/last_error.h \
	src/session/launch.c src/session/launch.h \
	src/session/outputs.c src/session/outputs.h \
	src/session/recorder.c src/session/recorder.h \
	src/session/refresh.c src/session/refresh.h \
	src/session/relay.c src/session/relay.h \
	src/session/reporting.c src/session/reporting.h \
	src/session/ring_server.c src/session/ring_server.h \
	src/session/save_jobs.c src/session/save_jobs.h \
	src/session/saved_profiles.c src/session/saved_profiles.h \
	src/session/script_pty.c src/session/script_pty.h \
	src/session/session.c src/session/session.h \
	src/session/settings.h \
	src/session/shebang.c src/session/shebang.h \
	src/session/shortfall.c src/session/shortfall.h \
	src/session/spool.c src/session/spool.h \
	src/session/supervisor.c src/session/supervisor.h \
	src/session/target.c src/session/target.h \
	src/session/unreached.c src/session/unreached.h \
	src/session/user_tty.c src/session/user_tty.h \
	src/session/workers.c src/session/workers.h
