#include "trace/reader.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/cpus.h"
#include "trace/peek.h"

enum {
    TICK_US = 200,
    SHARED_CPU_TICK_US = 1000, /* slower, since each tick then interrupts the script */
    IDLE_TICK_US = 25000,
    QUIET_TICKS_UNTIL_IDLE = 6,
    WAKING_TICKS = 3,       /* after an idle time, the hook uses the stopwatch for so many ticks */
    LATE_US = 2000,         /* a tick this late may mean that job control stopped everything */
    CLOCK_SKEW_US = 100000, /* far more than processors' clocks ever differ by */
    PREFAULTED_WORDS = 128 * 1024, /* how far ahead of the tail the ring's pages are touched */
    PREFAULTED_AT_ONCE = 16 * 1024,
    SLICE_WORDS = 8192, /* decoded between two looks at the clock */
    MOST_QUEUED_TICKS = 256,
};

/* How far the writer had got at one reading of the clock. */
struct tick {
    uint64_t now, head;
    bool preempted; /* the reader had the script's processor since the previous tick */
};

/* The ticks that were taken while earlier records were still being decoded. */
struct tick_queue {
    struct tick ticks[MOST_QUEUED_TICKS];
    size_t count;
    uint64_t cpu_ns; /* this thread's processor time after the last slice */
};

bool reader_init(struct reader *reader, struct ring *ring, pid_t child)
{
    *reader = (struct reader){
        .ring = ring,
        .child = child,
        .writer = { .trusted = child > 0 ? child : getpid() },
        .tsc = ring->tsc,
        .decoder = decoder_create(ring->extras),
        .origin = clock_mark(ring->tsc),
        .began_ns = ring->created_ns,
    };
    reader->ticked_ns = reader->random = reader->origin.ns;
    if (reader->decoder)
        reader->decoder->attribution.pause_pending = !ring->collecting;
    return reader->decoder;
}

void reader_free(struct reader *reader)
{
    writer_forget(&reader->writer);
    decoder_destroy(reader->decoder);
}

/* The longer the run, the better the clock's rate is known. */
static void refine_rate(struct reader *reader)
{
    const struct clock_mark mark = clock_mark(reader->tsc);
    if (mark.units > reader->origin.units)
        reader->decoder->attribution.rate =
            (uint64_t)((double)(mark.ns - reader->origin.ns) /
                       (double)(mark.units - reader->origin.units) * (double)CLOCK_RATE_ONE);
}

static uint64_t clock_units(const struct reader *reader, uint64_t microseconds)
{
    return microseconds * NS_PER_US * CLOCK_RATE_ONE / (reader->decoder->attribution.rate + 1);
}

/* The time between two readings of the clock; 0 if `to` is before `from`. */
static uint64_t ns_between(const struct reader *reader, uint64_t from, uint64_t to)
{
    const double unit_ns = (double)reader->decoder->attribution.rate / (double)CLOCK_RATE_ONE;
    return to > from ? (uint64_t)((double)(to - from) * unit_ns) : 0;
}

/*
 * The clock is read before the head, so every record written before `now` lies before `head`. Once
 * Lua has ended, `now` stays at the moment that it ended.
 */
static struct tick take_tick(const struct reader *reader)
{
    struct tick tick = { .now = clock_read(reader->tsc) };
    tick.head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
    const uint64_t ended_at = reader->ring->ended_at;
    if (ended_at && ended_at < tick.now)
        tick.now = ended_at;
    return tick;
}

