/*
 * A tick is a look at the clock and at the ring's head: whatever function is on top at that place
 * in the stream was running then. So the hook need not read any clock for it.
 */
#include "profile/drain.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/profile.h"
#include "ring/clock.h"
#include "ring/peek.h"
#include "util/thread.h"

enum {
    TICK_US = 100,
    SHARED_CORE_TICK_US = 1000, /* there, every tick is taken from the script */
    IDLE_TICK_US = 25000,
    QUIET_TICKS_UNTIL_IDLE = 8,
    LATE_US = 2000,         /* a tick this late may mean that job control stopped everything */
    CLOCK_SKEW_US = 100000, /* far more than cores ever differ by */
    PREPARED_WORDS = 128 * 1024,
    SLICE_WORDS = 8192,
    MOST_SIGHTINGS = 256,
};

struct sighting {
    uint64_t now, head;
    bool stood_still; /* the script has been kept off its core since the sighting before */
};

struct drain {
    struct ring *ring;
    pid_t child;
    const char *command;
    bool tsc;
    pthread_t thread;
    atomic_int waiting; /* threads that want the lock */

    pthread_mutex_t lock; /* guards the rest */
    struct profile *profile;
    uint64_t tail, prepared;
    struct clock_mark origin;
    time_t started_at;
    uint64_t began_ns, ended_ns, ticked_ns;
    uint64_t random;
    unsigned quiet_ticks;
    pid_t writer;
    drain_server *serve;
    void *server_context;
    bool child_stopped;
    bool ending;
};

static void lock(struct drain *drain)
{
    drain->waiting++;
    pthread_mutex_lock(&drain->lock);
    drain->waiting--;
}

static void unlock(struct drain *drain)
{
    pthread_mutex_unlock(&drain->lock);
}

/* The longer the run, the better the length of a clock step is known. */
static void refine_rate(struct drain *drain)
{
    const struct clock_mark mark = clock_mark(drain->tsc);
    if (mark.steps > drain->origin.steps)
        drain->profile->meter.rate =
            (uint64_t)((double)(mark.ns - drain->origin.ns) /
                       (double)(mark.steps - drain->origin.steps) * (double)METER_RATE_ONE);
}

static uint64_t steps_in(const struct drain *drain, uint64_t microseconds)
{
    return microseconds * NS_PER_US * METER_RATE_ONE / (drain->profile->meter.rate + 1);
}

/* The clock is read first, so that no record before the head is much later than it. */
static struct sighting sight(const struct drain *drain)
{
    struct sighting sighting = { .now = clock_read(drain->tsc) };
    sighting.head = atomic_load_explicit(&drain->ring->head, memory_order_acquire);
    const uint64_t ended_at = drain->ring->ended_at;
    if (ended_at && ended_at < sighting.now)
        sighting.now = ended_at;
    return sighting;
}

