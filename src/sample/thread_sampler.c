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
    LATE_US = 120, /* a sampler that preempts at once wakes sooner than this */
    /*
     * A thread's load is judged only at the ends of periods, so that the rate does not depend on
     * where in a burst of work the thread is.
     */
    PERIOD_MS = 250,
    HOST_TRACK_DELAY_MS = 100,
    LONGEST_UNSEEN_START_MS = 100,
    MOST_VAIN_STOPS = 16,
    START_TICK_MS = 10, /* the kernel keeps a thread's start in coarse ticks */
};

/* The part of a thread sampler that only its own thread and its resolver use. */
struct thread_sampler_state {
    struct thread_sampler shared; /* first, so that a pointer to it can be cast to this struct */
    struct sampling *sampling;
    struct state_tracks *states;
    struct sample_gate *gate;
    bool is_root;
    uint64_t began_ns;
    pthread_t pthread;
    atomic_uint is_ending; /* a futex word */
    _Atomic enum thread_load load;
    struct schedule schedule;
    struct resolver_thread *resolver; /* started when first needed */
    uint64_t unseen_ns;               /* since the latest sample, with luatop stopped */
    uint64_t held_up_ns;              /* for which the latest sample kept the thread from running */
    uint64_t used_ns;                 /* the thread sampler's own processor time so far */

    /* The rest belongs to the resolver while that is busy. */
    struct reading reading;
    uintptr_t main_thread; /* of the state that it ran last; 0 before any. Under the lock. */
    uint64_t period_ns;    /* when the period began */
    struct task_account period_account; /* the thread's, then */
    uint64_t discards;                  /* samples in a row */
    unsigned vain_stops;                /* since the last one that found Lua code */
    struct time_split split;
    uint64_t charged_ns;  /* the moment up to which time is accounted for */
    uint64_t taken_ns;    /* the latest sample's moment */
    bool is_late;         /* it was taken well after it was due */
    uint64_t excluded_ns; /* the unseen time before it */
    uint64_t caused_ns;   /* delay that samples have caused, and that is not yet in the overhead */
};

/*
 * Whether this thread's samples go into the profile. They do once it has run Lua. Before that they
 * do only if the run has nothing else to show, so that no make or shell fills the table.
 */
static bool is_profiled(const struct thread_sampler_state *self)
{
    const struct sampling *sampling = self->sampling;
    return self->main_thread ||
           (self->is_root && sampling->has_one_process && !sampling->has_seen_state);
}

/* The host's track is made only after a while, since most roots soon show that they need none. */
void thread_sampler_flush(struct thread_sampler *thread)
{
    struct thread_sampler_state *self = (struct thread_sampler_state *)thread;
    struct batch *batch = &thread->batch;
    const bool is_young = clock_monotonic_ns() < self->began_ns + HOST_TRACK_DELAY_MS * NS_PER_MS;
    if (!batch->track && !is_profiled(self))
        batch_clear(batch);
    else if (!batch->track && batch->count > 0 && (!is_young || self->sampling->ending))
        batch->track = state_tracks_find(self->states, thread->task.tid, NULL);
    if (batch->track)
        batch_flush(batch, &self->sampling->profile);
}

/* Whether another thread has run this one's latest state since. */
static bool has_handed_over(const struct thread_sampler *thread)
{
    return thread->batch.track && thread->batch.track->summary.tid != thread->task.tid;
}

void thread_sampler_flush_if_handed_over(struct thread_sampler *thread)
{
    if (has_handed_over(thread))
        thread_sampler_flush(thread);
}

static void leave_track(struct thread_sampler_state *self)
{
    struct track *track = self->shared.batch.track;
    if (!track || has_handed_over(&self->shared) || !self->sampling->collecting)
        return;
    track->summary.activity = TRACK_IDLE;
    track->hides_stack = true;
}

/* The time that a new thread has run before it was found goes to its first samples. */
static void add_unseen_start(struct thread_sampler_state *self)
{
    const uint64_t used_ns = self->split.last.cpu_ns, before_ns = self->gate->cpu_before_lua_ns;
    const uint64_t cpu_ns = used_ns - MIN(before_ns, used_ns);
    const uint64_t age_ns =
        clock_system_ns(CLOCK_BOOTTIME) - self->reading.preempt.status.started_ns;
    const uint64_t run_ns = clock_monotonic_ns() - self->sampling->since_ns;
    if (self->sampling->collecting && cpu_ns <= LONGEST_UNSEEN_START_MS * NS_PER_MS &&
        age_ns <= run_ns + START_TICK_MS * NS_PER_MS)
        self->shared.batch.pools[BATCH_RUNNING].ns += cpu_ns;
}

