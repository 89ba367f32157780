/*
 * session.h - one profiled run, from starting the script to luatop's exit status.
 *
 * A session looks after itself on threads of its own: it records the profile, follows the script's
 * state, keeps --duration, and writes the output files when the script ends or on SIGUSR1. It
 * takes every signal that would kill luatop: those that ask for an end are passed on to the script,
 * the others only if it expects them. None of that waits for a terminal or a pipe. Until
 * session_await or session_finish, every function here may be called from any thread.
 *
 * The run lasts until the script and its workers (workers.h) have ended. Once luatop has been asked
 * to end, it no longer waits for workers.
 *
 * With --pid it is attached to a process instead, which it never signals. Any of those signals
 * ends the recording, and so does --duration where there is no screen.
 */
#ifndef LUATOP_SESSION_SESSION_H
#define LUATOP_SESSION_SESSION_H

#include "session/job.h"
#include "session/launch.h"
#include "session/target.h"

#define SESSION_NO_KEYS "only a key can start paused sampling, and a run in batch has no keys"

struct session;

/*
 * Checks the outputs, the script and the interpreter, then starts the script; with no terminal, on
 * luatop's own descriptors. With --pid it attaches instead, and if there is a screen,
 * session_finish ends the recording without waiting for the process.
 *
 * Call it before creating any thread or changing any signal's action: it blocks the signals that it
 * takes and SIGPIPE, and the script gets the mask from before that. The session's threads block
 * every signal.
 */
struct session *session_start(const struct settings *settings, bool has_screen,
                              const struct script_terminal *terminal, struct error *error);

/* Readable when the status has changed; session_status makes it unreadable again. */
int session_change_fd(const struct session *session);
struct session_status session_status(struct session *session);

/*
 * The profile now, valid until session_finish; NULL when memory runs out. With `begin_lap`,
 * lap_max_ns starts afresh for the next snapshot.
 */
struct snapshot *session_snapshot(struct session *session, bool begin_lap);

void session_reset(struct session *session);

/* Suspends collection, or resumes it. */
void session_collect(struct session *session, bool collecting);

/* Asks the chosen states for a collection or a walk, and returns how many they are. */
size_t session_ask(struct session *session, enum heap_request kind, struct track_choice choice);

/* These two are as in walking.h. They and the next may take seconds. */
void session_walk(struct session *session, struct track_choice choice);
void session_walk_for_outputs(struct session *session);

/* The part of session_snapshot that turns the walks that have come into trees. */
void session_build_holders(struct session *session);

/* Signals the script, if it has not ended; with a terminal of its own, its whole process group. */
void session_signal(struct session *session, int signal_number);

/* Has the run end with the script, as SIGINT, SIGHUP and SIGTERM in session_signal also do. */
void session_skip_workers(struct session *session);

/* Just before session_finish: waits for a job that writes. False if a signal made it give up. */
bool session_await(struct session *session, struct job *job);

/*
 * Waits for the script, prints what belongs on stdout and stderr (`-o -`, the batch table if
 * `print_table`, notices, failed outputs), frees the session and returns luatop's exit status.
 * If a signal has made it give up a blocked write, it ends the process instead.
 */
int session_finish(struct session *session, bool print_table);

#endif