static void follow_job_control(struct drain *drain)
{
    siginfo_t change = { 0 };
    const bool changed =
        drain->child > 0 &&
        waitid(P_PID, (id_t)drain->child, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 &&
        change.si_pid != 0;
    if (changed || drain->child_stopped)
        meter_skip(&drain->profile->meter, clock_read(drain->tsc));
    if (changed)
        drain->child_stopped = change.si_code != CLD_CONTINUED;
}

/* Only this side sets `tail` and `closed`, and a wrong one would stall or stop the writer. */
static bool header_is_damaged(const struct drain *drain)
{
    const struct ring *ring = drain->ring;
    return ring->tail != drain->tail || ring->closed || ring->troubles >= TROUBLE_END;
}

static void follow_writer(struct drain *drain)
{
    struct ring *ring = drain->ring;
    drain->writer = ring->writer_pid;
    if (!profile_has_stopped(drain->profile) && header_is_damaged(drain))
        drain->profile->notices |= NOTICE_DAMAGED;
    const unsigned troubles = drain->profile->notices & NOTICE_DAMAGED ? 0 : ring->troubles;
    if (troubles & TROUBLE_HOOK_LOST)
        drain->profile->notices |= NOTICE_HOOK_LOST;
    if (troubles & TROUBLE_UNCOVERED)
        drain->profile->notices |= NOTICE_UNCOVERED;
    if (troubles & TROUBLE_NO_MEMORY)
        drain->profile->notices |= NOTICE_NO_MEMORY;
    if (profile_has_stopped(drain->profile))
        ring_close(ring);
}

static bool wants_resume(const struct drain *drain)
{
    return drain->ring->collecting && drain->ring->paused && !drain->ending;
}

static void look_into_silence(struct drain *drain)
{
    struct meter *meter = &drain->profile->meter;
    if (meter->paused || meter->timing == TIMING_UNSEEN)
        return;
    const struct peek peek = peek_at_writer(drain->ring, drain->writer, drain->tail);
    meter->hook_lost |= peek.hook_lost || peek.gone;
    if (peek.frames_gone)
        meter->frames_gone = peek.frames_gone;
    if (peek.hook_lost)
        drain->profile->notices |= NOTICE_HOOK_LOST;
}

static bool shares_core(const struct drain *drain)
{
    return drain->tail > 0 && drain->ring->writer_cpu == sched_getcpu();
}

struct sightings {
    struct sighting list[MOST_SIGHTINGS];
    size_t count;
    uint64_t worked_ns; /* this thread's processor time at the last look */
};

static uint64_t worked_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return clock_timespec_ns(time);
}

/* False where other processes had the core for most of the time: the script may have slept. */
static bool folding_took(const struct drain *drain, struct sightings *sightings, uint64_t steps)
{
    const uint64_t before_ns = sightings->worked_ns;
    sightings->worked_ns = worked_ns();
    return steps <= steps_in(drain, 2 * (sightings->worked_ns - before_ns) / NS_PER_US + TICK_US);
}

/* On the script's own core, the time in which it made no event is what the folding took from it. */
static void sight_again(const struct drain *drain, struct sightings *sightings, bool shared)
{
    struct sighting *last = &sightings->list[sightings->count - 1];
    struct sighting sighting = sight(drain);
    sighting.stood_still = shared && folding_took(drain, sightings, sighting.now - last->now) &&
                           sighting.head == last->head;
    if (sighting.stood_still && last->stood_still)
        *last = sighting;
    else if (sightings->count < MOST_SIGHTINGS &&
             (shared || sighting.now - last->now > steps_in(drain, TICK_US)))
        sightings->list[sightings->count++] = sighting;
}

/* A long backlog is folded in slices, and the ticks that fall due meanwhile are kept for later. */
static void fold_backlog(struct drain *drain, struct sighting first, bool keep_ticking)
{
    struct profile *profile = drain->profile;
    const bool shared = keep_ticking && shares_core(drain);
    struct sightings sightings;
    sightings.list[0] = first;
    sightings.count = 1;
    sightings.worked_ns = shared ? worked_ns() : 0;
    for (size_t next = 0; next < sightings.count; next++) {
        const struct sighting sighting = sightings.list[next];
        if (sighting.head - drain->tail > RING_WORDS)
            profile->notices |= NOTICE_DAMAGED;
        if (profile_has_stopped(profile))
            return;
        profile->meter.latest_possible = clock_read(drain->tsc) + steps_in(drain, CLOCK_SKEW_US);
        while (drain->tail != sighting.head) {
            drain->tail += profile_fold(profile, ring_at(drain->ring, drain->tail),
                                        sighting.head - drain->tail, SLICE_WORDS);
            ring_release(drain->ring, drain->tail);
            if (keep_ticking && !drain->waiting)
                sight_again(drain, &sightings, shared);
        }
        if (sighting.stood_still)
            meter_skip(&profile->meter, sighting.now);
        else
            profile_tick(profile, sighting.now, shared ? ACTIVITY_QUIET : ACTIVITY_BUSY);
    }
}

/* A page is dearest the first time that anyone touches it, so the reader goes ahead of the writer.
 */
