#include "trace/reader.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/thread.h"
#include "trace/peek.h"

enum {
    TICK_US = 200,
    SHARED_CORE_TICK_US = 1000, /* there, every tick is taken from the script */
    IDLE_TICK_US = 25000,
    QUIET_TICKS_UNTIL_IDLE = 6,
    WAKING_TICKS = 3,
    LATE_US = 2000,         /* a tick this late may mean that job control stopped everything */
    CLOCK_SKEW_US = 100000, /* far more than cores ever differ by */
    PREPARED_WORDS = 128 * 1024,
    PREPARED_AT_ONCE = 16 * 1024,
    SLICE_WORDS = 8192,
    MOST_SIGHTINGS = 256,
};

struct sighting {
    uint64_t now, head;
    bool stood_still; /* the script has been kept off its core since the sighting before */
};

bool reader_init(struct reader *reader, struct ring *ring, pid_t child)
{
    *reader = (struct reader){
        .ring = ring,
        .child = child,
        .writer = writer_trusting(child > 0 ? child : getpid()),
        .tsc = ring->tsc,
        .profile = profile_create(),
        .origin = clock_mark(ring->tsc),
        .began_ns = ring->created_ns,
    };
    sched_getaffinity(0, sizeof reader->cores, &reader->cores);
    reader->ticked_ns = reader->random = reader->origin.ns;
    if (!reader->profile)
        return false;
    reader->profile->attribution.paused = !ring->collecting;
    profile_set_contents(reader->profile, (ring->extras & EXTRA_LINES ? CONTENT_LINES : 0) |
                                              (ring->extras & EXTRA_OPCODES ? CONTENT_OPCODES : 0) |
                                              (ring->extras & EXTRA_MEMORY ? CONTENT_MEMORY : 0));
    return true;
}

void reader_free(struct reader *reader)
{
    writer_forget(&reader->writer);
    profile_destroy(reader->profile);
}

/* The longer the run, the better the length of a clock step is known. */
static void refine_rate(struct reader *reader)
{
    const struct clock_mark mark = clock_mark(reader->tsc);
    if (mark.steps > reader->origin.steps)
        reader->profile->attribution.rate =
            (uint64_t)((double)(mark.ns - reader->origin.ns) /
                       (double)(mark.steps - reader->origin.steps) * (double)CLOCK_RATE_ONE);
}

static uint64_t steps_in(const struct reader *reader, uint64_t microseconds)
{
    return microseconds * NS_PER_US * CLOCK_RATE_ONE / (reader->profile->attribution.rate + 1);
}

/* The clock is read first, so that no record before the head is much later than it. */
static struct sighting sight(const struct reader *reader)
{
    struct sighting sighting = { .now = clock_read(reader->tsc) };
    sighting.head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
    const uint64_t ended_at = reader->ring->ended_at;
    if (ended_at && ended_at < sighting.now)
        sighting.now = ended_at;
    return sighting;
}

