/*
 * recorder.h - where a session's profile comes from: the collector's hook, samples, or both.
 *
 * A traced run has a sampler too, for the Lua that the collector cannot reach. Each keeps a profile
 * of its own, so that neither waits for the other, and their snapshots are added up.
 *
 * Once it has started, its functions may be called from any thread.
 */
#ifndef LUATOP_SESSION_RECORDER_H
#define LUATOP_SESSION_RECORDER_H

#include "session/settings.h"
#include "trace/heap_status.h"

struct recorder;

/* Call it while luatop has one thread. The settings must outlive it. NULL on failure. */
struct recorder *recorder_create(const struct settings *settings, struct error *error);

/* Whether it has opened the ring's server, so that the command is to load the collector. */
bool recorder_has_server(const struct recorder *recorder);

/* It invalidates the snapshots. NULL is ignored. */
void recorder_destroy(struct recorder *recorder);

/* `command` must be clean (text_clean) and outlive the snapshots. False, with errno, on failure. */
bool recorder_start(struct recorder *recorder, pid_t pid, const char *command);

/* With --pid, a descriptor that becomes readable when all the processes have ended; else -1. */
int recorder_end_fd(const struct recorder *recorder);

/* Call it once, after a start that succeeded. Snapshots can still be taken. */
void recorder_finish(struct recorder *recorder);

/* NULL when memory runs out. */
struct snapshot *recorder_snapshot(struct recorder *recorder, bool begin_lap);
void recorder_reset(struct recorder *recorder);
void recorder_collect(struct recorder *recorder, bool collecting);

/* These four are as in trace/reader_thread.h. Without --memory they do nothing. */
size_t recorder_ask(struct recorder *recorder, enum heap_request kind, struct track_choice choice);
void recorder_want_final_holders(struct recorder *recorder, bool is_wanted);
void recorder_build_holders(struct recorder *recorder);
struct heap_status recorder_heap_status(struct recorder *recorder);

/* `requested` is what luatop last asked for. A traced script can change that itself. */
bool recorder_is_collecting(const struct recorder *recorder, bool requested);

/* Whether job control has stopped the script. */
bool recorder_script_is_stopped(struct recorder *recorder);

/* How many SIGINTs are known to have reached the script. */
unsigned recorder_interrupts(struct recorder *recorder);

/* False for a script that did not even compile. `has_succeeded`: it exited with status 0. */
bool recorder_script_has_run(struct recorder *recorder, bool has_succeeded);

/* After recorder_finish: what was not profiled and why, in one line; NULL if nothing was missed. */
const char *recorder_shortfall(struct recorder *recorder);

/* Says why profiling cannot start, given an error number. Returns false. */
bool recorder_cannot_start(int reason, struct error *error);

#endif