static void prepare_pages(struct drain *drain)
{
    const uint64_t wanted =
        drain->tail + PREPARED_WORDS < RING_WORDS ? drain->tail + PREPARED_WORDS : RING_WORDS;
    if (drain->prepared >= wanted)
        return;
    const uint64_t end =
        drain->prepared + SLICE_WORDS * 2 < wanted ? drain->prepared + SLICE_WORDS * 2 : wanted;
    ring_populate(drain->ring, drain->prepared, end);
    drain->prepared = end;
}

/* Returns how long to sleep, in nanoseconds. */
static uint64_t tick(struct drain *drain)
{
    const struct sighting sighting = sight(drain);
    const uint64_t now_ns = clock_monotonic_ns();
    const bool was_idle = drain->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE;
    refine_rate(drain);
    if (was_idle || drain->child_stopped || now_ns - drain->ticked_ns > LATE_US * NS_PER_US)
        follow_job_control(drain);
    drain->ticked_ns = now_ns;

    if (sighting.head != drain->tail) {
        drain->quiet_ticks = 0;
        fold_backlog(drain, sighting, true);
    } else {
        if (drain->quiet_ticks == 0 || was_idle)
            look_into_silence(drain);
        drain->quiet_ticks += !was_idle;
        profile_tick(drain->profile, sighting.now,
                     drain->quiet_ticks < QUIET_TICKS_UNTIL_IDLE ? ACTIVITY_QUIET : ACTIVITY_IDLE);
    }
    follow_writer(drain);
    prepare_pages(drain);

    if (wants_resume(drain)) {
        tgkill(drain->writer, drain->ring->writer_tid, RING_RESUME_SIGNAL);
        return LATE_US * NS_PER_US;
    }
    if (drain->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE)
        return IDLE_TICK_US * NS_PER_US;
    /* Jittered, so that no loop in the script keeps step with the ticks. */
    const uint64_t mean_ns = (shares_core(drain) ? SHARED_CORE_TICK_US : TICK_US) * NS_PER_US;
    drain->random = hash_word(drain->random, 0);
    return mean_ns / 2 + drain->random % mean_ns;
}

static void serve(struct drain *drain, unsigned asked)
{
    struct snapshot *snapshot = drain_snapshot(drain, false);
    drain->serve(drain->server_context, snapshot);
    snapshot_free(snapshot);
    ring_serve(drain->ring, asked);
}

static void *run(void *context)
{
    struct drain *drain = context;
    prctl(PR_SET_TIMERSLACK, 1);
    pthread_mutex_lock(&drain->lock);
    while (!drain->ending && !profile_has_stopped(drain->profile)) {
        const uint64_t sleep_ns = tick(drain);
        const bool until_event = drain->quiet_ticks >= QUIET_TICKS_UNTIL_IDLE;
        const uint64_t tail = drain->tail;
        const unsigned asked = drain->ring->snapshots_asked;
        const bool must_serve = drain->serve && asked != drain->ring->snapshots_served;
        unlock(drain);
        if (must_serve)
            serve(drain, asked);
        else
            ring_doze(drain->ring, tail, sleep_ns, until_event);
        pthread_mutex_lock(&drain->lock);
    }
    unlock(drain);
    return NULL;
}

struct drain *drain_start(struct ring *ring, pid_t child, const char *command)
{
    struct drain *drain = malloc(sizeof *drain);
    if (!drain)
        return NULL;
    *drain = (struct drain){
        .ring = ring,
        .child = child,
        .command = command,
        .tsc = ring->tsc,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .profile = profile_create(),
        .origin = clock_mark(ring->tsc),
        .started_at = time(NULL),
    };
    drain->began_ns = ring->created_ns;
    drain->ticked_ns = drain->random = drain->origin.ns;
    if (drain->profile) {
        drain->profile->meter.paused = !ring->collecting;
        profile_set_contents(drain->profile,
                             (ring->extras & EXTRA_LINES ? CONTENT_LINES : 0) |
                                 (ring->extras & EXTRA_OPCODES ? CONTENT_OPCODES : 0) |
                                 (ring->extras & EXTRA_MEMORY ? CONTENT_MEMORY : 0));
    }
    const int failure = drain->profile ? thread_start(&drain->thread, run, drain) : ENOMEM;
    if (!failure)
        return drain;
    drain_destroy(drain);
    errno = failure;
    return NULL;
}