void reader_check_child(struct reader *reader)
{
    siginfo_t change = { 0 };
    const bool changed =
        reader->child > 0 &&
        waitid(P_PID, (id_t)reader->child, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid != 0;
    if (changed || reader->child_stopped)
        time_attribution_skip(&reader->decoder->attribution, clock_read(reader->tsc));
    if (changed)
        reader->child_stopped = change.si_code != CLD_CONTINUED;
}

/*
 * Stops the profile if the script has written over the ring's header. Only the reader sets `tail`
 * and `closed`, and a wrong value in either would stall or stop the writer. Returns false once the
 * profile has stopped, for any reason.
 */
static bool check_header(struct reader *reader, uint64_t head)
{
    const struct ring *ring = reader->ring;
    struct profile *profile = &reader->decoder->profile;
    if (!profile_has_stopped(profile) &&
        (head - reader->tail > RING_WORDS || ring->tail != reader->tail || ring->closed ||
         ring->troubles >= TROUBLE_END))
        profile->notices |= NOTICE_DAMAGED;
    return !profile_has_stopped(profile);
}

/*
 * Turns the troubles that the writer has flagged into notices. If the profile has stopped, closes
 * the ring, so that the writer never waits for room.
 */
static void read_header(struct reader *reader)
{
    struct profile *profile = &reader->decoder->profile;
    check_header(reader, reader->tail);
    const unsigned troubles = profile->notices & NOTICE_DAMAGED ? 0 : reader->ring->troubles;
    profile->notices |= (troubles & TROUBLE_HOOK_LOST ? NOTICE_HOOK_LOST : 0) |
                        (troubles & TROUBLE_UNCOVERED ? NOTICE_UNCOVERED : 0) |
                        (troubles & TROUBLE_UNSUPPORTED_LUA ? NOTICE_UNSUPPORTED_LUA : 0) |
                        (troubles & TROUBLE_NO_MEMORY ? NOTICE_NO_MEMORY : 0);
    /* The script may have called luatop.start() before it saw a request to pause. */
    if (reader->ring->collecting)
        reader->decoder->attribution.pause_pending = false;
    if (profile_has_stopped(profile))
        ring_close(reader->ring);
}

/* Signals a writer that is paused but should be collecting. Returns whether it was signalled. */
static bool resume_writer(struct reader *reader)
{
    const struct ring *ring = reader->ring;
    const bool overdue = ring->collecting && ring->paused && !reader->ended_ns;
    return overdue && writer_resume(&reader->writer, ring);
}

bool reader_is_idle(const struct reader *reader)
{
    return reader->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE;
}

/* A script that sends nothing may have lost frames or its hook; see peek.h. */
static void check_silent_writer(struct reader *reader)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    if (time_attribution_is_paused(attribution))
        return;
    const struct peek peek = peek_at_writer(reader->ring, &reader->writer, reader->tail);
    attribution->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        attribution->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        reader->decoder->profile.notices |= NOTICE_HOOK_LOST;
}

static bool shares_cpu(const struct reader *reader)
{
    return reader->tail > 0 && reader->ring->writer_cpu == cpus_current();
}

/*
 * Called after each slice of decoding, to queue a tick if one is due.
 *
 * When the reader shares the script's processor, decoding holds the script up, and that time must
 * not be charged to it. So every slice then gets a tick, which is marked as preempted if the script
 * made no event and this thread ran for at least half of the time. If other processes ran instead,
 * the script may have been asleep, and the time is charged as usual.
 */
static void queue_tick(const struct reader *reader, struct tick_queue *queue, bool shared_cpu)
{
    struct tick *last = &queue->ticks[queue->count - 1];
    struct tick tick = take_tick(reader);
    const uint64_t passed_ns = ns_between(reader, last->now, tick.now);
    if (shared_cpu) {
        const uint64_t cpu_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
        tick.preempted = tick.head == last->head &&
                         passed_ns <= 2 * (cpu_ns - queue->cpu_ns) + TICK_US * NS_PER_US;
        queue->cpu_ns = cpu_ns;
    }
    if (tick.preempted && last->preempted)
        *last = tick;
    else if (queue->count < MOST_QUEUED_TICKS && (shared_cpu || passed_ns > TICK_US * NS_PER_US))
        queue->ticks[queue->count++] = tick;
}

/*
 * While the script runs, slow decoding shows as its wait for a full ring, which it reports as
 * overhead. Decoding after Lua has ended also lengthens the run, and only the reader can count it.
 */
static void count_decoding_after_end(struct reader *reader, uint64_t began_at)
{
    const uint64_t ended_at = reader->ring->ended_at;
    if (ended_at)
        reader->decoder->attribution.overhead +=
            ns_between(reader, MAX(began_at, ended_at), clock_read(reader->tsc)) * COST_SCALE;
}

/*
 * Decodes the records up to a tick, and then applies the tick. That can take longer than the time
 * between ticks, so it is done in slices, and the ticks that fall due meanwhile wait their turn.
 */
static void decode_backlog(struct reader *reader, struct tick first, bool keep_ticking)
{
    struct decoder *decoder = reader->decoder;
    const uint64_t began_at = clock_read(reader->tsc);
    const bool shared_cpu = keep_ticking && shares_cpu(reader);
    struct tick_queue queue;
    queue.ticks[0] = first;
    queue.count = 1;
    queue.cpu_ns = shared_cpu ? clock_system_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    for (size_t i = 0; i < queue.count && check_header(reader, queue.ticks[i].head); i++) {
        const struct tick tick = queue.ticks[i];
        decoder->latest_possible = clock_read(reader->tsc) + clock_units(reader, CLOCK_SKEW_US);
        while (reader->tail != tick.head) {
            reader->tail += decoder_feed(decoder, ring_at(reader->ring, reader->tail),
                                         tick.head - reader->tail, SLICE_WORDS);
            ring_release(reader->ring, reader->tail);
            if (keep_ticking && !reader->callers_waiting)
                queue_tick(reader, &queue, shared_cpu);
        }
        if (tick.preempted)
            time_attribution_skip(&decoder->attribution, tick.now);
        else
            decoder_tick(decoder, tick.now, shared_cpu ? ACTIVITY_QUIET : ACTIVITY_BUSY);
    }
    count_decoding_after_end(reader, began_at);
}

