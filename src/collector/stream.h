/*
 * stream.h - writes records into the ring, and keeps track of whose the time is.
 *
 * Records are put between stream_open and stream_close, and the reader sees them only then, or when
 * overhead begins. An event's few records always fit; anything longer calls stream_make_room.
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
    uint64_t touched; /* the words before this are ready to be written cheaply */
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

/* For records that leave the top function and the timing as they are. */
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
unsigned stream_attend(struct stream *stream, size_t words);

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
