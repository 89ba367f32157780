/*
 * The sampler's own thread is a scout. It follows the process's threads as they come and go, and
 * starts a lane for the first one and for each whose C stack shows traces of Lua.
 *
 * A command that luatop started may leave the Lua to its descendants. Those are sampled one at a
 * time.
 */
#include "sample/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "os/procfs.h"
#include "os/thread.h"
#include "sample/find_states.h"
#include "sample/process_tree.h"
#include "sample/thread_sampler.h"

enum {
    /* A process that has just been started changes quickly. */
    FIRST_REST_US = 1000,
    USUAL_REST_MS = 50,
    SEEKING_REST_MS = 4, /* while no Lua runs in a command, a short process may start at any time */
    LONGEST_REST_MS = 1000,
    /* However many threads and processes there are, scouting takes one part in so many. */
    REST_PARTS = 200,
    SEEKING_REST_PARTS = 20,
};

struct sampler {
    struct course course;
    const char *command;
    pid_t root; /* the command; 0 for a process that was already running */
    pthread_t scout;
    struct tasks tasks; /* the scout's own, as is the mirror */
    struct mirror mirror;

    /* Under the course's lock; only the scout changes the lanes. */
    struct lane **lanes;
    size_t lane_count, lane_capacity;
    time_t started_at;
    uint64_t began_ns, ended_ns;
    uint64_t last_heap_bytes;
};

static void lock(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->course.lock);
}

static void unlock(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->course.lock);
}

static void note_no_memory(struct sampler *sampler)
{
    lock(sampler);
    sampler->course.samples.profile->notices |= NOTICE_NO_MEMORY;
    unlock(sampler);
}

/* Of the state that each lane saw last. Once all lanes are gone, their last sum stands. */
static uint64_t heap_bytes(struct sampler *sampler)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < sampler->lane_count; i++) {
        size_t first = 0;
        while (sampler->lanes[first]->main_thread != sampler->lanes[i]->main_thread)
            first++;
        sum += first == i ? sampler->lanes[i]->heap_bytes : 0;
    }
    return sum ? sum : sampler->last_heap_bytes;
}

static void end_lane(struct sampler *sampler, size_t index)
{
    lock(sampler);
    struct lane *lane = sampler->lanes[index];
    sampler->last_heap_bytes = heap_bytes(sampler);
    sampler->lanes[index] = sampler->lanes[--sampler->lane_count];
    unlock(sampler);
    lane_finish(lane);
}

/* A stack moves when the process executes another program. */
static void end_stale_lanes(struct sampler *sampler)
{
    for (size_t i = sampler->lane_count; i-- > 0;) {
        const struct task *known = &sampler->lanes[i]->task;
        const struct task *task = tasks_find(&sampler->tasks, known->tid);
        if (!task || task->anchor != known->anchor || task->stack.low > known->stack.low)
            end_lane(sampler, i);
    }
}

static bool needs_lane(struct sampler *sampler, const struct task *task)
{
    for (size_t i = 0; i < sampler->lane_count; i++)
        if (sampler->lanes[i]->task.tid == task->tid)
            return false;
    if (task->tid == sampler->course.pid)
        return task->stack.high != 0;
    sampler->mirror.tid = task->tid;
    return finder_sees_lua(&sampler->mirror, task->stack);
}

/* False if luatop lacks the resources; a thread that has just ended is no failure. */
static bool add_lane(struct sampler *sampler, const struct task *task)
{
    lock(sampler);
    const bool has_room =
        array_reserve(sampler->lanes, sampler->lane_capacity, sampler->lane_count + 1);
    struct lane *lane = has_room ? lane_start(&sampler->course, task) : NULL;
    const bool is_gone = has_room && !lane && (errno == ENOENT || errno == ESRCH);
    if (lane)
        sampler->lanes[sampler->lane_count++] = lane;
    unlock(sampler);
    return lane || is_gone;
}

static void end_all_lanes(struct sampler *sampler)
{
    while (sampler->lane_count > 0)
        end_lane(sampler, 0);
}

static bool is_seeking(const struct sampler *sampler)
{
    return sampler->root && sampler->course.collecting && sampler->course.lua_lanes == 0;
}

static void choose_process(struct sampler *sampler)
{
    const pid_t pid = family_find_lua(&sampler->mirror, sampler->root);
    if (pid == sampler->course.pid)
        return;
    end_all_lanes(sampler);
    lock(sampler);
    sampler->course.pid = pid;
    roster_begin_process(&sampler->course.roster, pid);
    unlock(sampler);
}