/* For a reading that found Lua running. Where states are nested, the innermost counts. */
static void enter_state(struct thread_sampler_state *self, const struct stack_reader *reader)
{
    const pid_t tid = self->shared.task.tid;
    if (reader->main_thread != self->main_thread) {
        struct track *track = state_tracks_find(self->states, tid, &reader->walk.innermost);
        if (!track)
            return;
        if (!self->main_thread && !self->is_root)
            add_unseen_start(self);
        leave_track(self);
        self->shared.batch.track = track;
        self->main_thread = reader->main_thread;
        self->sampling->has_seen_state = true;
        if (vm_is_luajit(reader->walk.innermost.layout))
            self->sampling->profile.contents |= CONTENT_JIT;
    }
    self->shared.batch.track->summary.tid = tid;
    self->shared.batch.track->summary.heap_bytes = reader->heap.bytes;
    state_tracks_name_release(self->states, tid, reader->walk.innermost.layout->version);
}

static void note_reading(struct thread_sampler_state *self, const struct stack_reader *reader)
{
    for (size_t i = 0; i < reader->walk.depth && !self->sampling->has_seen_script; i++) {
        if (!reader->walk.frames[i].c_function) {
            self->sampling->has_seen_lua_code = true;
            self->sampling->has_seen_script = !reader->is_in_start_up;
        }
    }
    if (reader->hints.unreadable_kind != VM_KIND_NONE)
        sampling_note_unreadable(self->sampling, self->states->command,
                                 reader->hints.unreadable_kind);
    if (reader->walk.thread_count > 0)
        enter_state(self, reader);
}

static bool is_waiting(const struct thread_sampler_state *self)
{
    const enum activity activity = self->reading.seen.activity;
    return activity == ACTIVITY_ASLEEP || activity == ACTIVITY_WOKEN;
}

/*
 * Among several processes, those that wait for work outside Lua would swamp the others. And a wait
 * for one's next turn with a state is not that state's time.
 */
static bool is_left_out(const struct thread_sampler_state *self)
{
    return is_waiting(self) && self->reading.stack->walk.thread_count == 0 &&
           (!self->sampling->has_one_process || has_handed_over(&self->shared));
}

static void show_activity(struct thread_sampler_state *self)
{
    struct track *track = self->shared.batch.track;
    if (!track || has_handed_over(&self->shared))
        return;
    if (self->reading.seen.activity == ACTIVITY_STOPPED) {
        track->summary.activity = TRACK_STOPPED;
    } else if (self->reading.result == WALK_WHOLE) {
        const enum track_activity in_lua = is_waiting(self) ? TRACK_WAITING : TRACK_RUNNING;
        track->summary.activity = self->reading.stack->walk.thread_count ? in_lua : TRACK_IDLE;
        track->hides_stack = is_left_out(self);
    }
}

/* Running and waiting go to the batch. Of the time preempted, what samples caused is overhead. */
static void account_for(struct thread_sampler_state *self, struct time_parts parts)
{
    struct batch *batch = &self->shared.batch;
    const uint64_t caused_ns = MIN(self->caused_ns, parts.preempted_ns);
    self->caused_ns =
        self->reading.seen.activity == ACTIVITY_QUEUED ? self->caused_ns - caused_ns : 0;
    batch->overhead_ns += caused_ns;
    batch->preempted_ns += parts.preempted_ns - caused_ns;
    batch->pools[BATCH_RUNNING].ns += parts.running_ns;
    batch->pools[BATCH_WAITING].ns += parts.waiting_ns;
}

/* The time of a discarded sample goes to the others, but not that of a long row of them. */
static void discard(struct thread_sampler_state *self)
{
    struct batch *batch = &self->shared.batch;
    self->sampling->profile.run.samples_discarded++;
    if (self->discards++ > 0)
        thread_sampler_flush(&self->shared);
    for (size_t kind = 0; self->discards > 1 && kind < BATCH_KINDS; kind++)
        batch->pools[kind].ns =
            MIN(batch->pools[kind].ns, SCHEDULE_LONGEST_INTERVAL_MS * NS_PER_MS);
}

/*
 * Whether the scheduler, and not the sampler's timer, chose where the thread stands: the sampler
 * had to wait, or another process had already preempted the thread. That favours system calls.
 */
static bool is_untimely(const struct thread_sampler_state *self)
{
    return self->reading.seen.activity == ACTIVITY_RUNNING &&
           (self->is_late || self->split.early_ns > LATE_US * NS_PER_US);
}

/*
 * An untimely sample weighs least. So does one of a thread that has woken, which shows which sleep
 * it was in, but not for how long. They decide only in a batch that has no better ones.
 */
