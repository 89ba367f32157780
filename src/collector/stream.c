#include "collector/stream.h"

enum {
    WORDS_PER_LINE = 64 / sizeof(uint32_t)
};

void stream_begin_overhead(struct stream *stream)
{
    if (stream->timing != TIMING_OVERHEAD)
        stream_stamp(stream, TIMING_OVERHEAD);
    stream_publish(stream);
}

/*
 * The first write to each page of the ring faults. On later passes, each cache line must be taken
 * back from the reader's core. Calibration measures neither cost, so both are paid here, during
 * overhead. Only the opcodes mode writes fast enough to stall on cache lines; in other modes,
 * touching them would cost more than it saves.
 */
static void touch_ahead(struct stream *stream)
{
    const uint64_t limit = atomic_load(&stream->ring->limit);
    uint64_t next = stream->touched > stream->head ? stream->touched : stream->head;
    if (next >= limit)
        return;
    if (next < RING_WORDS)
        ring_populate(stream->ring, next, limit < RING_WORDS ? limit : RING_WORDS);
    for (; next < limit && stream->extras & EXTRA_OPCODES; next += WORDS_PER_LINE)
        *ring_at(stream->ring, next) = 0; /* a mere prefetch may be dropped */
    stream->touched = limit;
}

unsigned stream_reserve(struct stream *stream, size_t words)
{
    stream_begin_overhead(stream);
    const int requests = stream->broken ? -1 : ring_reserve(stream->ring, words);
    if (requests < 0) {
        stream->broken = true;
        return 0;
    }
    touch_ahead(stream);
    return (unsigned)requests;
}

void stream_make_room(struct stream *stream, size_t words)
{
    stream_begin_overhead(stream);
    if (stream->head + words < atomic_load(&stream->ring->limit))
        return;
    /* Requests are answered between events, so they are left for the next one. */
    const unsigned requests = stream_reserve(stream, words) & ~(unsigned)REQUEST_WAKE;
    if (requests)
        ring_request(stream->ring, (enum ring_request)requests);
}

void stream_send(struct stream *stream, const struct message_part parts[], size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    stream_make_room(stream, record_message_words(length));
    if (stream->broken)
        return;

    uint32_t *words = ring_at(stream->ring, stream->head);
    words[0] = record_word(RECORD_MESSAGE, (uint32_t)length);
    char *out = (char *)&words[1];
    for (size_t i = 0; i < count; i++)
        out = mempcpy(out, parts[i].bytes, parts[i].length);
    stream->head += record_message_words(length);
}

void stream_out_of_memory(struct stream *stream)
{
    stream_begin_overhead(stream);
    atomic_fetch_or(&stream->ring->troubles, TROUBLE_NO_MEMORY);
    stream->broken = true;
}
