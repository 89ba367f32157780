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

bool follower_init(struct follower *follower, struct ring *ring, pid_t child)
{
    *follower = (struct follower){
        .ring = ring,
        .child = child,
        .writer = writer_trusting(child > 0 ? child : getpid()),
        .tsc = ring->tsc,
        .profile = profile_create(),
        .origin = clock_mark(ring->tsc),
        .began_ns = ring->created_ns,
    };
    sched_getaffinity(0, sizeof follower->cores, &follower->cores);
    follower->ticked_ns = follower->random = follower->origin.ns;
    if (!follower->profile)
        return false;
    follower->profile->meter.paused = !ring->collecting;
    profile_set_contents(follower->profile,
                         (ring->extras & EXTRA_LINES ? CONTENT_LINES : 0) |
                             (ring->extras & EXTRA_OPCODES ? CONTENT_OPCODES : 0) |
                             (ring->extras & EXTRA_MEMORY ? CONTENT_MEMORY : 0));
    return true;
}

void follower_free(struct follower *follower)
{
    writer_forget(&follower->writer);
    profile_destroy(follower->profile);
}

/* The longer the run, the better the length of a clock step is known. */
static void refine_rate(struct follower *follower)
{
    const struct clock_mark mark = clock_mark(follower->tsc);
    if (mark.steps > follower->origin.steps)
        follower->profile->meter.rate =
            (uint64_t)((double)(mark.ns - follower->origin.ns) /
                       (double)(mark.steps - follower->origin.steps) * (double)METER_RATE_ONE);
}

static uint64_t steps_in(const struct follower *follower, uint64_t microseconds)
{
    return microseconds * NS_PER_US * METER_RATE_ONE / (follower->profile->meter.rate + 1);
}

/* The clock is read first, so that no record before the head is much later than it. */
static struct sighting sight(const struct follower *follower)
{
    struct sighting sighting = { .now = clock_read(follower->tsc) };
    sighting.head = atomic_load_explicit(&follower->ring->head, memory_order_acquire);
    const uint64_t ended_at = follower->ring->ended_at;
    if (ended_at && ended_at < sighting.now)
        sighting.now = ended_at;
    return sighting;
}

