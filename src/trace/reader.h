/*
 * reader.h - follows one ring, one tick at a time. Not thread-safe.
 *
 * At a tick the reader notes the clock and the ring's head. The function that is on top of the
 * stack after the records up to that head was running at that time, so the hook need not read a
 * clock. Decoding may fall behind, so ticks wait in a queue until their records have been decoded.
 */
#ifndef LUATOP_TRACE_READER_H
#define LUATOP_TRACE_READER_H

#include "trace/decoder.h"
#include "trace/gc_probe.h"
#include "trace/run_clock.h"
#include "trace/writer_process.h"

enum {
    READER_MOST_TICKS = 64
};

/* How far the writer had got at one reading of the clock. */
struct tick {
    uint64_t now, head;
    struct gc_status gc;
    uint64_t delay_ns; /* since the tick before, by the scheduler's account */
};

/* How many rings the reader's thread has to share its time among. */
struct workload {
    size_t busy, idle;
};

struct reader {
    struct ring *ring;
    int ring_fd; /* -1 if the writer is this process */
    struct decoder *decoder;
    struct writer_process writer;
    struct gc_probe gc_probe;
    const struct run_clock *clock;
    uint64_t tail, prefaulted; /* in words since the start */
    uint64_t first_lead;       /* how many are prefaulted before any are written */

    struct tick ticks[READER_MOST_TICKS]; /* a circular queue */
    size_t first_tick, tick_count;
    bool tick_has_records; /* some of the first tick's have been decoded */
    uint64_t ticked_head;  /* of the latest tick */

    uint64_t due_ns; /* of the next tick */
    uint64_t random;
    unsigned quiet_ticks; /* consecutive ticks that found no new record */
    unsigned quick_ticks; /* so many more come at the full rate, even on the script's processor */
    bool is_idle;         /* ticks are rare, and the writer's next event wakes the reader */
    bool is_stopped;      /* by job control, at the latest look */
    bool has_ended;       /* the writer's process has, so nothing more will be written */
    unsigned waits;       /* times that all other rings were decoded, and this still had to wait */
    struct gc_status gc;  /* at the latest tick */
    bool heap_is_still;   /* its size was the same at the tick before, and the gc was not running */
    struct task_account account; /* at the latest tick */
    pid_t account_tid;
    unsigned heap_request;                      /* the latest number that the ring has been given */
    uint64_t signal_due_ns, signal_interval_ns; /* while the writer has not noticed that request */
    uint64_t
        cpu_ns; /* the reader thread's processor time at its latest tick on a shared one; or 0 */
};

/* It takes over the ring, the descriptor and the process, also when it fails for lack of memory. */
struct reader *reader_create(struct trace *trace, const struct run_clock *clock,
                             const struct ring_offer *offer);
void reader_destroy(struct reader *reader);

static inline bool reader_is_due(const struct reader *reader, uint64_t now_ns)
{
    return now_ns >= reader->due_ns ||
           (reader->is_idle && reader->ring->head != reader->ticked_head);
}

/* Takes the tick that is due, and sets when the next one is. */
void reader_tick(struct reader *reader, struct workload workload);

/* Takes a tick between the regular ones, so that decoding can come up to this moment. */
void reader_tick_now(struct reader *reader);

/* Decodes a slice of the records that ticks are waiting for. False if it could decode nothing. */
bool reader_decode(struct reader *reader);

/*
 * After reader_tick_now and decoding: charges the time up to that tick. With `is_final`, for where
 * time stops counting, what the kernel has yet to account for is charged too.
 */
void reader_settle(struct reader *reader, bool is_final);

/* Notes time in which job control may have stopped the writer. */
void reader_excuse(struct reader *reader, uint64_t ns);

/* Brings what the profile says of the writer's state up to date. */
void reader_update_track(struct reader *reader);

void reader_collect(struct reader *reader, bool collecting);

/* Has the writer look at the requests in its ring, of which this is the latest number. */
void reader_announce_heap_request(struct reader *reader, unsigned number);

#endif