/*
 * The first access to each page of the ring faults, so the reader takes the faults for the writer.
 */
static void prefault_ring(struct reader *reader)
{
    const uint64_t wanted = MIN(reader->tail + PREFAULTED_WORDS, RING_WORDS);
    if (reader->prefaulted >= wanted)
        return;
    const uint64_t end = MIN(reader->prefaulted + PREFAULTED_AT_ONCE, wanted);
    ring_populate(reader->ring, reader->prefaulted, end);
    reader->prefaulted = end;
}

static uint64_t time_to_next_tick(struct reader *reader)
{
    const uint64_t mean_us = shares_cpu(reader) ? SHARED_CPU_TICK_US : TICK_US;
    if (reader_is_idle(reader)) {
        reader->ring->waking_time = clock_units(reader, WAKING_TICKS * mean_us);
        return IDLE_TICK_US * NS_PER_US;
    }
    /* Jittered, so that no loop in the script keeps in time with the ticks. */
    return hash_jitter(&reader->random, mean_us * NS_PER_US);
}

uint64_t reader_tick(struct reader *reader)
{
    const struct tick tick = take_tick(reader);
    const uint64_t now_ns = clock_monotonic_ns();
    const bool was_idle = reader_is_idle(reader);
    refine_rate(reader);
    if (was_idle || reader->child_stopped || now_ns - reader->ticked_ns > LATE_US * NS_PER_US)
        reader_check_child(reader);
    reader->ticked_ns = now_ns;

    /* Without new records, the writer is examined at the first quiet tick and at every idle one. */
    if (tick.head != reader->tail) {
        reader->quiet_ticks = 0;
        decode_backlog(reader, tick, true);
    } else {
        if (reader->quiet_ticks == 0 || was_idle)
            check_silent_writer(reader);
        reader->quiet_ticks += !was_idle;
        decoder_tick(reader->decoder, tick.now,
                     reader_is_idle(reader) ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    }
    read_header(reader);
    prefault_ring(reader);
    return resume_writer(reader) ? LATE_US * NS_PER_US : time_to_next_tick(reader);
}

void reader_catch_up(struct reader *reader)
{
    if (reader->ended_ns)
        return;
    const struct tick tick = take_tick(reader);
    const bool was_idle = reader->decoder->attribution.idle && tick.head == reader->tail;
    refine_rate(reader);
    reader_check_child(reader);
    if (tick.head != reader->tail)
        decode_backlog(reader, tick, false);
    decoder_tick(reader->decoder, tick.now, was_idle ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    read_header(reader);
    /* The tick above cleared `idle`, so the reader thread must go back to frequent ticks. */
    if (!was_idle && reader->quiet_ticks > 0) {
        reader->quiet_ticks = 0;
        ring_wake_reader(reader->ring);
    }
}

struct snapshot *reader_snapshot(struct reader *reader, bool begin_lap)
{
    reader_catch_up(reader);
    struct decoder *decoder = reader->decoder;
    const uint64_t began_ns =
        decoder->profile.resets
            ? reader->origin.ns + ns_between(reader, reader->origin.units, decoder->reset_at)
            : reader->began_ns;
    const uint64_t now_ns = reader->ended_ns ? reader->ended_ns : clock_monotonic_ns();
    decoder->profile.run.elapsed_ns = now_ns > began_ns ? now_ns - began_ns : 0;
    decoder->profile.run.heap_bytes = reader->ended_ns
                                          ? reader->ring->heap_bytes
                                          : peek_heap_bytes(reader->ring, &reader->writer);
    return decoder_snapshot(decoder, reader->ended_ns, begin_lap);
}

void reader_collect(struct reader *reader, bool collecting)
{
    struct time_attribution *attribution = &reader->decoder->attribution;
    reader_catch_up(reader);
    /* A script that has stopped collection itself will not answer with a pause of its own. */
    attribution->pause_pending = !collecting && attribution->timing != TIMING_UNSEEN;
    reader->ring->collecting = collecting;
    ring_request(reader->ring, REQUEST_ATTENTION);
    resume_writer(reader);
}
