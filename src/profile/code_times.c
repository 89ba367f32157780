#include "profile/code_times.h"

#include <stdlib.h>

#include "base/array.h"

_Static_assert(METRIC_INTERPRETED == METRIC_COMPILED + 1 &&
                   METRIC_WITH_INLINED == METRIC_COMPILED + CODE_TIME_COUNTERS - 1,
               "the metrics of a code_time follow one another");

void code_times_free(struct code_times *times)
{
    free(times->items);
}

bool code_times_reach(struct code_times *times, size_t index)
{
    if (!array_reserve(times->items, times->capacity, index + 1))
        return false;
    while (times->count <= index)
        times->items[times->count++] = (struct code_time){ { 0 } };
    return true;
}