void reader_check_child(struct reader *reader)
{
    siginfo_t change = { 0 };
    const bool changed =
        reader->child > 0 &&
        waitid(P_PID, (id_t)reader->child, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid != 0;
    if (changed || reader->child_stopped)
        time_attribution_skip(&reader->profile->attribution, clock_read(reader->tsc));
    if (changed)
        reader->child_stopped = change.si_code != CLD_CONTINUED;
}

/* Only this side sets `tail` and `closed`, and a wrong one would stall or stop the writer. */
static bool header_is_damaged(const struct reader *reader)
{
    const struct ring *ring = reader->ring;
    return ring->tail != reader->tail || ring->closed || ring->troubles >= TROUBLE_END;
}

static void follow_writer(struct reader *reader)
{
    struct ring *ring = reader->ring;
    if (!profile_has_stopped(reader->profile) && header_is_damaged(reader))
        reader->profile->notices |= NOTICE_DAMAGED;
    const unsigned troubles = reader->profile->notices & NOTICE_DAMAGED ? 0 : ring->troubles;
    if (troubles & TROUBLE_HOOK_LOST)
        reader->profile->notices |= NOTICE_HOOK_LOST;
    if (troubles & TROUBLE_UNCOVERED)
        reader->profile->notices |= NOTICE_UNCOVERED;
    if (troubles & TROUBLE_UNSUPPORTED_LUA)
        reader->profile->notices |= NOTICE_UNSUPPORTED_LUA;
    if (troubles & TROUBLE_NO_MEMORY)
        reader->profile->notices |= NOTICE_NO_MEMORY;
    if (ring->collecting)
        reader->profile->attribution.paused = false;
    if (profile_has_stopped(reader->profile))
        ring_close(ring);
}

/* Asks a paused writer to go on, if it should; says whether it had to. */
static bool nudge_writer(struct reader *reader)
{
    const struct ring *ring = reader->ring;
    const bool overdue = ring->collecting && ring->paused && !reader->ended_ns;
    return overdue && writer_resume(&reader->writer, ring);
}

bool reader_is_idle(const struct reader *reader)
{
    return reader->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE;
}

static void look_into_silence(struct reader *reader)
{
    struct time_attribution *attribution = &reader->profile->attribution;
    if (attribution->paused || attribution->timing == TIMING_UNSEEN)
        return;
    const struct peek peek = peek_at_writer(reader->ring, &reader->writer, reader->tail);
    attribution->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        attribution->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        reader->profile->notices |= NOTICE_HOOK_LOST;
}

static bool shares_core(const struct reader *reader)
{
    return reader->tail > 0 && reader->ring->writer_cpu == sched_getcpu();
}

/* The kernel likes to run a thread where the one that woke it runs. */
static void keep_off_writers_core(const struct reader *reader)
{
    const int core = sched_getcpu();
    if (shares_core(reader) && CPU_COUNT(&reader->cores) > 1)
        thread_avoid(pthread_self(), &reader->cores, core);
}

struct sightings {
    struct sighting list[MOST_SIGHTINGS];
    size_t count;
    uint64_t worked_ns; /* this thread's processor time at the last look */
};

/* False where other processes had the core for most of the time: the script may have slept. */
static bool decoding_took(const struct reader *reader, struct sightings *sightings, uint64_t steps)
{
    const uint64_t before_ns = sightings->worked_ns;
    sightings->worked_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    return steps <= steps_in(reader, 2 * (sightings->worked_ns - before_ns) / NS_PER_US + TICK_US);
}

/* On the script's own core, the time in which it made no event is what the decoding took from it.
 */
static void sight_again(const struct reader *reader, struct sightings *sightings, bool shared)
{
    struct sighting *last = &sightings->list[sightings->count - 1];
    struct sighting sighting = sight(reader);
    sighting.stood_still = shared && decoding_took(reader, sightings, sighting.now - last->now) &&
                           sighting.head == last->head;
    if (sighting.stood_still && last->stood_still)
        *last = sighting;
    else if (sightings->count < MOST_SIGHTINGS &&
             (shared || sighting.now - last->now > steps_in(reader, TICK_US)))
        sightings->list[sightings->count++] = sighting;
}

/* A long backlog is decoded in slices, and the ticks that fall due meanwhile are kept for later. */
static void decode_backlog(struct reader *reader, struct sighting first, bool keep_ticking)
{
    struct profile *profile = reader->profile;
    const bool shared = keep_ticking && shares_core(reader);
    struct sightings sightings;
    sightings.list[0] = first;
    sightings.count = 1;
    sightings.worked_ns = shared ? clock_system_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    for (size_t next = 0; next < sightings.count; next++) {
        const struct sighting sighting = sightings.list[next];
        if (!profile_has_stopped(profile) &&
            (sighting.head - reader->tail > RING_WORDS || header_is_damaged(reader)))
            profile->notices |= NOTICE_DAMAGED;
        if (profile_has_stopped(profile))
            return;
        profile->attribution.latest_possible =
            clock_read(reader->tsc) + steps_in(reader, CLOCK_SKEW_US);
        while (reader->tail != sighting.head) {
            reader->tail += decode_records(profile, ring_at(reader->ring, reader->tail),
                                           sighting.head - reader->tail, SLICE_WORDS);
            ring_release(reader->ring, reader->tail);
            if (keep_ticking && !reader->callers_waiting)
                sight_again(reader, &sightings, shared);
        }
        if (sighting.stood_still)
            time_attribution_skip(&profile->attribution, sighting.now);
        else
            profile_tick(profile, sighting.now, shared ? ACTIVITY_QUIET : ACTIVITY_BUSY);
    }
}

/* A page is dearest at its first touch, so the reader goes ahead of the writer. */
static void prepare_pages(struct reader *reader)
{
    const uint64_t wanted = MIN(reader->tail + PREPARED_WORDS, RING_WORDS);
    if (reader->prepared >= wanted)
        return;
    const uint64_t end = MIN(reader->prepared + PREPARED_AT_ONCE, wanted);
    ring_populate(reader->ring, reader->prepared, end);
    reader->prepared = end;
}

uint64_t reader_tick(struct reader *reader)
{
    const struct sighting sighting = sight(reader);
    const uint64_t now_ns = clock_monotonic_ns();
    const bool was_idle = reader_is_idle(reader);
    refine_rate(reader);
    if (was_idle || reader->child_stopped || now_ns - reader->ticked_ns > LATE_US * NS_PER_US)
        reader_check_child(reader);
    reader->ticked_ns = now_ns;

    if (sighting.head != reader->tail) {
        reader->quiet_ticks = 0;
        decode_backlog(reader, sighting, true);
    } else {
        if (reader->quiet_ticks == 0 || was_idle)
            look_into_silence(reader);
        reader->quiet_ticks += !was_idle;
        profile_tick(reader->profile, sighting.now,
                     reader_is_idle(reader) ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    }
    follow_writer(reader);
    prepare_pages(reader);
    keep_off_writers_core(reader);
    const uint64_t mean_us = shares_core(reader) ? SHARED_CORE_TICK_US : TICK_US;

    if (nudge_writer(reader))
        return LATE_US * NS_PER_US;
    if (reader_is_idle(reader)) {
        reader->ring->waking_steps = steps_in(reader, WAKING_TICKS * mean_us);
        return IDLE_TICK_US * NS_PER_US;
    }
    /* Jittered, so that no loop in the script keeps step with the ticks. */
    const uint64_t mean_ns = mean_us * NS_PER_US;
    reader->random = hash_word(reader->random, 0);
    return mean_ns / 2 + reader->random % mean_ns;
}

void reader_catch_up(struct reader *reader)
{
    if (reader->ended_ns)
        return;
    const struct sighting sighting = sight(reader);
    const bool was_idle = reader->profile->attribution.idle && sighting.head == reader->tail;
    refine_rate(reader);
    reader_check_child(reader);
    decode_backlog(reader, sighting, false);
    profile_tick(reader->profile, sighting.now, was_idle ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    follow_writer(reader);
    if (!was_idle && reader->quiet_ticks > 0) {
        reader->quiet_ticks = 0;
        ring_wake_reader(reader->ring);
    }
}

/* Since the start or the last reset, whichever side asked for that. */
static uint64_t elapsed_ns(const struct reader *reader)
{
    const struct profile *profile = reader->profile;
    const uint64_t steps =
        profile->reset_at > reader->origin.steps ? profile->reset_at - reader->origin.steps : 0;
    const uint64_t began_ns =
        profile->resets
            ? reader->origin.ns + (uint64_t)((double)steps * (double)profile->attribution.rate /
                                             (double)CLOCK_RATE_ONE)
            : reader->began_ns;
    const uint64_t now_ns = reader->ended_ns ? reader->ended_ns : clock_monotonic_ns();
    return now_ns > began_ns ? now_ns - began_ns : 0;
}

struct snapshot *reader_snapshot(struct reader *reader, bool begin_lap)
{
    reader_catch_up(reader);
    struct snapshot *snapshot = profile_snapshot(reader->profile, begin_lap);
    if (!snapshot)
        return NULL;
    snapshot->elapsed_ns = elapsed_ns(reader);
    snapshot->heap_bytes = reader->ended_ns ? reader->ring->heap_bytes
                                            : peek_heap_bytes(reader->ring, &reader->writer);
    heap_read_remainder(snapshot);
    /* Nothing runs in a script that has ended or is not watched. */
    if (reader->ended_ns || reader->profile->attribution.paused)
        for (; snapshot->stack_depth > 0; snapshot->stack_depth--)
            snapshot->functions[snapshot->stack[snapshot->stack_depth - 1]].on_stack = false;
    return snapshot;
}

void reader_collect(struct reader *reader, bool collecting)
{
    reader_catch_up(reader);
    reader->profile->attribution.paused =
        !collecting && reader->profile->attribution.timing != TIMING_UNSEEN;
    reader->ring->collecting = collecting;
    ring_request(reader->ring, REQUEST_ATTENTION);
    nudge_writer(reader);
}
