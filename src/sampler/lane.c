#include "sampler/lane.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/clock.h"
#include "sampler/procfs.h"
#include "util/thread.h"

enum {
    /* Samples that cost more than this on average, as on a very deep stack, are taken less often.
     */
    ALLOWANCE_US = 40,
    COSTS_AVERAGED = 64,
    SPIKE_PARTS = 4, /* one part in so many of a sudden cost counts at once */
    LONGEST_INTERVAL_MS = 2000,
    LANES_AT_FULL_RATE = 8,
    LATEST_MS = 100, /* a lane that wakes later was stopped, and knows nothing of that time */
    MOST_MOVES = 2,
    REPEATS_UNTIL_DOUBT = 32, /* a reading that stands for so long is worth a second look */
};

uint64_t course_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_timespec_ns(now);
}

void course_announce(struct course *course)
{
    course->changes++;
    syscall(SYS_futex, &course->changes, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

void course_sleep(struct course *course, unsigned changes, uint64_t until_ns)
{
    const struct timespec until = clock_ns_timespec(until_ns);
    syscall(SYS_futex, &course->changes, FUTEX_WAIT_BITSET_PRIVATE, changes, &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

/* A lane, with what only its own thread uses. */
struct runner {
    struct lane lane;
    struct probe *probe;
    int status_fd, turns_fd;
    int cpu; /* to which it is bound; -1 for none */
    cpu_set_t first_cpus;
    struct task_status status;
    uint64_t turns;   /* the thread's, if the last reading holds until it gets another; else 0 */
    uint64_t repeats; /* of that reading */
    bool has_seen_lua;
    uint64_t charged_ns, due_ns; /* moments */
    uint64_t delay_ns;           /* by which the last sample held the thread up */
    uint64_t used_ns;            /* its own processor time so far */
    uint64_t costs_ns;           /* of the latest samples, with the older ones fading */
    uint64_t random;
};

/* Returns whether the lane has moved. A real-time thread would never give way, so it is avoided. */
static bool follow_thread(struct runner *runner)
{
    const int cpu = runner->status.is_real_time ? -1 : runner->status.cpu;
    if (cpu == runner->cpu || cpu >= CPU_SETSIZE || runner->status.state != TASK_RUNNABLE)
        return false;
    cpu_set_t cpus = runner->first_cpus;
    if (cpu >= 0) {
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
    }
    runner->cpu = cpu;
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

static bool has_preempted(const struct runner *runner)
{
    return runner->status.state == TASK_RUNNABLE && runner->status.cpu == sched_getcpu();
}

static enum walk_result read_thread(struct runner *runner, uint64_t turns)
{
    runner->status = procfs_status(runner->status_fd);
    for (int moves = 0; moves < MOST_MOVES && follow_thread(runner); moves++) {
        turns = 0;
        runner->status = procfs_status(runner->status_fd);
    }
    const enum task_state state = runner->status.state;
    runner->turns = state != TASK_RUNNABLE || has_preempted(runner) ? turns : 0;
    if (state == TASK_GONE || state == TASK_STOPPED)
        return WALK_TORN;
    const enum walk_result result = probe_read(runner->probe, state == TASK_ASLEEP);
    if (result != WALK_WHOLE)
        runner->turns = 0;
    return result;
}

/* A thread counts once it has run Lua. Until any has, the first thread stands for the host. */
static bool counts(struct runner *runner)
{
    struct course *course = runner->lane.course;
    if (!runner->has_seen_lua && runner->probe->walk.thread_count > 0) {
        runner->has_seen_lua = true;
        course->lua_lanes++;
    }
    return runner->has_seen_lua || (runner->lane.task.tid == course->pid && !course->lua_lanes);
}

static void note_reading(struct runner *runner)
{
    struct lane *lane = &runner->lane;
    struct course *course = lane->course;
    struct probe *probe = runner->probe;
    if (!probe_identify(probe, &course->roster))
        course->samples.profile->notices |= NOTICE_NO_MEMORY;
    else
        course->has_seen_lua_code |= probe->stack[0] != FUNCTION_HOST;
    lane->main_thread = probe->main_thread;
    lane->heap_bytes = probe->heap.bytes;
}

/* A sample stands for the time since the last; that of a discarded one goes to the next. */
static void take_sample(struct runner *runner, uint64_t now)
{
    struct course *course = runner->lane.course;
    const uint64_t turns = procfs_turns(runner->turns_fd);
    runner->repeats = turns && turns == runner->turns ? runner->repeats + 1 : 0;
    runner->probe->is_in_doubt = runner->repeats == REPEATS_UNTIL_DOUBT;
    const bool must_read = runner->repeats == 0 || runner->probe->is_in_doubt;
    const enum walk_result result = must_read ? read_thread(runner, turns) : WALK_WHOLE;
    if (runner->status.state == TASK_GONE)
        return;

    pthread_mutex_lock(&course->lock);
    struct samples *samples = &course->samples;
    const uint64_t from = MAX(runner->charged_ns, course->since_ns);
    const bool is_stopped = runner->status.state == TASK_STOPPED;
    if (result == WALK_NO_MEMORY)
        samples->profile->notices |= NOTICE_NO_MEMORY;
    if (result == WALK_WHOLE && must_read)
        note_reading(runner);
    if (!counts(runner) || !course->collecting || from >= now) {
        runner->charged_ns = now;
    } else if (is_stopped || now - runner->due_ns > LATEST_MS * NS_PER_MS) {
        samples->overhead_ns += now - from;
        runner->charged_ns = now;
    } else if (result != WALK_WHOLE) {
        samples->discarded++;
        runner->charged_ns = now - MIN(now - from, LONGEST_INTERVAL_MS * NS_PER_MS);
    } else {
        const uint64_t delay_ns = MIN(runner->delay_ns, now - from);
        samples_add(samples, runner->probe->stack, runner->probe->depth, now - from - delay_ns);
        samples->overhead_ns += delay_ns;
        runner->charged_ns = now;
    }
    pthread_mutex_unlock(&course->lock);
}

/* What the sample has cost. The thread has waited for that long if it was preempted. */
static uint64_t settle_cost(struct runner *runner, uint64_t began_ns)
{
    const uint64_t used_ns = course_clock_ns(CLOCK_THREAD_CPUTIME_ID),
                   cost_ns = used_ns - runner->used_ns;
    runner->used_ns = used_ns;
    runner->delay_ns = has_preempted(runner) ? MIN(cost_ns, clock_monotonic_ns() - began_ns) : 0;
    return cost_ns;
}

/* Jittered, so that no loop in the program keeps step with the samples. */
static void plan_next_sample(struct runner *runner, uint64_t cost_ns)
{
    const struct course *course = runner->lane.course;
    const uint64_t allowance = ALLOWANCE_US * NS_PER_US;
    runner->costs_ns += cost_ns - runner->costs_ns / COSTS_AVERAGED;
    const uint64_t usual_cost_ns = MAX(runner->costs_ns / COSTS_AVERAGED, cost_ns / SPIKE_PARTS);
    uint64_t mean = course->interval_ns * MAX(usual_cost_ns, allowance) / allowance;
    mean = mean * MAX(course->lua_lanes, LANES_AT_FULL_RATE) / LANES_AT_FULL_RATE;
    mean = MIN(mean, LONGEST_INTERVAL_MS * NS_PER_MS);
    runner->random = hash_word(runner->random, 0);
    const uint64_t interval = mean / 2 + runner->random % mean, now = clock_monotonic_ns();
    runner->due_ns = MAX(runner->due_ns + interval, now + interval / 2);
}

static void run_samples(struct runner *runner)
{
    struct course *course = runner->lane.course;
    for (;;) {
        const unsigned changes = course->changes;
        const uint64_t now = clock_monotonic_ns();
        if (course->ending || runner->lane.ending || runner->status.state == TASK_GONE)
            return;
        if (!course->collecting) {
            course_sleep(course, changes, now + NS_PER_SECOND);
            runner->due_ns = clock_monotonic_ns();
        } else if (now < runner->due_ns) {
            course_sleep(course, changes, runner->due_ns);
        } else {
            take_sample(runner, now);
            plan_next_sample(runner, settle_cost(runner, now));
        }
    }
}

static void *run(void *context)
{
    struct runner *runner = context;
    thread_ask_for_prompt_wakeups();
    sched_getaffinity(0, sizeof runner->first_cpus, &runner->first_cpus);
    run_samples(runner);
    runner->lane.course->lua_lanes -= runner->has_seen_lua;
    return NULL;
}

static void destroy_runner(struct runner *runner)
{
    if (runner->status_fd >= 0)
        close(runner->status_fd);
    if (runner->turns_fd >= 0)
        close(runner->turns_fd);
    probe_destroy(runner->probe);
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
        .probe = probe_create(task),
        .turns_fd = procfs_open(task->tid, "schedstat"),
        .cpu = -1,
        .charged_ns = now,
        .due_ns = now,
        .random = hash_word(now, (uint64_t)task->tid),
    };
    runner->status_fd = procfs_open(task->tid, "stat");
    const int failure = runner->status_fd < 0 ? errno
                        : !runner->probe      ? ENOMEM
                                              : thread_start(&runner->lane.thread, run, runner);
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