static void survey(struct sampler *sampler)
{
    if (is_seeking(sampler))
        choose_process(sampler);
    bool complete = tasks_update(&sampler->tasks, sampler->course.pid);
    end_stale_lanes(sampler);
    for (size_t i = 0; complete && i < sampler->tasks.count && !sampler->course.ending; i++)
        if (needs_lane(sampler, &sampler->tasks.items[i]))
            complete = add_lane(sampler, &sampler->tasks.items[i]);
    if (!complete)
        note_no_memory(sampler);
}

static void *scout(void *context)
{
    struct sampler *sampler = context;
    for (uint64_t rest = FIRST_REST_US * NS_PER_US;; rest = MIN(rest * 2, NS_PER_SECOND)) {
        const uint64_t start = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
        if (sampler->course.collecting)
            survey(sampler);
        const uint64_t cost = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        const uint64_t fair_rest =
            MIN(cost * (is_seeking(sampler) ? SEEKING_REST_PARTS : REST_PARTS),
                LONGEST_REST_MS * NS_PER_MS);
        const unsigned changes = sampler->course.changes;
        if (sampler->course.ending)
            break;
        const uint64_t usual = (is_seeking(sampler) ? SEEKING_REST_MS : USUAL_REST_MS) * NS_PER_MS;
        course_sleep(&sampler->course, changes,
                     clock_monotonic_ns() + (rest < usual ? rest : MAX(usual, fair_rest)));
    }
    end_all_lanes(sampler);
    return NULL;
}

/* Each lane has four. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct sampler *sampler_start(const struct sampler_settings *settings)
{
    allow_more_descriptors();
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    struct course *course = &sampler->course;
    *course = (struct course){
        .pid = settings->pid,
        .interval_ns = NS_PER_SECOND / settings->rate_hz,
        .collecting = settings->collecting,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    sampler->command = settings->command;
    sampler->root = settings->is_attached ? 0 : settings->pid;
    sampler->started_at = time(NULL);
    sampler->began_ns = clock_monotonic_ns();
    const bool ready = samples_init(&course->samples) &&
                       roster_init(&course->roster, course->samples.profile, settings->is_attached);
    if (ready)
        roster_begin_process(&course->roster, course->pid);
    const int failure = ready ? thread_start(&sampler->scout, scout, sampler) : ENOMEM;
    if (!failure)
        return sampler;
    sampler_destroy(sampler);
    errno = failure;
    return NULL;
}

void sampler_finish(struct sampler *sampler)
{
    sampler_collect(sampler, false);
    lock(sampler);
    sampler->ended_ns = clock_monotonic_ns();
    unlock(sampler);
    sampler->course.ending = true;
    course_announce(&sampler->course);
    pthread_join(sampler->scout, NULL);
}

void sampler_destroy(struct sampler *sampler)
{
    roster_free(&sampler->course.roster);
    samples_free(&sampler->course.samples);
    tasks_free(&sampler->tasks);
    free(sampler->lanes);
    free(sampler);
}

static uint64_t clock_of(const struct sampler *sampler)
{
    return sampler->ended_ns ? sampler->ended_ns : clock_monotonic_ns();
}

struct snapshot *sampler_snapshot(struct sampler *sampler)
{
    lock(sampler);
    struct snapshot *snapshot = samples_snapshot(&sampler->course.samples);
    if (snapshot) {
        snapshot->command = sampler->command;
        snapshot->started_at = sampler->started_at;
        snapshot->elapsed_ns = clock_of(sampler) - sampler->began_ns;
        snapshot->heap_bytes = heap_bytes(sampler);
    }
    unlock(sampler);
    return snapshot;
}

void sampler_reset(struct sampler *sampler)
{
    lock(sampler);
    samples_reset(&sampler->course.samples);
    sampler->course.since_ns = sampler->began_ns = clock_of(sampler);
    sampler->started_at = time(NULL);
    unlock(sampler);
}

void sampler_collect(struct sampler *sampler, bool collecting)
{
    lock(sampler);
    if (collecting != sampler->course.collecting) {
        sampler->course.collecting = collecting;
        sampler->course.since_ns = clock_monotonic_ns();
        samples_clear_stack(&sampler->course.samples);
    }
    unlock(sampler);
    course_announce(&sampler->course);
}

struct sampler_witness sampler_witness(struct sampler *sampler)
{
    lock(sampler);
    const struct sampler_witness witness = { sampler->course.has_seen_lua_code,
                                             sampler->course.samples.taken };
    unlock(sampler);
    return witness;
}
