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
    LATEST_MS =
        100, /* a thread sampler that wakes later was stopped, and knows nothing of that time */
    GLANCE_US = 80, /* by which one is over, from when it was due */
};

/* A thread sampler, with what only its own threads use. */
struct runner {
    struct thread_sampler thread;
    struct timer timer;
    struct schedule schedule;
    struct resolver_thread *resolver; /* started when first needed */
    bool has_stalled;                 /* since the last sample, for longer than LATEST_MS */
    uint64_t used_ns;                 /* the thread sampler's own processor time so far */

    /* The rest belongs to the resolver while that is busy. */
    struct preempt preempt;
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
    struct sampling *sampling = runner->thread.sampling;
    if (!runner->has_seen_lua && runner->preempt.reader->walk.thread_count > 0) {
        runner->has_seen_lua = true;
        sampling->lua_threads++;
    }
    return runner->has_seen_lua ||
           (runner->thread.task.tid == sampling->pid && !sampling->lua_threads);
}

static void note_reading(struct thread_sampler *thread, const struct stack_reader *reader)
{
    for (size_t i = 0; i < reader->walk.depth && !thread->sampling->has_seen_lua_code; i++)
        thread->sampling->has_seen_lua_code = !reader->walk.frames[i].c_function;
    thread->main_thread = reader->main_thread;
    thread->heap_bytes = reader->heap.bytes;
}

/*
 * A sample stands for the time since the last, less what that one took. The time of a discarded
 * sample goes to the next.
 */
static void charge(struct runner *runner)
{
    struct sampling *sampling = runner->thread.sampling;
    struct samples *samples = &sampling->samples;
    const struct preempt *preempt = &runner->preempt;
    const uint64_t now = runner->taken_ns, from = MAX(runner->charged_ns, sampling->since_ns);
    runner->charged_ns = now;
    if (preempt->result == WALK_NO_MEMORY)
        samples->profile->notices |= NOTICE_NO_MEMORY;
    if (preempt->result == WALK_WHOLE)
        note_reading(&runner->thread, preempt->reader);
    if (!counts(runner) || !sampling->collecting || from >= now)
        return;
    if (preempt->status.state == TASK_STOPPED || runner->is_late) {
        samples->overhead_ns += now - from;
    } else if (preempt->result != WALK_WHOLE) {
        samples->discarded++;
        runner->charged_ns -= MIN(now - from, SCHEDULE_LONGEST_INTERVAL_MS * NS_PER_MS);
    } else {
        const uint64_t delay_ns = MIN(runner->delay_ns, now - from);
        samples_add(samples, preempt->reader->stack, preempt->reader->depth, now - from - delay_ns);
        samples->overhead_ns += delay_ns;
    }
}

static void totals(struct runner *runner)
{
    if (runner->preempt.status.state == TASK_GONE)
        return;
    pthread_mutex_lock(&runner->thread.sampling->lock);
    charge(runner);
    pthread_mutex_unlock(&runner->thread.sampling->lock);
}

static void complete_glance(void *context)
{
    struct runner *runner = context;
    preempt_complete(&runner->preempt);
    totals(runner);
}

static bool has_resolver(struct runner *runner)
{
    if (!runner->resolver)
        runner->resolver =
            resolver_thread_start(complete_glance, runner, &runner->preempt.first_cpus);
    return runner->resolver;
}

/*
 * Returns what the thread sampler has cost since the last call. That weighs less if the thread has
 * not waited. The new plan would hide a stop since `since_ns`, so that is noted first.
 */
static uint64_t plan_next_sample(struct runner *runner, uint64_t since_ns, bool has_preempted)
{
    const uint64_t used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t cost_ns = used_ns - runner->used_ns, now = clock_monotonic_ns();
    runner->used_ns = used_ns;
    runner->has_stalled |= now > since_ns + cost_ns + LATEST_MS * NS_PER_MS;
    schedule_advance(&runner->schedule, now, has_preempted ? cost_ns : cost_ns / 2,
                     runner->thread.sampling->threads);
    return cost_ns;
}

/* False once the thread is gone. */
static bool take_sample(struct runner *runner)
{
    struct preempt *preempt = &runner->preempt;
    runner->taken_ns = clock_monotonic_ns();
    runner->is_late =
        runner->has_stalled || runner->taken_ns > runner->schedule.due_ns + LATEST_MS * NS_PER_MS;
    runner->has_stalled = false;
    const bool is_glance = preempt_may_glance(preempt) && has_resolver(runner);
    if (is_glance)
        preempt_glance(preempt);
    else
        preempt_read(preempt);
    const uint64_t took_ns = clock_monotonic_ns() - runner->taken_ns;
    const uint64_t cost_ns = plan_next_sample(runner, runner->taken_ns, preempt->has_preempted);
    runner->delay_ns = runner->next_delay_ns;
    runner->next_delay_ns = preempt->has_preempted ? MIN(cost_ns, took_ns) : 0;
    if (is_glance)
        resolver_thread_hand_over(runner->resolver,
                                  runner->schedule.due_ns + GLANCE_US * NS_PER_US);
    else
        totals(runner);
    return is_glance || preempt->status.state != TASK_GONE;
}

static void run_samples(struct runner *runner)
{
    struct sampling *sampling = runner->thread.sampling;
    struct schedule *schedule = &runner->schedule;
    while (timer_wait(&runner->timer, schedule->due_ns, schedule->following_ns)) {
        const unsigned changes = sampling->changes;
        if (!sampling->collecting) {
            if (!runner->timer.is_cancelled)
                sampling_sleep(sampling, changes, NS_PER_SECOND);
            schedule_begin(schedule, clock_monotonic_ns());
        } else if (runner->resolver && resolver_thread_is_busy(runner->resolver)) {
            plan_next_sample(runner, schedule->due_ns, true);
        } else if (!take_sample(runner)) {
            return;
        }
    }
}

static void *run(void *context)
{
    struct runner *runner = context;
    thread_ask_for_prompt_wakeups();
    stack_reader_warm_up(runner->preempt.reader);
    runner->used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    runner->thread.sampling->threads++;
    run_samples(runner);
    runner->thread.sampling->threads--;
    resolver_thread_finish(runner->resolver);
    if (runner->has_seen_lua && --runner->thread.sampling->lua_threads == 0)
        sampling_announce(runner->thread.sampling);
    return NULL;
}

static void destroy_runner(struct runner *runner)
{
    timer_close(&runner->timer);
    preempt_close(&runner->preempt);
    free(runner);
}

struct thread_sampler *thread_sampler_start(struct sampling *sampling, const struct task *task)
{
    struct runner *runner = malloc(sizeof *runner);
    if (!runner)
        return NULL;
    const uint64_t now = clock_monotonic_ns();
    *runner = (struct runner){
        .thread = { .sampling = sampling, .task = *task },
        .schedule = { .interval_ns = sampling->interval_ns,
                      .random = hash_word(now, (uint64_t)task->tid) },
        .charged_ns = now,
    };
    schedule_begin(&runner->schedule, now);
    int failure = preempt_open(&runner->preempt, sampling, task);
    if (!timer_open(&runner->timer))
        failure = errno;
    if (!failure)
        failure = thread_start(&runner->thread.thread, run, runner);
    if (!failure)
        return &runner->thread;
    destroy_runner(runner);
    errno = failure;
    return NULL;
}

void thread_sampler_finish(struct thread_sampler *thread)
{
    struct runner *runner = (struct runner *)thread;
    timer_cancel(&runner->timer);
    sampling_announce(thread->sampling);
    pthread_join(thread->thread, NULL);
    destroy_runner(runner);
}
