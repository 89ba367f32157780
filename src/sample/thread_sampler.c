#include "sample/thread_sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "os/thread.h"
#include "sample/reading.h"
#include "sample/resolver_thread.h"
#include "sample/schedule.h"

enum {
    STOPPED_IF_LATE_MS = 100,
    FIRST_HALF_US = 80, /* from when a split reading is due until the resolver wakes */
};

/* The part of a thread sampler that only its own thread and its resolver use. */
struct thread_sampler_state {
    struct thread_sampler shared; /* first, so that a pointer to it can be cast to this struct */
    struct sampling *sampling;
    pthread_t pthread;
    atomic_bool is_ending;
    struct schedule schedule;
    struct resolver_thread *resolver; /* started when first needed */
    /* to leave out of the next sample: spent sampling, or with luatop stopped */
    uint64_t unseen_ns;
    uint64_t used_ns; /* the thread sampler's own processor time so far */

    /* The rest belongs to the resolver while that is busy. */
    struct reading reading;
    bool has_seen_lua;
    uint64_t charged_ns;            /* the moment up to which time is accounted for */
    uint64_t taken_ns, excluded_ns; /* the latest sample's moment, and the unseen time before it */
};

/*
 * Whether this thread's samples go into the profile. They do once it has run Lua. While no thread
 * has, the main thread's samples are kept, as time in the host.
 */
static bool is_profiled(struct thread_sampler_state *self)
{
    struct sampling *sampling = self->sampling;
    if (!self->has_seen_lua && self->reading.stack->walk.thread_count > 0) {
        self->has_seen_lua = true;
        sampling->lua_threads++;
    }
    return self->has_seen_lua || (self->shared.task.tid == sampling->pid && !sampling->lua_threads);
}

static void note_reading(struct thread_sampler_state *self, const struct stack_reader *reader)
{
    for (size_t i = 0; i < reader->walk.depth && !self->sampling->has_seen_script; i++) {
        if (!reader->walk.frames[i].c_function) {
            self->sampling->has_seen_lua_code = true;
            self->sampling->has_seen_script = !reader->is_in_start_up;
        }
    }
    if (reader->hints.has_met_other_lua)
        self->sampling->profile.notices |= NOTICE_UNSUPPORTED_LUA;
    self->shared.main_thread = reader->main_thread;
    self->shared.heap_bytes = reader->heap.bytes;
}

/*
 * A sample is charged the time since the previous one, less the time spent sampling or stopped. The
 * time of a discarded sample goes to the next.
 */
static void charge(struct thread_sampler_state *self)
{
    struct sampling *sampling = self->sampling;
    struct profile *profile = &sampling->profile;
    const struct reading *reading = &self->reading;
    const uint64_t now = self->taken_ns, from = MAX(self->charged_ns, sampling->since_ns);
    self->charged_ns = now;
    if (reading->result == WALK_NO_MEMORY)
        profile->notices |= NOTICE_NO_MEMORY;
    if (reading->result == WALK_WHOLE)
        note_reading(self, reading->stack);
    if (!is_profiled(self) || !sampling->collecting || from >= now)
        return;
    if (reading->preempt.status.state == TASK_STOPPED) {
        profile->run.overhead_ns += now - from;
        return;
    }
    const uint64_t excluded_ns = MIN(self->excluded_ns, now - from);
    const uint64_t ran_ns = now - from - excluded_ns;
    profile->run.overhead_ns += excluded_ns;
    if (reading->result == WALK_WHOLE) {
        profile_add_sample(profile, reading->stack->stack, reading->stack->depth,
                           (struct duration){ ran_ns, 0 }, 1);
    } else {
        profile->run.samples_discarded++;
        self->charged_ns -= MIN(ran_ns, SCHEDULE_LONGEST_INTERVAL_MS * NS_PER_MS);
    }
}

static void record_sample(struct thread_sampler_state *self)
{
    if (self->reading.preempt.status.state == TASK_GONE)
        return;
    pthread_mutex_lock(&self->sampling->lock);
    charge(self);
    pthread_mutex_unlock(&self->sampling->lock);
}

static void finish_split(void *context)
{
    struct thread_sampler_state *self = context;
    reading_finish_split(&self->reading);
    record_sample(self);
}

static bool has_resolver(struct thread_sampler_state *self)
{
    if (!self->resolver)
        self->resolver =
            resolver_thread_start(finish_split, self, &self->reading.preempt.allowed_cpus);
    return self->resolver;
}

