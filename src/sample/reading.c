#include "sample/reading.h"

enum {
    MOST_MOVES = 2,
    VANISHING_WEIGHT = 200,   /* in readings: how long one takes to fade */
    REPEATS_UNTIL_DOUBT = 32, /* a result that stands for so long is worth a second look */
};

bool reading_open(struct reading *reading, struct sampling *sampling, const struct task *task)
{
    *reading = (struct reading){ .sampling = sampling };
    return preempt_open(&reading->preempt, task->tid) &&
           (reading->stack = stack_reader_create(task));
}

void reading_close(struct reading *reading)
{
    preempt_close(&reading->preempt);
    stack_reader_destroy(reading->stack);
}

static void identify(struct reading *reading)
{
    if (reading->result != WALK_WHOLE)
        return;
    pthread_mutex_lock(&reading->sampling->lock);
    reading->result = stack_reader_identify(reading->stack, &reading->sampling->ids);
    pthread_mutex_unlock(&reading->sampling->lock);
}

static void read_from_here(struct reading *reading)
{
    const enum task_state state = reading->preempt.status.state;
    reading->result = state == TASK_RUNNABLE || state == TASK_ASLEEP
                          ? stack_reader_read(reading->stack, state == TASK_ASLEEP)
                          : WALK_TORN;
    identify(reading);
}

/*
 * A thread that wakes at the same moment as the sampler does so on another processor, and would be
 * back at work by the time that the sampler got there. So a stack that is still in C is taken as it
 * is seen from here.
 */
static bool read_if_just_woken(struct reading *reading)
{
    if (!preempt_is_elsewhere(&reading->preempt))
        return false;
    read_from_here(reading);
    return reading->result == WALK_WHOLE && stack_reader_is_in_c(reading->stack);
}

/* Returns whether the thread stood still from the caller's last look at its turns until now. */
static bool read_anew(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    preempt_look(preempt);
    if (read_if_just_woken(reading)) {
        preempt_follow(preempt);
        preempt_judge(preempt, cpus_current());
        return false;
    }
    int moves = 0;
    for (; moves < MOST_MOVES && preempt_follow(preempt); moves++)
        preempt_look(preempt);
    preempt_judge(preempt, cpus_current());
    read_from_here(reading);
    return moves == 0 && (preempt->status.state != TASK_RUNNABLE || preempt->has_preempted);
}

/* A thread that has had no turn on a processor since the last reading has the same stack. */
void reading_take_whole(struct reading *reading)
{
    const uint64_t turns = procfs_turns(reading->preempt.turns_fd);
    reading->repeats = turns && turns == reading->turns ? reading->repeats + 1 : 0;
    reading->stack->must_search = reading->repeats == REPEATS_UNTIL_DOUBT;
    reading->preempt.has_preempted = false;
    if (reading->repeats == 0 || reading->stack->must_search)
        reading->turns = read_anew(reading) && reading->result == WALK_WHOLE ? turns : 0;
}

bool reading_may_split(const struct reading *reading)
{
    return preempt_is_steady_with_spare_cpu(&reading->preempt, reading->sampling->lua_threads);
}

/* One failure may have been a stack in the middle of a change; more mean short-lived code. */
static bool code_is_short_lived(const struct reading *reading)
{
    return reading->vanishings > VANISHING_WEIGHT;
}

void reading_begin_split(struct reading *reading)
{
    reading->turns = 0;
    reading->result = stack_reader_read_frames(reading->stack);
    if (code_is_short_lived(reading))
        identify(reading);
}

void reading_finish_split(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    if (reading->result == WALK_WHOLE && !code_is_short_lived(reading)) {
        identify(reading);
        reading->vanishings += reading->result == WALK_TORN ? VANISHING_WEIGHT : 0;
    }
    reading->vanishings -= reading->vanishings > 0;
    /* The first half took it on trust that the thread was on the sampler's processor. */
    preempt_look(preempt);
    preempt_judge(preempt, preempt->cpu);
    const bool may_be_torn = preempt->status.cpu != preempt->cpu && reading->stack->has_changed;
    if (reading->result == WALK_WHOLE && (may_be_torn || stack_reader_has_missed(reading->stack)))
        reading->result = WALK_TORN;
}
