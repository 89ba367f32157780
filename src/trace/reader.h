/*
 * reader.h - decodes a ring's records into a profile, one tick at a time. Not thread-safe.
 *
 * At a tick the reader notes the clock and the ring's head. The function that is on top of the
 * stack after the records up to that head was running at that time, so the hook need not read a
 * clock.
 */
#ifndef LUATOP_TRACE_READER_H
#define LUATOP_TRACE_READER_H

#include <sys/types.h>

#include "base/clock.h"
#include "trace/decoder.h"
#include "trace/gc_probe.h"
#include "trace/writer_process.h"

struct reader {
    struct ring *ring;
    struct decoder *decoder;
    pid_t child; /* its time stopped by job control is left out; 0 if this process is the writer */
    struct writer_process writer;
    bool tsc;
    bool child_stopped;
    uint64_t tail, prefaulted; /* in words since the start */
    struct clock_mark origin;
    uint64_t began_ns, ticked_ns;
    uint64_t ended_ns; /* once it is set, the profile no longer changes */
    uint64_t random;
    unsigned quiet_ticks; /* consecutive ticks that found no new record */
    unsigned quick_ticks; /* so many more come at the full rate, even on the script's processor */
    bool is_idle;
    struct gc_probe gc_probe;
    uint64_t heap_bytes; /* at the latest tick */
    bool heap_is_still;  /* it was the same at the tick before, and the gc was not running */
    struct task_account account; /* at the latest tick */
    pid_t account_tid;
    uint64_t
        cpu_ns; /* the reader thread's processor time at its latest tick on a shared one; or 0 */
    /*
     * Threads that wait for the reader's lock. While there are any, a tick queues no further ticks.
     */
    atomic_int callers_waiting;
};

/* Call reader_free afterwards, whatever the result. False when memory runs out. */
bool reader_init(struct reader *reader, struct ring *ring, pid_t child);
void reader_free(struct reader *reader);

/* Returns the nanoseconds until the next tick is due. */
uint64_t reader_tick(struct reader *reader);

/* Whether the ticks have slowed down, so that the writer's next event must wake the reader. */
bool reader_is_idle(const struct reader *reader);

/* Brings the profile up to this moment, between ticks. */
void reader_catch_up(struct reader *reader);

/* The same where time stops counting: what the kernel has yet to account for is charged too. */
void reader_flush(struct reader *reader);

/* Updates child_stopped. */
void reader_check_child(struct reader *reader);

/* Calls reader_catch_up first. NULL when memory runs out. */
struct snapshot *reader_snapshot(struct reader *reader, bool begin_lap);

void reader_collect(struct reader *reader, bool collecting);

#endif
