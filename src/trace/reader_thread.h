/*
 * reader_thread.h - the thread that empties a ring into a profile, and takes the ticks.
 *
 * It waits for nothing but the ring, so no terminal or file can stall the script. All functions
 * here may be called from any thread.
 */
#ifndef LUATOP_TRACE_READER_THREAD_H
#define LUATOP_TRACE_READER_THREAD_H

#include <sys/types.h>

#include "profile/snapshot.h"
#include "ring/ring.h"

struct reader_thread;

/*
 * Time that `child` spends stopped by job control is left out. `command` must be clean (text_clean)
 * and outlive the snapshots. The thread blocks all signals. NULL, with errno, on failure.
 */
struct reader_thread *reader_thread_start(struct ring *ring, pid_t child, const char *command);

/* Puts a snapshot where the script can read it. It is given NULL when memory has run out. */
typedef void reader_thread_server(void *context, const struct snapshot *snapshot);

/* The server runs on the reader thread, while the script waits in ring_ask_for_snapshot. */
void reader_thread_set_server(struct reader_thread *reader_thread, reader_thread_server *server,
                              void *context);

/* Decodes what is left and ends the thread. Snapshots can still be taken. */
void reader_thread_finish(struct reader_thread *reader_thread);

/* After reader_thread_finish. It invalidates the snapshots. */
void reader_thread_destroy(struct reader_thread *reader_thread);

/* Up to date with every event made so far. NULL when memory runs out. */
struct snapshot *reader_thread_snapshot(struct reader_thread *reader_thread, bool begin_lap);

void reader_thread_reset(struct reader_thread *reader_thread);
void reader_thread_collect(struct reader_thread *reader_thread, bool collecting);

/* Whether the child is stopped by job control. */
bool reader_thread_child_is_stopped(struct reader_thread *reader_thread);

/* Whether any record was ever written, even if the script has since zeroed the ring's head. */
bool reader_thread_has_records(struct reader_thread *reader_thread);

#endif
