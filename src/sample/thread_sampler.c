#include "sample/thread_sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "os/thread.h"
#include "os/timer.h"
#include "sample/preempt.h"
#include "sample/resolver_thread.h"
#include "sample/schedule.h"

enum {
    LATEST_MS = 100, /* a lane that wakes later was stopped, and knows nothing of that time */
    GLANCE_US = 80,  /* by which one is over, from when it was due */
};

/* A lane, with what only its own threads use. */
struct runner {
    struct lane lane;
    struct alarm alarm;
    struct pace pace;
    struct clerk *clerk; /* started when first needed */
    bool has_stalled;    /* since the last sample, for longer than LATEST_MS */
    uint64_t used_ns;    /* the lane's own processor time so far */

    /* The rest belongs to the clerk while that is busy. */
    struct approach approach;
    bool has_seen_lua;
    uint64_t charged_ns; /* the moment up to which time is accounted for */
    /* Of the latest sample. */
    uint64_t taken_ns;
    uint64_t delay_ns, next_delay_ns; /* by which the one before it, and it, held the thread up */
    bool is_late;
};

/* A thread counts once it has run Lua. While none does, the first thread stands for the host. */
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
    for (size_t i = 0; i < probe->walk.depth && !lane->course->has_seen_lua_code; i++)
        lane->course->has_seen_lua_code = !probe->walk.frames[i].c_function;
    lane->main_thread = probe->main_thread;
    lane->heap_bytes = probe->heap.bytes;
}

/*
 * A sample stands for the time since the last, less what that one took. The time of a discarded
 * sample goes to the next.
 */
static void charge(struct runner *runner)
{
    struct course *course = runner->lane.course;
    struct samples *samples = &course->samples;
    const struct approach *approach = &runner->approach;
    const uint64_t now = runner->taken_ns, from = MAX(runner->charged_ns, course->since_ns);
    runner->charged_ns = now;
    if (approach->result == WALK_NO_MEMORY)
        samples->profile->notices |= NOTICE_NO_MEMORY;
    if (approach->result == WALK_WHOLE)
        note_reading(&runner->lane, approach->probe);
    if (!counts(runner) || !course->collecting || from >= now)
        return;
    if (approach->status.state == TASK_STOPPED || runner->is_late) {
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

static void account(struct runner *runner)
{
    if (runner->approach.status.state == TASK_GONE)
        return;
    pthread_mutex_lock(&runner->lane.course->lock);
    charge(runner);
    pthread_mutex_unlock(&runner->lane.course->lock);
}

static void complete_glance(void *context)
{
    struct runner *runner = context;
    approach_complete(&runner->approach);
    account(runner);
}

static bool has_clerk(struct runner *runner)
{
    if (!runner->clerk)
        runner->clerk = clerk_start(complete_glance, runner, &runner->approach.first_cpus);
    return runner->clerk;
}

/*
 * Returns what the lane has cost since the last call. That weighs less if the thread has not
 * waited. The new plan would hide a stop since `since_ns`, so that is noted first.
 */
static uint64_t plan_next_sample(struct runner *runner, uint64_t since_ns, bool has_preempted)
{
    const uint64_t used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t cost_ns = used_ns - runner->used_ns, now = clock_monotonic_ns();
    runner->used_ns = used_ns;
    runner->has_stalled |= now > since_ns + cost_ns + LATEST_MS * NS_PER_MS;
    pace_advance(&runner->pace, now, has_preempted ? cost_ns : cost_ns / 2,
                 runner->lane.course->lanes);
    return cost_ns;
}

/* False once the thread is gone. */
static bool take_sample(struct runner *runner)
{
    struct approach *approach = &runner->approach;
    runner->taken_ns = clock_monotonic_ns();
    runner->is_late =
        runner->has_stalled || runner->taken_ns > runner->pace.due_ns + LATEST_MS * NS_PER_MS;
    runner->has_stalled = false;
    const bool is_glance = approach_may_glance(approach) && has_clerk(runner);
    if (is_glance)
        approach_glance(approach);
    else
        approach_read(approach);
    const uint64_t took_ns = clock_monotonic_ns() - runner->taken_ns;
    const uint64_t cost_ns = plan_next_sample(runner, runner->taken_ns, approach->has_preempted);
    runner->delay_ns = runner->next_delay_ns;
    runner->next_delay_ns = approach->has_preempted ? MIN(cost_ns, took_ns) : 0;
    if (is_glance)
        clerk_hand_over(runner->clerk, runner->pace.due_ns + GLANCE_US * NS_PER_US);
    else
        account(runner);
    return is_glance || approach->status.state != TASK_GONE;
}

static void run_samples(struct runner *runner)
{
    struct course *course = runner->lane.course;
    struct pace *pace = &runner->pace;
    while (alarm_wait(&runner->alarm, pace->due_ns, pace->following_ns)) {
        const unsigned changes = course->changes;
        if (!course->collecting) {
            if (!runner->alarm.is_cancelled)
                course_sleep(course, changes, clock_monotonic_ns() + NS_PER_SECOND);
            pace_begin(pace, clock_monotonic_ns());
        } else if (runner->clerk && clerk_is_busy(runner->clerk)) {
            plan_next_sample(runner, pace->due_ns, true);
        } else if (!take_sample(runner)) {
            return;
        }
    }
}

static void *run(void *context)
{
    struct runner *runner = context;
    thread_ask_for_prompt_wakeups();
    probe_warm_up(runner->approach.probe);
    runner->used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    runner->lane.course->lanes++;
    run_samples(runner);
    runner->lane.course->lanes--;
    clerk_finish(runner->clerk);
    if (runner->has_seen_lua && --runner->lane.course->lua_lanes == 0)
        course_announce(runner->lane.course);
    return NULL;
}

static void destroy_runner(struct runner *runner)
{
    alarm_close(&runner->alarm);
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
                  .random = hash_word(now, (uint64_t)task->tid) },
        .charged_ns = now,
    };
    pace_begin(&runner->pace, now);
    int failure = approach_open(&runner->approach, course, task);
    if (!alarm_open(&runner->alarm))
        failure = errno;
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
    struct runner *runner = (struct runner *)lane;
    alarm_cancel(&runner->alarm);
    course_announce(lane->course);
    pthread_join(lane->thread, NULL);
    destroy_runner(runner);
}
