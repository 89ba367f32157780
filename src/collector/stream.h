/*
 * stream.h - writes records into the ring, with the stamps that say who is charged for the time.
 *
 * Records are put between stream_open and stream_close. The reader sees them at stream_close, or
 * earlier if stream_begin_overhead is called. The few records of one event always fit; code that
 * writes more calls stream_make_room first.
 *
 * Outside the stopwatch, the ring's limit makes an event stop for a stamp about once in each window
 * of time. The number of words between two stops, the stride, follows the script's pace.
 */
#ifndef LUATOP_COLLECTOR_STREAM_H
#define LUATOP_COLLECTOR_STREAM_H

#include <string.h>

#include "base/clock.h"
#include "ring/records.h"
#include "ring/ring.h"
#include "vm/frames.h"

enum interval_kind {
    INTERVAL_WINDOW,
    INTERVAL_IN_LUA, /* these two are on the stopwatch */
    INTERVAL_IN_C,
    INTERVAL_KIND_COUNT,
};

struct stream {
    struct ring *ring;
    struct reader_link *link;
    uint64_t head; /* ahead of the ring's, by what is not yet published */
    enum timing timing;
    unsigned extras; /* enum ring_extra */
    bool tsc;
    bool broken;          /* the reader is gone or memory ran out: nothing more is published */
    uint32_t *open_stamp; /* not yet published, so its timing can still be set */
    uint64_t stamped_at;
    uint64_t stopwatch_until; /* a clock reading; until then, every function is on the stopwatch */
    uint64_t touched; /* the words before this position have been touched; see touch_ahead */

    const struct vm_global *global; /* of the current state; NULL for none */
    uint64_t gc_step;               /* vm_gc_step at the latest stamp */

    /* In clock units. With a `window` of 0 the stride stays as it is. */
    uint64_t window;
    /* A stamp that ends a longer interval reads the CPU clock; UINT64_MAX if none is to. */
    uint64_t patience[INTERVAL_KIND_COUNT];
    enum interval_kind interval; /* of the one that the latest event began */
    size_t stride;
    uint64_t stride_began_at, stride_began_head;

    /* Of the latest reading of the CPU clock. */
    uint64_t off_cpu_ns; /* the monotonic clock less that one */
    long blocks;         /* thread_count_blocks, when the thread had last been off the processor */
    unsigned eager_stamps; /* so many more readings are taken with little patience */

    /* Of the latest calibration; see calibration.c. */
    uint64_t calibrated_ns, calibrated_head;
    bool has_costs; /* the reader has been told the hook's costs, by this writer or another */
};

/* In clock units. Timing an interval this long costs little. */
enum {
    LONG_INTERVAL = 8192
};

/* Tells the reader that ids start afresh. */
void stream_begin(struct stream *stream, struct ring *ring, struct reader_link *link);

/* Tells the reader that the calling thread writes from now on. */
void stream_change_thread(struct stream *stream);

static inline void stream_put(struct stream *stream, enum record_kind kind, uint32_t operand)
{
    *ring_at(stream->ring, stream->head++) = record_word(kind, operand);
}

static inline void stream_put_call(struct stream *stream, uint32_t function,
                                   const struct vm_record *frame)
{
    *ring_at(stream->ring, stream->head++) = record_call(function, vm_call_position(frame));
}

/* Adds the CPU clock to the stamp just written, and makes that stamp begin overhead. */
void stream_add_cpu_clock(struct stream *stream, uint32_t *stamp);

/*
 * Returns the stamp, whose timing can be changed until it is published. But after a long interval
 * or a request it reads the CPU clock, which takes time. It then begins overhead, and returns NULL.
 */
static inline uint32_t *stream_stamp(struct stream *stream, enum timing timing, bool may_read_cpu)
{
    uint32_t *words = ring_at(stream->ring, stream->head);
    const uint64_t now = clock_read(stream->tsc);
    const uint64_t length = now - stream->stamped_at;
    const uint64_t gc_step = stream->global ? vm_gc_step(stream->global) : stream->gc_step;
    words[0] = record_word(RECORD_STAMP, timing | (gc_step != stream->gc_step ? STAMP_GC_RAN : 0));
    memcpy(&words[1], &now, sizeof now);
    stream->head += RECORD_STAMP_WORDS;
    const bool is_asked = atomic_load_explicit(&stream->ring->limit, memory_order_relaxed) == 0 &&
                          stream->timing != TIMING_OVERHEAD;
    stream->gc_step = gc_step;
    stream->stamped_at = now;
    stream->timing = timing;
    const uint64_t patience = stream->patience[stream->interval];
    if (!unlikely(length > patience || is_asked) || !may_read_cpu || patience == UINT64_MAX)
        return words;
    stream_add_cpu_clock(stream, words);
    return NULL;
}

static inline void stream_publish(struct stream *stream)
{
    stream->open_stamp = NULL;
    if (!stream->broken)
        atomic_store_explicit(&stream->ring->head, stream->head, memory_order_release);
}

/*
 * Use it in place of stream_open for records that change neither the top function nor the timing.
 */
static inline void stream_continue(struct stream *stream)
{
    stream->head = atomic_load_explicit(&stream->ring->head, memory_order_relaxed);
}

/* Begins an event. A running stopwatch stops here, before the top function changes. */
static inline void stream_open(struct stream *stream)
{
    stream_continue(stream);
    if (stream->timing == TIMING_STOPWATCH)
        stream->open_stamp = stream_stamp(stream, TIMING_OVERHEAD, true);
}

/* Ends an event. One stamp serves both the interval before it and the one after. */
static inline void stream_close(struct stream *stream, enum timing timing)
{
    if (stream->open_stamp) {
        *stream->open_stamp ^= (uint32_t)(TIMING_OVERHEAD ^ timing) << RECORD_KIND_BITS;
        stream->timing = timing;
    }
    /* The thread is often preempted on its way back from the CPU clock, hence a second reading. */
    for (int stamps = 0; stream->timing != timing; stamps++)
        stream_stamp(stream, timing, stamps < 2);
    stream_publish(stream);
}

/* No function pays for the time from here to stream_close. */
void stream_begin_overhead(struct stream *stream);

/* Begins overhead, and moves the ring's limit past `words` more. Returns the reader's requests. */
unsigned stream_reserve(struct stream *stream, size_t words);

/* Begins overhead, and waits until `words` more fit. */
void stream_make_room(struct stream *stream, size_t words);

struct message_part {
    const void *bytes;
    size_t length;
};

void stream_send(struct stream *stream, const struct message_part parts[], size_t count);

/* Breaks the stream, and tells the reader why. */
void stream_out_of_memory(struct stream *stream);

#endif
