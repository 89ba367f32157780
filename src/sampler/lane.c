#include "sampler/lane.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "ring/clock.h"
#include "sampler/approach.h"
#include "sampler/pace.h"
#include "util/thread.h"

enum {
    LATEST_MS = 100, /* a lane that wakes later was stopped, and knows nothing of that time */
    SPARE_PARTS = 8, /* one part in so many of the work on another processor counts as a cost */
};

/* A lane, with what only its own thread uses. */
struct runner {
    struct lane lane;
    struct approach approach;
    struct pace pace;
    bool has_seen_lua;
    uint64_t charged_ns; /* the moment up to which time is accounted for */
    uint64_t delay_ns;   /* by which the last sample held the thread up */
    uint64_t used_ns;    /* its own processor time so far */
};

/* A thread counts once it has run Lua. Until any has, the first thread stands for the host. */
static bool counts(struct runner *runner)
{
    struct course *course = runner->lane.course;
    if (!runner->has_seen_lua && runner->approach.probe->walk.thread_count > 0) {
        runner->has_seen_lua = true;
        course->lua_lanes++;
    }
    return runner->has_seen_lua || (runner->lane.task.tid == course->pid && !course->lua_lanes);
}

static void note_reading(struct lane *lane, const struct probe *probe)
{
    lane->course->has_seen_lua_code |= probe->stack[0] != FUNCTION_HOST;
    lane->main_thread = probe->main_thread;
    lane->heap_bytes = probe->heap.bytes;
}

/* A sample stands for the time since the last; that of a discarded one goes to the next. */
static void account(struct runner *runner, uint64_t now)
{
    struct course *course = runner->lane.course;
    struct samples *samples = &course->samples;
    const struct approach *approach = &runner->approach;
    const uint64_t from = MAX(runner->charged_ns, course->since_ns);
    runner->charged_ns = now;
    if (approach->result == WALK_NO_MEMORY)
        samples->profile->notices |= NOTICE_NO_MEMORY;
    if (approach->result == WALK_WHOLE)
        note_reading(&runner->lane, approach->probe);
    if (!counts(runner) || !course->collecting || from >= now)
        return;
    if (approach->status.state == TASK_STOPPED ||
        now - runner->pace.due_ns > LATEST_MS * NS_PER_MS) {
        samples->overhead_ns += now - from;
    } else if (approach->result != WALK_WHOLE) {
        samples->discarded++;
        runner->charged_ns -= MIN(now - from, PACE_LONGEST_INTERVAL_MS * NS_PER_MS);
    } else {
        const uint64_t delay_ns = MIN(runner->delay_ns, now - from);
        samples_add(samples, approach->probe->stack, approach->probe->depth, now - from - delay_ns);
        samples->overhead_ns += delay_ns;
    }
}

static void plan_next_sample(struct runner *runner, uint64_t began_ns)
{
    const struct approach *approach = &runner->approach;
    const uint64_t now = clock_monotonic_ns(), used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t own_ns = used_ns - runner->used_ns, held_ns = approach->held_ns;
    runner->used_ns = used_ns;
    runner->delay_ns = !approach->has_preempted ? 0
                       : held_ns                ? held_ns
                                                : MIN(own_ns, now - began_ns);
    const struct pace_sample sample = {
        .cost_ns = held_ns ? MAX(held_ns, own_ns / SPARE_PARTS) : own_ns,
        .found_asleep = approach->status.state != TASK_RUNNABLE,
        .lanes = runner->lane.course->lua_lanes,
        .ended_ns = now,
    };
    pace_plan(&runner->pace, sample);
}

/* False once the thread is gone. */
static bool take_sample(struct runner *runner, uint64_t now)
{
    struct course *course = runner->lane.course;
    approach_read(&runner->approach, runner->pace.is_idle);
    if (runner->approach.status.state == TASK_GONE)
        return false;
    pthread_mutex_lock(&course->lock);
    account(runner, now);
    pthread_mutex_unlock(&course->lock);
    plan_next_sample(runner, now);
    return true;
}

static void run_samples(struct runner *runner)
{
    struct course *course = runner->lane.course;
    for (;;) {
        const unsigned changes = course->changes;
        const uint64_t now = clock_monotonic_ns();
        if (course->ending || runner->lane.ending)
            return;
        if (!course->collecting) {
            course_sleep(course, changes, now + NS_PER_SECOND);
            runner->pace.due_ns = clock_monotonic_ns();
        } else if (now < runner->pace.due_ns) {
            course_sleep(course, changes, runner->pace.due_ns);
        } else if (!take_sample(runner, now)) {
            return;
        }
    }
}

static void *run(void *context)
{
    struct runner *runner = context;
    thread_ask_for_prompt_wakeups();
    run_samples(runner);
    if (runner->has_seen_lua && --runner->lane.course->lua_lanes == 0)
        course_announce(runner->lane.course);
    return NULL;
}

static void destroy_runner(struct runner *runner)
{
    approach_close(&runner->approach);
    free(runner);
}

struct lane *lane_start(struct course *course, const struct task *task)
{
    struct runner *runner = malloc(sizeof *runner);
    if (!runner)
        return NULL;
    const uint64_t now = clock_monotonic_ns();
    *runner = (struct runner){
        .lane = { .course = course, .task = *task },
        .pace = { .interval_ns = course->interval_ns,
                  .due_ns = now,
                  .random = hash_word(now, (uint64_t)task->tid) },
        .charged_ns = now,
    };
    int failure = approach_open(&runner->approach, course, task);
    if (!failure)
        failure = thread_start(&runner->lane.thread, run, runner);
    if (!failure)
        return &runner->lane;
    destroy_runner(runner);
    errno = failure;
    return NULL;
}

void lane_finish(struct lane *lane)
{
    lane->ending = true;
    if (!lane->course->ending)
        course_announce(lane->course);
    pthread_join(lane->thread, NULL);
    destroy_runner((struct runner *)lane);
}