static void keep(struct thread_sampler_state *self)
{
    const enum activity activity = self->reading.seen.activity;
    const struct stack_reader *reader = self->reading.stack;
    const bool is_weak = activity == ACTIVITY_WOKEN || is_untimely(self);
    self->discards = 0;
    if (!batch_add(&self->shared.batch, is_waiting(self) ? BATCH_WAITING : BATCH_RUNNING,
                   is_weak ? 1 : BATCH_FULL_WEIGHT, !stack_reader_is_in_c(reader), reader->stack,
                   is_left_out(self) ? 0 : reader->depth))
        self->sampling->profile.notices |= NOTICE_NO_MEMORY;
    if (batch_is_full(&self->shared.batch))
        thread_sampler_flush(&self->shared);
}

/*
 * A thread on another processor may leave Lua code before it has stopped. Leaving that sample out
 * would favour C code, so the next one in Lua code stands for it too.
 */
static void count_sample(struct thread_sampler_state *self)
{
    const enum stop_outcome stop = self->reading.stack->stops.latest;
    if (stop == STOPPED_IN_VAIN) {
        self->vain_stops += self->vain_stops < MOST_VAIN_STOPS;
    } else if (self->reading.result != WALK_WHOLE) {
        discard(self);
    } else {
        keep(self);
        for (; stop != STOPPED_NOT && self->vain_stops > 0; self->vain_stops--)
            keep(self);
    }
}

static atomic_size_t *thread_count_of(struct thread_sampler_state *self)
{
    return self->load == LOAD_IDLE ? &self->sampling->idle_threads : &self->sampling->busy_threads;
}

static size_t count_all_threads(const struct thread_sampler_state *self)
{
    return self->sampling->busy_threads + self->sampling->idle_threads;
}

static size_t count_processors(const struct thread_sampler_state *self)
{
    return cpus_count_others(&self->reading.preempt.allowed_cpus, -1);
}

/* The samples of a batch share its time equally, so they must be taken at one rate. */
static void judge_load(struct thread_sampler_state *self)
{
    const struct observation *seen = &self->reading.seen;
    const uint64_t length_ns = self->taken_ns - self->period_ns;
    if (length_ns < PERIOD_MS * NS_PER_MS)
        return;
    const enum thread_load load = schedule_judge_load(self->period_account, seen->account,
                                                      length_ns, seen->activity == ACTIVITY_QUEUED);
    self->period_ns = self->taken_ns;
    self->period_account = seen->account;
    if (load == self->load)
        return;
    --*thread_count_of(self);
    self->load = load;
    ++*thread_count_of(self);
    if (count_all_threads(self) > 1)
        thread_sampler_flush(&self->shared);
}

static void charge(struct thread_sampler_state *self)
{
    struct sampling *sampling = self->sampling;
    struct profile *profile = &sampling->profile;
    const struct reading *reading = &self->reading;
    const uint64_t now = self->taken_ns, from = MAX(self->charged_ns, sampling->since_ns);
    self->charged_ns = now;
    if (reading->result == WALK_NO_MEMORY)
        profile->notices |= NOTICE_NO_MEMORY;
    const bool is_admitted =
        reading->result != WALK_WHOLE ||
        sample_gate_admits(self->gate, self->states, self->shared.task.tid, reading->stack);
    if (reading->result == WALK_WHOLE && is_admitted)
        note_reading(self, reading->stack);
    const uint64_t interval_ns = now - MIN(from, now);
    const uint64_t excluded_ns = MIN(self->excluded_ns, interval_ns);
    if (from == sampling->since_ns)
        self->split.held_ns = 0;
    const struct time_parts parts =
        time_split_advance(&self->split, &reading->seen, interval_ns - excluded_ns);
    if (!sampling->collecting || interval_ns == 0 || !is_admitted)
        return;
    const bool is_sample =
        reading->seen.activity != ACTIVITY_STOPPED && reading->seen.activity != ACTIVITY_QUEUED;
    sampling->attempts += is_sample;
    sampling->has_whole_sample |= is_sample && reading->result == WALK_WHOLE;
    show_activity(self);
    if (!is_profiled(self))
        return;
    account_for(self, parts);
    if (is_sample)
        count_sample(self);
}

/* A worker that was idle when luatop attached is listed, though it has no time in the profile. */
static void list_idle_worker(struct thread_sampler_state *self)
{
    if (self->load == LOAD_IDLE && self->sampling->is_attached && !self->is_root &&
        self->states->count == 0)
        state_tracks_find(self->states, self->shared.task.tid, NULL);
}

