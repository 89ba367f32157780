#include "sample/reading.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    MOST_TRIES = 3,   /* to read a thread that runs on meanwhile */
    CROWDED_US = 500, /* a longer delay between two samples was not caused by them */
    SHORTEST_SLEEP_US = 10,
    FREED_CODE_PENALTY = 200, /* the number of split readings after which freed code is forgotten */
    LATE_RESOLVER_PENALTY = 50,
    STOPS_PER_OTHER_READING = 32, /* with as many, the others may be taken of a moving thread */
    REPEATS_UNTIL_IDLE = 8,
    REPEATS_UNTIL_SEARCH = 32, /* a result reused so often is checked by a full search */
};

bool reading_open(struct reading *reading, struct state_tracks *states, const struct task *task)
{
    *reading = (struct reading){ .sampling = states->sampling, .ids = &states->ids };
    if (!preempt_open(&reading->preempt, task->tid))
        return false;
    reading->seen.account = procfs_account(reading->preempt.schedstat_fd);
    reading->switches = procfs_switches(reading->preempt.switches_fd);
    reading->stack = stack_reader_create(task);
    return reading->stack;
}

void reading_close(struct reading *reading)
{
    preempt_close(&reading->preempt);
    stack_reader_destroy(reading->stack);
}

static struct task_account read_account(const struct reading *reading)
{
    return register_stops_correct_account(&reading->stack->stops,
                                          procfs_account(reading->preempt.schedstat_fd));
}

static void identify(struct reading *reading)
{
    if (reading->result != WALK_WHOLE)
        return;
    pthread_mutex_lock(&reading->sampling->lock);
    reading->result = stack_reader_identify(reading->stack, reading->ids);
    pthread_mutex_unlock(&reading->sampling->lock);
}

/* Notes whether the thread has slept, and returns whether it has been preempted. */
static bool read_switches(struct reading *reading)
{
    const struct task_switches before = reading->switches;
    reading->switches = register_stops_correct_switches(
        &reading->stack->stops, procfs_switches(reading->preempt.switches_fd));
    reading->seen.has_slept = reading->switches.sleeps != before.sleeps;
    return reading->switches.preemptions > before.preemptions;
}

static uintptr_t top_c_function(const struct reading *reading)
{
    const struct walk *walk = &reading->stack->walk;
    return walk->depth > 0 ? walk->frames[walk->depth - 1].c_function : 0;
}

/* The activity of a thread that is runnable on the sampler's processor, and so stands still. */
static enum activity activity_here(struct reading *reading, struct task_account before,
                                   uint64_t wall_ns)
{
    const struct task_account *account = &reading->seen.account;
    const uint64_t awake_ns = account->cpu_ns - before.cpu_ns + account->delay_ns - before.delay_ns;
    /* The switches are slow to read, and a busy thread has had no time to sleep. */
    if (wall_ns < awake_ns + SHORTEST_SLEEP_US * NS_PER_US) {
        reading->switches.preemptions += account->turns - before.turns;
        return ACTIVITY_RUNNING;
    }
    const bool was_preempted = read_switches(reading);
    /* On a crowded processor, it may have been preempted before it slept. */
    const bool may_be_in_sleep =
        !was_preempted ||
        (reading->preempt.miss_score > 0 && top_c_function(reading) == reading->sleep_function);
    const bool is_woken = may_be_in_sleep && stack_reader_is_in_c(reading->stack) &&
                          (reading->seen.has_slept || reading->seen.activity == ACTIVITY_ASLEEP);
    if (is_woken)
        return ACTIVITY_WOKEN;
    /* A sampler stands aside because the moments at which it gets this processor are biased. */
    return reading->preempt.stands_aside ? ACTIVITY_QUEUED : ACTIVITY_RUNNING;
}

/* It is one more while the thread is on a processor, since that turn has not ended. */
static int64_t surplus_of_turns(const struct reading *reading)
{
    return (int64_t)(reading->seen.account.turns - reading->switches.sleeps -
                     reading->switches.preemptions);
}

/* The activity of a thread that is runnable on another processor. */
static enum activity activity_elsewhere(struct reading *reading)
{
    const bool was_preempted = read_switches(reading);
    const enum stop_outcome stop = reading->stack->stops.latest;
    if (stop != STOPPED_NOT && stop != STOPPED_NEVER)
        return stop == STOPPED_LATE ? ACTIVITY_QUEUED : ACTIVITY_MOVING;
    if (reading->seen.account.turns == 0 || surplus_of_turns(reading) > reading->idle_surplus)
        return ACTIVITY_MOVING;
    if (was_preempted || reading->seen.activity == ACTIVITY_QUEUED)
        return ACTIVITY_QUEUED;
    return stack_reader_is_in_c(reading->stack) ? ACTIVITY_WOKEN : ACTIVITY_MOVING;
}

