/*
 * reader_thread.h - the thread that empties a ring into a profile, and keeps the tick.
 *
 * It waits for nothing but the ring, so no terminal or file can stall the script. All functions
 * here may be called from any thread.
 */
#ifndef LUATOP_TRACE_READER_THREAD_H
#define LUATOP_TRACE_READER_THREAD_H

#include <sys/types.h>

#include "profile/snapshot.h"
#include "ring/ring.h"

struct drain;

/*
 * `child` is the process whose stops by job control are to be subtracted; `command` must be clean
 * and outlive the snapshots. The thread blocks all signals. NULL, with errno, on failure.
 */
struct drain *drain_start(struct ring *ring, pid_t child, const char *command);

/* Puts a snapshot where the script can read it. It is given NULL when memory has run out. */
typedef void drain_server(void *context, const struct snapshot *snapshot);

/* The server runs on the drain's thread, while the script waits in ring_ask_for_snapshot. */
void drain_set_server(struct drain *drain, drain_server *server, void *context);

/* Folds what is left and ends the thread. Snapshots can still be taken. */
void drain_finish(struct drain *drain);

/* After drain_finish. It invalidates the snapshots. */
void drain_destroy(struct drain *drain);

/* Up to date with every event made so far. NULL when memory runs out. */
struct snapshot *drain_snapshot(struct drain *drain, bool begin_lap);

void drain_reset(struct drain *drain);
void drain_collect(struct drain *drain, bool collecting);

/* Whether the child is stopped by job control. */
bool drain_child_is_stopped(struct drain *drain);

/* Whether the writer has written anything, whatever it has done to the ring since. */
bool drain_has_records(struct drain *drain);

#endif
