#include "ui/compared.h"

#include "base/array.h"
#include "profile/cpu_clock.h"

bool compared_open(struct compared *compared, const struct snapshot *base,
                   const struct snapshot *now)
{
    *compared = (struct compared){ .base = base, .now = now };
    if (!compare_build(&compared->comparison, base, now))
        return false;
    if (!snapshot_includes_waits(base) || !snapshot_includes_waits(now))
        return true;
    compared->cpu_base = snapshot_copy_on_cpu_clock(base);
    compared->cpu_now = compared->cpu_base ? snapshot_copy_on_cpu_clock(now) : NULL;
    return compared->cpu_now != NULL;
}

void compared_free(struct compared *compared)
{
    compare_free(&compared->comparison);
    snapshot_free(compared->cpu_base);
    snapshot_free(compared->cpu_now);
    *compared = (struct compared){ 0 };
}

/* The same function in a copy of its snapshot. NULL stays NULL. */
static const struct function *in_copy(const struct function *function, const struct snapshot *from,
                                      const struct snapshot *to)
{
    return function ? &to->functions[function - from->functions] : NULL;
}

void compared_set_clock(struct compared *compared, enum profile_clock clock)
{
    if (!compared->cpu_now)
        return;
    struct comparison *comparison = &compared->comparison;
    const struct snapshot *base = clock == PROFILE_CLOCK_CPU ? compared->cpu_base : compared->base;
    const struct snapshot *now = clock == PROFILE_CLOCK_CPU ? compared->cpu_now : compared->now;
    struct change *const lists[] = { comparison->rows, comparison->unsorted };
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        for (struct change *change = lists[i]; change < lists[i] + comparison->count; change++)
            *change = (struct change){ in_copy(change->base, comparison->base, base),
                                       in_copy(change->now, comparison->now, now) };
    comparison->base = base;
    comparison->now = now;
}