void follower_check_child(struct follower *follower)
{
    siginfo_t change = { 0 };
    const bool changed =
        follower->child > 0 &&
        waitid(P_PID, (id_t)follower->child, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid != 0;
    if (changed || follower->child_stopped)
        meter_skip(&follower->profile->meter, clock_read(follower->tsc));
    if (changed)
        follower->child_stopped = change.si_code != CLD_CONTINUED;
}

/* Only this side sets `tail` and `closed`, and a wrong one would stall or stop the writer. */
static bool header_is_damaged(const struct follower *follower)
{
    const struct ring *ring = follower->ring;
    return ring->tail != follower->tail || ring->closed || ring->troubles >= TROUBLE_END;
}

static void follow_writer(struct follower *follower)
{
    struct ring *ring = follower->ring;
    if (!profile_has_stopped(follower->profile) && header_is_damaged(follower))
        follower->profile->notices |= NOTICE_DAMAGED;
    const unsigned troubles = follower->profile->notices & NOTICE_DAMAGED ? 0 : ring->troubles;
    if (troubles & TROUBLE_HOOK_LOST)
        follower->profile->notices |= NOTICE_HOOK_LOST;
    if (troubles & TROUBLE_UNCOVERED)
        follower->profile->notices |= NOTICE_UNCOVERED;
    if (troubles & TROUBLE_NO_MEMORY)
        follower->profile->notices |= NOTICE_NO_MEMORY;
    if (profile_has_stopped(follower->profile))
        ring_close(ring);
}

/* Asks a paused writer to go on, if it should; says whether it had to. */
static bool nudge_writer(struct follower *follower)
{
    const struct ring *ring = follower->ring;
    const bool overdue = ring->collecting && ring->paused && !follower->ended_ns;
    const pid_t pid = overdue ? writer_find(&follower->writer, ring) : 0;
    if (pid) /* the kernel refuses a thread of any other process */
        tgkill(pid, ring->writer_tid, RING_RESUME_SIGNAL);
    return pid != 0;
}

bool follower_is_idle(const struct follower *follower)
{
    return follower->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE;
}

static void look_into_silence(struct follower *follower)
{
    struct meter *meter = &follower->profile->meter;
    if (meter->paused || meter->timing == TIMING_UNSEEN)
        return;
    const struct peek peek = peek_at_writer(follower->ring, &follower->writer, follower->tail);
    meter->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        meter->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        follower->profile->notices |= NOTICE_HOOK_LOST;
}

static bool shares_core(const struct follower *follower)
{
    return follower->tail > 0 && follower->ring->writer_cpu == sched_getcpu();
}

/* The kernel likes to run a thread where the one that woke it runs. */
static void keep_off_writers_core(const struct follower *follower)
{
    const int core = sched_getcpu();
    if (shares_core(follower) && CPU_COUNT(&follower->cores) > 1)
        thread_avoid(pthread_self(), &follower->cores, core);
}

struct sightings {
    struct sighting list[MOST_SIGHTINGS];
    size_t count;
    uint64_t worked_ns; /* this thread's processor time at the last look */
};

/* False where other processes had the core for most of the time: the script may have slept. */
static bool folding_took(const struct follower *follower, struct sightings *sightings,
                         uint64_t steps)
{
    const uint64_t before_ns = sightings->worked_ns;
    sightings->worked_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    return steps <=
           steps_in(follower, 2 * (sightings->worked_ns - before_ns) / NS_PER_US + TICK_US);
}

/* On the script's own core, the time in which it made no event is what the folding took from it. */
static void sight_again(const struct follower *follower, struct sightings *sightings, bool shared)
{
    struct sighting *last = &sightings->list[sightings->count - 1];
    struct sighting sighting = sight(follower);
    sighting.stood_still = shared && folding_took(follower, sightings, sighting.now - last->now) &&
                           sighting.head == last->head;
    if (sighting.stood_still && last->stood_still)
        *last = sighting;
    else if (sightings->count < MOST_SIGHTINGS &&
             (shared || sighting.now - last->now > steps_in(follower, TICK_US)))
        sightings->list[sightings->count++] = sighting;
}

/* A long backlog is folded in slices, and the ticks that fall due meanwhile are kept for later. */
static void fold_backlog(struct follower *follower, struct sighting first, bool keep_ticking)
{
    struct profile *profile = follower->profile;
    const bool shared = keep_ticking && shares_core(follower);
    struct sightings sightings;
    sightings.list[0] = first;
    sightings.count = 1;
    sightings.worked_ns = shared ? clock_system_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    for (size_t next = 0; next < sightings.count; next++) {
        const struct sighting sighting = sightings.list[next];
        if (!profile_has_stopped(profile) &&
            (sighting.head - follower->tail > RING_WORDS || header_is_damaged(follower)))
            profile->notices |= NOTICE_DAMAGED;
        if (profile_has_stopped(profile))
            return;
        profile->meter.latest_possible =
            clock_read(follower->tsc) + steps_in(follower, CLOCK_SKEW_US);
        while (follower->tail != sighting.head) {
            follower->tail += profile_fold(profile, ring_at(follower->ring, follower->tail),
                                           sighting.head - follower->tail, SLICE_WORDS);
            ring_release(follower->ring, follower->tail);
            if (keep_ticking && !follower->callers_waiting)
                sight_again(follower, &sightings, shared);
        }
        if (sighting.stood_still)
            meter_skip(&profile->meter, sighting.now);
        else
            profile_tick(profile, sighting.now, shared ? ACTIVITY_QUIET : ACTIVITY_BUSY);
    }
}

/* A page is dearest at its first touch, so the reader goes ahead of the writer. */
static void prepare_pages(struct follower *follower)
{
    const uint64_t wanted = MIN(follower->tail + PREPARED_WORDS, RING_WORDS);
    if (follower->prepared >= wanted)
        return;
    const uint64_t end = MIN(follower->prepared + PREPARED_AT_ONCE, wanted);
    ring_populate(follower->ring, follower->prepared, end);
    follower->prepared = end;
}

uint64_t follower_tick(struct follower *follower)
{
    const struct sighting sighting = sight(follower);
    const uint64_t now_ns = clock_monotonic_ns();
    const bool was_idle = follower_is_idle(follower);
    refine_rate(follower);
    if (was_idle || follower->child_stopped || now_ns - follower->ticked_ns > LATE_US * NS_PER_US)
        follower_check_child(follower);
    follower->ticked_ns = now_ns;

    if (sighting.head != follower->tail) {
        follower->quiet_ticks = 0;
        fold_backlog(follower, sighting, true);
    } else {
        if (follower->quiet_ticks == 0 || was_idle)
            look_into_silence(follower);
        follower->quiet_ticks += !was_idle;
        profile_tick(follower->profile, sighting.now,
                     follower_is_idle(follower) ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    }
    follow_writer(follower);
    prepare_pages(follower);
    keep_off_writers_core(follower);
    const uint64_t mean_us = shares_core(follower) ? SHARED_CORE_TICK_US : TICK_US;

    if (nudge_writer(follower))
        return LATE_US * NS_PER_US;
    if (follower_is_idle(follower)) {
        follower->ring->waking_steps = steps_in(follower, WAKING_TICKS * mean_us);
        return IDLE_TICK_US * NS_PER_US;
    }
    /* Jittered, so that no loop in the script keeps step with the ticks. */
    const uint64_t mean_ns = mean_us * NS_PER_US;
    follower->random = hash_word(follower->random, 0);
    return mean_ns / 2 + follower->random % mean_ns;
}

void follower_catch_up(struct follower *follower)
{
    if (follower->ended_ns)
        return;
    const struct sighting sighting = sight(follower);
    const bool was_idle = follower->profile->meter.idle && sighting.head == follower->tail;
    refine_rate(follower);
    follower_check_child(follower);
    fold_backlog(follower, sighting, false);
    profile_tick(follower->profile, sighting.now, was_idle ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    follow_writer(follower);
    if (!was_idle && follower->quiet_ticks > 0) {
        follower->quiet_ticks = 0;
        ring_wake_reader(follower->ring);
    }
}

/* Since the start or the last reset, whichever side asked for that. */
static uint64_t elapsed_ns(const struct follower *follower)
{
    const struct profile *profile = follower->profile;
    const uint64_t steps =
        profile->reset_at > follower->origin.steps ? profile->reset_at - follower->origin.steps : 0;
    const uint64_t began_ns =
        profile->resets
            ? follower->origin.ns +
                  (uint64_t)((double)steps * (double)profile->meter.rate / (double)METER_RATE_ONE)
            : follower->began_ns;
    const uint64_t now_ns = follower->ended_ns ? follower->ended_ns : clock_monotonic_ns();
    return now_ns > began_ns ? now_ns - began_ns : 0;
}

struct snapshot *follower_snapshot(struct follower *follower, bool begin_lap)
{
    follower_catch_up(follower);
    struct snapshot *snapshot = profile_snapshot(follower->profile, begin_lap);
    if (!snapshot)
        return NULL;
    snapshot->elapsed_ns = elapsed_ns(follower);
    snapshot->heap_bytes = follower->ended_ns ? follower->ring->heap_bytes
                                              : peek_heap_bytes(follower->ring, &follower->writer);
    heap_read_remainder(snapshot);
    /* Nothing runs in a script that has ended or is not watched. */
    if (follower->ended_ns || follower->profile->meter.paused)
        for (; snapshot->stack_depth > 0; snapshot->stack_depth--)
            snapshot->functions[snapshot->stack[snapshot->stack_depth - 1]].on_stack = false;
    return snapshot;
}

void follower_collect(struct follower *follower, bool collecting)
{
    follower_catch_up(follower);
    follower->profile->meter.paused = !collecting;
    follower->ring->collecting = collecting;
    ring_request(follower->ring, REQUEST_ATTENTION);
    nudge_writer(follower);
}
