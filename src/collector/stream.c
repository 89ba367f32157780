#include "collector/stream.h"

#include <errno.h>
#include <sys/param.h>

#include "os/thread.h"

enum {
    WORDS_PER_LINE = 64 / sizeof(uint32_t),
    /* About 50 microseconds, by either clock. */
    WINDOW_CYCLES = 1 << 17,
    WINDOW_NS = 50000,
    FASTEST_GROWTH = 4, /* of the stride, from one window to the next */
    SHORTEST_SWITCH_NS = 2000,
    EAGER_STAMPS = 8,
};

/* A thread is preempted for long, but in a C function it may block for only a moment. */
static void set_patience(struct stream *stream)
{
    const uint64_t usual = stream->window + stream->window / 2;
    stream->patience[INTERVAL_IN_LUA] = usual;
    stream->patience[INTERVAL_IN_C] = stream->eager_stamps ? LONG_INTERVAL : stream->window / 4;
    stream->patience[INTERVAL_WINDOW] = stream->eager_stamps ? LONG_INTERVAL : usual;
}

void stream_begin(struct stream *stream, struct ring *ring, struct reader_link *link)
{
    *stream =
        (struct stream){ .ring = ring, .link = link, .tsc = ring->tsc, .extras = ring->extras };
    stream->has_costs = ring->has_costs;
    stream_continue(stream);
    stream->touched = stream->stride_began_head = stream->calibrated_head = stream->head;
    stream_put(stream, RECORD_BEGIN, stream->extras);
    stream_publish(stream);
    stream->window = ring->tsc ? WINDOW_CYCLES : WINDOW_NS;
    if (ring->has_accounts)
        set_patience(stream);
    else
        memset(stream->patience, UINT8_MAX, sizeof stream->patience);
}

void stream_change_thread(struct stream *stream)
{
    ring_identify_writer(stream->ring);
    stream->off_cpu_ns = 0;
    stream_continue(stream);
    stream_put(stream, RECORD_THREAD, (uint32_t)stream->ring->writer_tid & RECORD_LARGEST_OPERAND);
    stream_publish(stream);
}

/* Where the system does not tell, it may have. */
static bool has_blocked(struct stream *stream)
{
    const long before = stream->blocks;
    stream->blocks = thread_count_blocks();
    return stream->blocks != before || stream->blocks < 0;
}

/*
 * A thread that has just blocked may well be one that blocks often and briefly. So the next few
 * readings come after shorter intervals, to show in which call it does.
 */
void stream_add_cpu_clock(struct stream *stream, uint32_t *stamp)
{
    const int script_errno = errno;
    /* The reader may get the processor in this call. It can tell if the stamp is the next record.
     */
    if (!stream->broken)
        atomic_store_explicit(&stream->ring->head, stream->head - RECORD_STAMP_WORDS,
                              memory_order_release);
    const uint64_t now_ns = clock_monotonic_ns(), cpu_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const bool blocked =
        now_ns - cpu_ns > stream->off_cpu_ns + SHORTEST_SWITCH_NS && has_blocked(stream);
    unsigned flags = TIMING_OVERHEAD | (record_operand(*stamp) & STAMP_GC_RAN);
    if (cpu_ns) {
        flags |= STAMP_HAS_CPU | (blocked ? STAMP_BLOCKED : 0);
        memcpy(ring_at(stream->ring, stream->head), &cpu_ns, sizeof cpu_ns);
        stream->head += RECORD_CPU_WORDS;
    }
    *stamp = record_word(RECORD_STAMP, flags);
    stream->timing = TIMING_OVERHEAD;

    if (blocked)
        stream->eager_stamps = EAGER_STAMPS;
    else if (stream->eager_stamps > 0)
        stream->eager_stamps--;
    stream->off_cpu_ns = now_ns - cpu_ns;
    set_patience(stream);
    errno = script_errno;
}

void stream_begin_overhead(struct stream *stream)
{
    if (stream->timing != TIMING_OVERHEAD)
        stream_stamp(stream, TIMING_OVERHEAD, true);
    stream_publish(stream);
}

/*
 * The first write to each page of the ring faults. On later passes, each cache line must be taken
 * back from the reader's core. Calibration measures neither cost, so both are paid here, during
 * overhead. Otherwise they would be charged to the functions that make the most calls.
 */
static void touch_ahead(struct stream *stream)
{
    const uint64_t limit = atomic_load(&stream->ring->limit);
    uint64_t next = stream->touched > stream->head ? stream->touched : stream->head;
    if (next >= limit)
        return;
    if (next < RING_WORDS)
        ring_populate(stream->ring, next, limit < RING_WORDS ? limit : RING_WORDS);
    for (; next < limit; next += WORDS_PER_LINE)
        *ring_at(stream->ring, next) = 0; /* a mere prefetch may be dropped */
    stream->touched = limit;
}

/* The next stride is as many words as the last one had in the time of a window. */
static void adapt_stride(struct stream *stream)
{
    const uint64_t words = stream->head - stream->stride_began_head;
    const uint64_t paced =
        words * stream->window / (stream->stamped_at - stream->stride_began_at + 1);
    stream->stride =
        MIN(MIN(paced, FASTEST_GROWTH * stream->stride + FASTEST_GROWTH), RING_LONGEST_STRIDE);
    stream->stride_began_at = stream->stamped_at;
    stream->stride_began_head = stream->head;
}

unsigned stream_reserve(struct stream *stream, size_t words)
{
    stream_begin_overhead(stream);
    if (stream->window)
        adapt_stride(stream);
    const int requests =
        stream->broken ? -1 : ring_reserve(stream->ring, stream->link, words, stream->stride);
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
    const unsigned requests =
        stream_reserve(stream, words) & ~(unsigned)(REQUEST_WAKE | REQUEST_STAMP);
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