static void record_sample(struct thread_sampler_state *self)
{
    if (self->reading.preempt.status.state == TASK_GONE)
        return;
    pthread_mutex_lock(&self->sampling->lock);
    charge(self);
    judge_load(self);
    list_idle_worker(self);
    pthread_mutex_unlock(&self->sampling->lock);
    if (count_all_threads(self) > SCHEDULE_THREADS_AT_FULL_RATE)
        stack_reader_shrink(self->reading.stack);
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

/*
 * A sampler that is very late was itself stopped, so no sample may be charged that time. But where
 * the sampled threads crowd the processors, it has only been waiting for its turn.
 */
static void note_lateness(struct thread_sampler_state *self, uint64_t expected_ns, uint64_t now_ns)
{
    if (now_ns > expected_ns + STOPPED_IF_LATE_MS * NS_PER_MS &&
        self->sampling->busy_threads <= MAX(count_processors(self), 1))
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
    schedule_advance(
        &self->schedule, now, has_preempted ? cost_ns : cost_ns / 2,
        schedule_weigh_threads(self->load, *thread_count_of(self), count_processors(self)));
    return cost_ns;
}

/* False once the thread is gone. */
static bool take_sample(struct thread_sampler_state *self)
{
    struct reading *reading = &self->reading;
    self->taken_ns = clock_monotonic_ns();
    note_lateness(self, self->schedule.due_ns, self->taken_ns);
    self->is_late = self->taken_ns > self->schedule.due_ns + LATE_US * NS_PER_US;
    self->excluded_ns = self->unseen_ns;
    const struct stop_lengths stops = register_stops_take_lengths(&reading->stack->stops);
    reading->seen.held_up_ns = stops.most_ns;
    self->caused_ns += self->held_up_ns + stops.least_ns;
    self->unseen_ns = 0;
    const bool is_split = reading_may_split(reading) && has_resolver(self);
    if (is_split)
        reading_begin_split(reading);
    else
        reading_take_whole(reading, self->taken_ns, self->is_late);
    const uint64_t cost_ns = plan_next_sample(self, self->taken_ns, reading->preempt.has_preempted);
    self->held_up_ns = reading->preempt.has_preempted ? cost_ns : 0;
    if (is_split)
        reading_hand_over(reading, self->resolver, self->schedule.due_ns);
    else
        record_sample(self);
    return is_split ||
           (reading->preempt.status.state != TASK_GONE && !reading->stack->stops.has_lost_thread);
}

static void run_samples(struct thread_sampler_state *self)
{
    struct sampling *sampling = self->sampling;
    struct schedule *schedule = &self->schedule;
    for (unsigned changes = sampling->changes; !self->is_ending && !sample_gate_is_shut(self->gate);
         changes = sampling->changes) {
        const uint64_t now = clock_monotonic_ns();
        if (!sampling->collecting) {
            futex_wait(&sampling->changes, changes, NS_PER_SECOND);
            schedule->due_ns = clock_monotonic_ns();
        } else if (now < schedule->due_ns) {
            futex_wait(&self->is_ending, false, schedule->due_ns - now);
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
    ++*thread_count_of(self);
    run_samples(self);
    resolver_thread_finish(self->resolver);
    --*thread_count_of(self);
    if (self->sampling->is_attached && !self->is_ending && count_all_threads(self) == 0) {
        self->sampling->may_have_ended = true;
        sampling_announce(self->sampling);
    }
    return NULL;
}

struct thread_sampler *thread_sampler_start(struct state_tracks *states, struct sample_gate *gate,
                                            const struct task *task, bool is_root)
{
    struct sampling *sampling = states->sampling;
    struct thread_sampler_state *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    const uint64_t now = clock_monotonic_ns();
    *self = (struct thread_sampler_state){
        .shared.task = *task,
        .sampling = sampling,
        .states = states,
        .gate = gate,
        .is_root = is_root,
        .began_ns = now,
        .schedule = { sampling->interval_ns, hash_word(now, (uint64_t)task->tid), .due_ns = now },
        .period_ns = now,
        .charged_ns = now,
    };
    const bool is_open = reading_open(&self->reading, states, task);
    self->period_account = self->reading.seen.account;
    self->split.last = self->reading.seen.account;
    const int failure = is_open ? thread_start(&self->pthread, run, self) : errno;
    if (!failure)
        return &self->shared;
    reading_close(&self->reading);
    free(self);
    errno = failure;
    return NULL;
}

void thread_sampler_interrupt(struct thread_sampler *thread)
{
    struct thread_sampler_state *self = (struct thread_sampler_state *)thread;
    if (atomic_exchange(&self->is_ending, true))
        return;
    futex_wake(&self->is_ending);
    sampling_announce(self->sampling);
}

void thread_sampler_join(struct thread_sampler *thread)
{
    thread_sampler_interrupt(thread);
    pthread_join(((struct thread_sampler_state *)thread)->pthread, NULL);
}

void thread_sampler_finish(struct thread_sampler *thread)
{
    struct thread_sampler_state *self = (struct thread_sampler_state *)thread;
    thread_sampler_flush(thread);
    if (thread->batch.track)
        batch_finish(&thread->batch, &self->sampling->profile);
    leave_track(self);
    batch_free(&thread->batch);
    reading_close(&self->reading);
    free(self);
}
