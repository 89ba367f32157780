/*
 * stream.h - writes records into the ring, with the stamps that say who is charged for the time.
 *
 * Records are put between stream_open and stream_close. The reader sees them at stream_close, or
 * earlier if stream_begin_overhead is called. The few records of one event always fit; code that
 * writes more calls stream_make_room first.
 */
#ifndef LUATOP_COLLECTOR_STREAM_H
#define LUATOP_COLLECTOR_STREAM_H

#include <string.h>

#include "base/clock.h"
#include "ring/records.h"
#include "ring/ring.h"

struct stream {
    struct ring *ring;
    uint64_t head; /* ahead of the ring's, by what is not yet published */
    enum timing timing;
    unsigned extras; /* enum ring_extra */
    bool tsc;
    bool broken;          /* the reader is gone or memory ran out: nothing more is published */
    uint32_t *open_stamp; /* not yet published, so its timing can still be set */
    uint64_t stamped_at;
    uint64_t touched; /* the words before this position have been touched; see touch_ahead */
};

static inline void stream_put(struct stream *stream, enum record_kind kind, uint32_t operand)
{
    *ring_at(stream->ring, stream->head++) = record_word(kind, operand);
}

static inline uint32_t *stream_stamp(struct stream *stream, enum timing timing)
{
    uint32_t *words = ring_at(stream->ring, stream->head);
    const uint64_t now = clock_read(stream->tsc);
    words[0] = record_word(RECORD_STAMP, timing);
    memcpy(&words[1], &now, sizeof now);
    stream->head += RECORD_STAMP_WORDS;
    stream->stamped_at = now;
    stream->timing = timing;
    return words;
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
        stream->open_stamp = stream_stamp(stream, TIMING_OVERHEAD);
}

/* Ends an event. One stamp serves both the interval before it and the one after. */
static inline void stream_close(struct stream *stream, enum timing timing)
{
    if (stream->open_stamp) {
        *stream->open_stamp = record_word(RECORD_STAMP, timing);
        stream->timing = timing;
    } else if (stream->timing != timing) {
        stream_stamp(stream, timing);
    }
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