/* If a sleeping thread has had a turn while it was read, the stack may not be that of its sleep. */
static enum activity activity_asleep(struct reading *reading, uint64_t turns_before_stack)
{
    const uint64_t turns = reading->seen.account.turns;
    if (turns != turns_before_stack) {
        reading->seen.has_slept = true;
        return stack_reader_is_in_c(reading->stack) ? ACTIVITY_QUEUED : ACTIVITY_MOVING;
    }
    read_switches(reading);
    reading->sleep_function = top_c_function(reading);
    const int64_t surplus = surplus_of_turns(reading);
    if (surplus == reading->last_surplus)
        reading->idle_surplus = surplus;
    reading->last_surplus = surplus;
    return ACTIVITY_ASLEEP;
}

/*
 * The stack is read at once, even if the thread is running on another processor. By the time the
 * sampler had followed it there, a short burst of work would be over.
 */
static void read_anew(struct reading *reading, struct task_account before, uint64_t wall_ns)
{
    struct preempt *preempt = &reading->preempt;
    struct observation *seen = &reading->seen;
    preempt_read_status(preempt);
    preempt_note_result(preempt, cpus_current());
    const enum task_state state = preempt->status.state;
    reading->result = WALK_TORN;
    reading->turns = 0;
    if (state == TASK_STOPPED || state == TASK_GONE) {
        seen->activity = ACTIVITY_STOPPED;
        return;
    }
    const uint64_t turns = seen->account.turns;
    reading->stack->is_moving = !preempt->has_preempted;
    const int tries = state == TASK_RUNNABLE && !preempt->has_preempted ? MOST_TRIES : 1;
    for (int i = 0; i < tries && reading->result == WALK_TORN; i++) {
        reading->result = stack_reader_read(reading->stack, state == TASK_ASLEEP, false);
        if (i == 0 && preempt->has_preempted) {
            seen->activity = activity_here(reading, before, wall_ns);
        } else if (i == 0) {
            /* A stop may have waited long, and the account must be that of the sample's moment. */
            if (reading->stack->stops.latest == STOPPED_NOT)
                seen->account = read_account(reading);
            seen->activity = state == TASK_ASLEEP ? activity_asleep(reading, turns)
                                                  : activity_elsewhere(reading);
        }
        identify(reading);
        if (reading->stack->stops.latest != STOPPED_NOT)
            break;
    }
    if (reading->result == WALK_WHOLE &&
        (seen->activity == ACTIVITY_ASLEEP || preempt->has_preempted))
        reading->turns = turns;
}

/*
 * A thread that has had no turn since the last reading still has the same stack. If it was asleep,
 * it may have woken since, but it is still in its sleep.
 */
void reading_take_whole(struct reading *reading, uint64_t now_ns, bool is_late)
{
    struct preempt *preempt = &reading->preempt;
    struct observation *seen = &reading->seen;
    const struct task_account before = seen->account;
    seen->account = read_account(reading);
    seen->has_slept = false;
    const uint64_t turns = seen->account.turns, wall_ns = now_ns - reading->last_ns;
    reading->last_ns = now_ns;
    reading->repeats = turns && turns == reading->turns ? reading->repeats + 1 : 0;
    reading->stack->must_search = reading->repeats == REPEATS_UNTIL_SEARCH;
    preempt->has_preempted = false;
    if (reading->repeats == 0 || reading->stack->must_search) {
        read_anew(reading, before, wall_ns);
        const bool was_delayed =
            is_late || seen->account.delay_ns > before.delay_ns + CROWDED_US * NS_PER_US;
        preempt_note_timing(preempt, was_delayed, seen->has_slept);
        preempt_follow(preempt);
    }
    if (reading->repeats > 0 && seen->activity == ACTIVITY_RUNNING)
        seen->activity = ACTIVITY_QUEUED;
}

static bool has_cpu_to_spare(const struct reading *reading)
{
    const struct preempt *preempt = &reading->preempt;
    return cpus_count_others(&preempt->allowed_cpus, preempt->status.cpu) >=
           MAX(reading->sampling->busy_threads, 1);
}

