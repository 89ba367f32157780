#include "sample/reading.h"

enum {
    MOST_MOVES = 2,           /* between processors, to follow the thread for one reading */
    FREED_CODE_PENALTY = 200, /* the number of split readings after which freed code is forgotten */
    REPEATS_UNTIL_SEARCH = 32, /* a result reused so often is checked by a full search */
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

static void read_without_moving(struct reading *reading)
{
    const enum task_state state = reading->preempt.status.state;
    reading->result = state == TASK_RUNNABLE || state == TASK_ASLEEP
                          ? stack_reader_read(reading->stack, state == TASK_ASLEEP, false)
                          : WALK_TORN;
    identify(reading);
}

/*
 * A thread that wakes at the same moment as the sampler is given another processor. By the time the
 * sampler had followed it there, it would have left the C function that it slept in, and the sleep
 * would be charged to the wrong function. So the stack is read at once, and kept if C is still on
 * top.
 */
static bool read_if_just_woken(struct reading *reading)
{
    if (!preempt_is_elsewhere(&reading->preempt))
        return false;
    read_without_moving(reading);
    return reading->result == WALK_WHOLE && stack_reader_is_in_c(reading->stack);
}

/* Returns whether the thread is known not to have run since the caller read its turns. */
static bool read_anew(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    preempt_read_status(preempt);
    if (read_if_just_woken(reading)) {
        preempt_follow(preempt);
        preempt_note_result(preempt, cpus_current());
        return false;
    }
    int moves = 0;
    for (; moves < MOST_MOVES && preempt_follow(preempt); moves++)
        preempt_read_status(preempt);
    preempt_note_result(preempt, cpus_current());
    read_without_moving(reading);
    return moves == 0 && (preempt->status.state != TASK_RUNNABLE || preempt->has_preempted);
}

/* A thread that has not been scheduled since the last reading still has the same stack. */
void reading_take_whole(struct reading *reading)
{
    const uint64_t turns = procfs_account(reading->preempt.schedstat_fd).turns;
    reading->repeats = turns && turns == reading->turns ? reading->repeats + 1 : 0;
    reading->stack->must_search = reading->repeats == REPEATS_UNTIL_SEARCH;
    reading->preempt.has_preempted = false;
    if (reading->repeats == 0 || reading->stack->must_search)
        reading->turns = read_anew(reading) && reading->result == WALK_WHOLE ? turns : 0;
}

bool reading_may_split(const struct reading *reading)
{
    return preempt_is_steady_with_spare_cpu(&reading->preempt, reading->sampling->lua_threads);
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
    reading->turns = 0;
    reading->stack->must_search = false;
    reading->result = stack_reader_read(reading->stack, false, true);
    if (code_is_short_lived(reading))
        identify(reading);
}

void reading_finish_split(struct reading *reading)
{
    struct preempt *preempt = &reading->preempt;
    if (reading->result == WALK_WHOLE && !code_is_short_lived(reading)) {
        identify(reading);
        reading->freed_code_score += reading->result == WALK_TORN ? FREED_CODE_PENALTY : 0;
    }
    reading->freed_code_score -= reading->freed_code_score > 0;
    /* reading_begin_split assumed that the thread was preempted, which is checked only now. */
    preempt_read_status(preempt);
    preempt_note_result(preempt, preempt->cpu);
    const bool may_be_torn = preempt->status.cpu != preempt->cpu && reading->stack->has_changed;
    if (reading->result == WALK_WHOLE &&
        (may_be_torn || stack_reader_finish_search(reading->stack)))
        reading->result = WALK_TORN;
}