/* Brings the profile up to this moment, from another thread than the drain's. */
static void catch_up(struct drain *drain)
{
    if (drain->ended_ns)
        return;
    const struct sighting sighting = sight(drain);
    const bool was_idle = drain->profile->meter.idle && sighting.head == drain->tail;
    refine_rate(drain);
    follow_job_control(drain);
    fold_backlog(drain, sighting, false);
    profile_tick(drain->profile, sighting.now, was_idle ? ACTIVITY_IDLE : ACTIVITY_QUIET);
    follow_writer(drain);
    if (!was_idle && drain->quiet_ticks > 0) {
        drain->quiet_ticks = 0;
        ring_wake_reader(drain->ring);
    }
}

void drain_set_server(struct drain *drain, drain_server *server, void *context)
{
    lock(drain);
    drain->serve = server;
    drain->server_context = context;
    unlock(drain);
}

/* Since the start or the last reset, whichever side asked for that. */
static uint64_t elapsed_ns(const struct drain *drain)
{
    const struct profile *profile = drain->profile;
    const uint64_t steps =
        profile->reset_at > drain->origin.steps ? profile->reset_at - drain->origin.steps : 0;
    const uint64_t began_ns =
        profile->resets
            ? drain->origin.ns +
                  (uint64_t)((double)steps * (double)profile->meter.rate / (double)METER_RATE_ONE)
            : drain->began_ns;
    const uint64_t now_ns = drain->ended_ns ? drain->ended_ns : clock_monotonic_ns();
    return now_ns > began_ns ? now_ns - began_ns : 0;
}

void drain_finish(struct drain *drain)
{
    lock(drain);
    drain->ending = true;
    catch_up(drain);
    drain->ended_ns = clock_monotonic_ns();
    unlock(drain);
    ring_close(drain->ring);
    pthread_join(drain->thread, NULL);
}

void drain_destroy(struct drain *drain)
{
    profile_destroy(drain->profile);
    free(drain);
}

struct snapshot *drain_snapshot(struct drain *drain, bool begin_lap)
{
    lock(drain);
    catch_up(drain);
    struct snapshot *snapshot = profile_snapshot(drain->profile, begin_lap);
    if (snapshot) {
        snapshot->command = drain->command;
        snapshot->started_at = drain->started_at;
        snapshot->elapsed_ns = elapsed_ns(drain);
        snapshot->heap_bytes = peek_heap_bytes(drain->ring, drain->ended_ns ? 0 : drain->writer);
        heap_read_remainder(snapshot);
        /* Nothing runs in a script that has ended or is not watched. */
        if (drain->ended_ns || drain->profile->meter.paused)
            for (; snapshot->stack_depth > 0; snapshot->stack_depth--)
                snapshot->functions[snapshot->stack[snapshot->stack_depth - 1]].on_stack = false;
    }
    unlock(drain);
    return snapshot;
}

void drain_reset(struct drain *drain)
{
    lock(drain);
    catch_up(drain);
    profile_reset(drain->profile);
    ring_request(drain->ring, REQUEST_STOPWATCHES);
    unlock(drain);
}

void drain_collect(struct drain *drain, bool collecting)
{
    lock(drain);
    catch_up(drain);
    drain->profile->meter.paused = !collecting;
    drain->ring->collecting = collecting;
    ring_request(drain->ring, REQUEST_ATTENTION);
    if (wants_resume(drain))
        tgkill(drain->writer, drain->ring->writer_tid, RING_RESUME_SIGNAL);
    unlock(drain);
}

bool drain_has_records(struct drain *drain)
{
    lock(drain);
    const bool has_records = drain->tail > 0 || drain->ring->head > 0;
    unlock(drain);
    return has_records;
}

bool drain_child_is_stopped(struct drain *drain)
{
    lock(drain);
    follow_job_control(drain);
    const bool stopped = drain->child_stopped;
    unlock(drain);
    return stopped;
}