static void judge_stops(struct reading *reading)
{
    const unsigned enough = STOPS_PER_OTHER_READING;
    const enum luajit_work work = reading->stack->walk.work;
    const bool is_stoppable = reading->stack->stops.latest == STOPPED_PROMPTLY ||
                              (reading->stack->stops.latest == STOPPED_NOT &&
                               (work == LUAJIT_WORK_GC || work == LUAJIT_WORK_COMPILER));
    if (is_stoppable)
        reading->stop_score = MIN(reading->stop_score + 1, 3 * enough);
    else
        reading->stop_score -= MIN(reading->stop_score, enough);
    reading->preempt.is_needless =
        reading->stop_score >= (reading->preempt.is_needless ? 1 : enough) &&
        has_cpu_to_spare(reading);
}

/* A thread that may be stopped must be known to be awake, and not only expected to be. */
bool reading_may_split(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    const size_t busy_threads = reading->sampling->busy_threads;
    if (!reading->stack->hints.has_luajit)
        return preempt_is_steady(preempt) && preempt_has_spare_cpu(preempt, busy_threads);
    reading->late_resolver_score -= reading->late_resolver_score > 0;
    judge_stops(reading);
    if (preempt->is_needless || reading->stack->stops.has_lost_thread ||
        reading->late_resolver_score > LATE_RESOLVER_PENALTY || preempt->miss_score > 0 ||
        reading->repeats >= REPEATS_UNTIL_IDLE || !has_cpu_to_spare(reading))
        return false;
    preempt_read_status(preempt);
    preempt_note_result(preempt, preempt->cpu);
    return preempt_has_spare_cpu(preempt, busy_threads);
}

/*
 * One failure may be a stack caught in the middle of a change. Several close together mean that the
 * program frees its code quickly, so functions must be identified while the thread is stopped.
 */
static bool code_is_short_lived(const struct reading *reading)
{
    return reading->freed_code_score > FREED_CODE_PENALTY;
}

void reading_begin_split(struct reading *reading)
{
    const uint64_t turns = reading->seen.account.turns;
    reading->seen.account = read_account(reading);
    reading->seen.activity =
        turns && turns == reading->seen.account.turns ? ACTIVITY_QUEUED : ACTIVITY_RUNNING;
    reading->turns = reading->repeats = 0;
    reading->stack->must_search = reading->stack->is_moving = false;
    reading->result = stack_reader_read(reading->stack, false, true);
    if (code_is_short_lived(reading))
        identify(reading);
}

static bool awaits_stop(const struct reading *reading)
{
    return reading->stack->stops.latest == STOPPED_SOON &&
           reading->seen.activity == ACTIVITY_RUNNING;
}

void reading_hand_over(struct reading *reading, struct resolver_thread *resolver,
                       uint64_t next_due_ns)
{
    const struct hand_over terms = { next_due_ns, awaits_stop(reading),
                                     reading->stack->hints.has_luajit };
    if (!resolver_thread_hand_over(resolver, terms))
        reading->late_resolver_score += LATE_RESOLVER_PENALTY;
}

void reading_finish_split(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    const bool is_stopped = awaits_stop(reading);
    if (is_stopped)
        reading->result = stack_reader_finish_stop(reading->stack);
    if (reading->result == WALK_WHOLE && (is_stopped || !code_is_short_lived(reading))) {
        identify(reading);
        reading->freed_code_score += reading->result == WALK_TORN ? FREED_CODE_PENALTY : 0;
    }
    reading->freed_code_score -= reading->freed_code_score > 0;
    /* reading_begin_split assumed that the thread was preempted, which is checked only now. */
    preempt_read_status(preempt);
    preempt_note_result(preempt, preempt->cpu);
    const bool was_preempted = read_switches(reading);
    if (preempt->status.state == TASK_STOPPED)
        reading->seen.activity = ACTIVITY_STOPPED;
    else if (preempt->status.cpu != preempt->cpu)
        reading->seen.activity = ACTIVITY_MOVING;
    else if (reading->seen.has_slept && !was_preempted && stack_reader_is_in_c(reading->stack))
        reading->seen.activity = ACTIVITY_WOKEN;
    const bool may_be_torn = preempt->status.cpu != preempt->cpu && reading->stack->has_changed &&
                             reading->stack->stops.latest == STOPPED_NOT;
    if (reading->result == WALK_WHOLE &&
        (may_be_torn || stack_reader_finish_search(reading->stack)))
        reading->result = WALK_TORN;
}