/* A sampler that is very late was itself stopped, so no sample may be charged that time. */
static void note_lateness(struct thread_sampler_state *self, uint64_t expected_ns, uint64_t now_ns)
{
    if (now_ns > expected_ns + STOPPED_IF_LATE_MS * NS_PER_MS)
        self->unseen_ns += now_ns - expected_ns;
}

/*
 * Schedules the next sample, and returns the processor time that this thread has used since the
 * last call. For the schedule, that cost is halved if the sampled thread did not have to wait.
 * `since_ns` is when this thread began its present work.
 */
static uint64_t plan_next_sample(struct thread_sampler_state *self, uint64_t since_ns,
                                 bool has_preempted)
{
    const uint64_t used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t cost_ns = used_ns - self->used_ns, now = clock_monotonic_ns();
    self->used_ns = used_ns;
    note_lateness(self, since_ns + cost_ns, now);
    schedule_advance(&self->schedule, now, has_preempted ? cost_ns : cost_ns / 2,
                     self->sampling->threads);
    return cost_ns;
}

/* False once the thread is gone. */
static bool take_sample(struct thread_sampler_state *self)
{
    struct reading *reading = &self->reading;
    self->taken_ns = clock_monotonic_ns();
    note_lateness(self, self->schedule.due_ns, self->taken_ns);
    self->excluded_ns = self->unseen_ns;
    self->unseen_ns = 0;
    const bool is_split = reading_may_split(reading) && has_resolver(self);
    if (is_split)
        reading_begin_split(reading);
    else
        reading_take_whole(reading);
    const uint64_t took_ns = clock_monotonic_ns() - self->taken_ns;
    const uint64_t cost_ns = plan_next_sample(self, self->taken_ns, reading->preempt.has_preempted);
    self->unseen_ns += reading->preempt.has_preempted ? MIN(cost_ns, took_ns) : 0;
    if (is_split)
        resolver_thread_hand_over(self->resolver,
                                  self->schedule.due_ns + FIRST_HALF_US * NS_PER_US);
    else
        record_sample(self);
    return is_split || reading->preempt.status.state != TASK_GONE;
}

static void run_samples(struct thread_sampler_state *self)
{
    struct sampling *sampling = self->sampling;
    struct schedule *schedule = &self->schedule;
    for (unsigned changes = sampling->changes; !self->is_ending; changes = sampling->changes) {
        const uint64_t now = clock_monotonic_ns();
        if (!sampling->collecting) {
            futex_wait(&sampling->changes, changes, NS_PER_SECOND);
            schedule->due_ns = clock_monotonic_ns();
        } else if (now < schedule->due_ns) {
            futex_wait(&sampling->changes, changes, schedule->due_ns - now);
        } else if (self->resolver && resolver_thread_is_busy(self->resolver)) {
            plan_next_sample(self, schedule->due_ns, true);
        } else if (!take_sample(self)) {
            return;
        }
    }
}

static void *run(void *context)
{
    struct thread_sampler_state *self = context;
    thread_ask_for_prompt_wakeups();
    self->used_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    self->sampling->threads++;
    run_samples(self);
    self->sampling->threads--;
    resolver_thread_finish(self->resolver);
    if (self->has_seen_lua && --self->sampling->lua_threads == 0)
        sampling_announce(self->sampling);
    return NULL;
}

struct thread_sampler *thread_sampler_start(struct sampling *sampling, const struct task *task)
{
    struct thread_sampler_state *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    const uint64_t now = clock_monotonic_ns();
    *self = (struct thread_sampler_state){
        .shared.task = *task,
        .sampling = sampling,
        .schedule = { sampling->interval_ns, hash_word(now, (uint64_t)task->tid), .due_ns = now },
        .charged_ns = now,
    };
    const int failure = reading_open(&self->reading, sampling, task)
                            ? thread_start(&self->pthread, run, self)
                            : errno;
    if (!failure)
        return &self->shared;
    reading_close(&self->reading);
    free(self);
    errno = failure;
    return NULL;
}

void thread_sampler_finish(struct thread_sampler *thread)
{
    struct thread_sampler_state *self = (struct thread_sampler_state *)thread;
    self->is_ending = true;
    sampling_announce(self->sampling);
    pthread_join(self->pthread, NULL);
    reading_close(&self->reading);
    free(self);
}
