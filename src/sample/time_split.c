#include "sample/time_split.h"

#include <sys/param.h>

enum {
    AWAKE_STREAK = 8
};

bool time_split_is_awake(const struct time_split *split)
{
    return split->awake_streak == AWAKE_STREAK;
}

/* Takes as much of `wanted_ns` as is there. */
static uint64_t take(uint64_t *from_ns, uint64_t wanted_ns)
{
    const uint64_t taken_ns = MIN(*from_ns, wanted_ns);
    *from_ns -= taken_ns;
    return taken_ns;
}

static struct time_parts take_accounted(struct time_split *split, struct task_account account)
{
    struct time_parts parts = { 0 };
    if (account.turns < split->last.turns || account.turns == 0)
        return parts;
    uint64_t delay_ns = account.delay_ns - split->last.delay_ns;
    if (account.turns != split->last.turns) {
        take(&delay_ns, split->early_ns);
        split->early_ns = 0;
    }
    parts.running_ns = take(&split->held_ns, account.cpu_ns - split->last.cpu_ns);
    parts.preempted_ns = take(&split->held_ns, delay_ns);
    split->last = account;
    return parts;
}

struct time_parts time_split_advance(struct time_split *split, const struct observation *seen,
                                     uint64_t wall_ns)
{
    const bool is_asleep = seen->activity == ACTIVITY_ASLEEP;
    const bool is_stopped = seen->activity == ACTIVITY_STOPPED;
    split->held_ns += wall_ns;
    struct time_parts parts = take_accounted(split, seen->account);
    parts.preempted_ns += take(&split->held_ns, seen->held_up_ns);
    if (is_asleep || seen->has_slept)
        split->awake_streak = 0;

    if (is_stopped || split->was_stopped) {
        parts.stopped_ns = take(&split->held_ns, UINT64_MAX);
    } else if (is_asleep) {
        parts.waiting_ns = take(&split->held_ns, UINT64_MAX);
    } else if (split->last.turns == 0) { /* this kernel keeps no account */
        parts.running_ns = take(&split->held_ns, UINT64_MAX);
    } else if (seen->activity != ACTIVITY_MOVING) {
        const bool was_awake = time_split_is_awake(split);
        split->awake_streak += !was_awake;
        if (was_awake) {
            parts.preempted_ns += split->held_ns;
            split->early_ns += take(&split->held_ns, UINT64_MAX);
        } else if (time_split_is_awake(split)) { /* the end of the last sleep */
            parts.waiting_ns = take(&split->held_ns, UINT64_MAX);
        }
    }
    split->was_stopped = is_stopped;
    return parts;
}
