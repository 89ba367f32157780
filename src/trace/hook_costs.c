#include "trace/hook_costs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"

/* Pending overhead of more than this many times a charge is an overestimate, and is cut back. */
enum {
    MOST_PENDING_CHARGES = 16
};

bool hook_costs_grow(struct hook_costs *costs, const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    const size_t row_count = profile->accumulator.steps.row_count;
    if (!array_reserve(costs->functions, costs->function_capacity, catalog->function_count) ||
        !array_reserve(costs->pending_by_row, costs->row_capacity, row_count))
        return false;
    for (size_t i = costs->function_count; i < catalog->function_count; i++)
        costs->functions[costs->function_count++] =
            (struct function_overhead){ .is_c = catalog->functions[i].kind == FUNCTION_C };
    while (costs->row_count < row_count)
        costs->pending_by_row[costs->row_count++] = 0;
    return true;
}

void hook_costs_free(struct hook_costs *costs)
{
    free(costs->functions);
    free(costs->pending_by_row);
}

void hook_costs_reset(struct hook_costs *costs)
{
    for (size_t i = 0; i < costs->function_count; i++)
        costs->functions[i].pending = 0;
    memset(costs->pending_by_row, 0, costs->row_count * sizeof *costs->pending_by_row);
    costs->since_stamp = 0;
}

uint64_t hook_costs_subtract(uint64_t *pending, uint64_t time)
{
    const uint64_t subtracted = MIN(*pending, time);
    *pending -= subtracted;
    if (time > 0 && *pending / MOST_PENDING_CHARGES > time)
        *pending = time * MOST_PENDING_CHARGES;
    return subtracted;
}
