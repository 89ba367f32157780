#include "trace/hook_costs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/portion.h"

enum {
    /* Pending overhead of more than this many times a charge is an overestimate, and is cut back.
     */
    MOST_PENDING_CHARGES = 16,
    COMMON_WEIGHT = 12,
};

bool hook_costs_grow(struct hook_costs *costs, const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    const size_t row_count = profile->accumulator.steps.row_count;
    if (!array_reserve(costs->tables.functions, costs->tables.function_capacity,
                       catalog->function_count) ||
        !array_reserve(costs->tables.rows, costs->tables.row_capacity, row_count))
        return false;
    for (size_t i = costs->tables.function_count; i < catalog->function_count; i++)
        costs->tables.functions[costs->tables.function_count++] =
            (struct function_overhead){ .is_c = catalog->functions[i].kind == FUNCTION_C };
    while (costs->tables.row_count < row_count)
        costs->tables.rows[costs->tables.row_count++] = (struct step_time){ 0 };
    return true;
}

void hook_costs_free(struct hook_costs *costs)
{
    free(costs->tables.functions);
    free(costs->tables.rows);
}

void hook_costs_take_tables(struct hook_costs *costs, struct hook_costs *from)
{
    costs->tables = from->tables;
    from->tables = (struct cost_tables){ 0 };
}

void hook_costs_reset(struct hook_costs *costs)
{
    for (size_t i = 0; i < costs->tables.function_count; i++)
        costs->tables.functions[i].pending = 0;
    for (struct step_time *row = costs->tables.rows;
         row < costs->tables.rows + costs->tables.row_count; row++)
        *row = (struct step_time){ .may_be_slow = row->may_be_slow };
    hook_costs_begin_interval(costs);
}

uint64_t hook_costs_subtract(uint64_t *pending, uint64_t time)
{
    const uint64_t subtracted = MIN(*pending, time);
    *pending -= subtracted;
    if (time > 0 && *pending / MOST_PENDING_CHARGES > time)
        *pending = time * MOST_PENDING_CHARGES;
    return subtracted;
}

uint64_t hook_costs_overhead(struct hook_costs *costs, const struct frame *frame, uint64_t time)
{
    struct function_overhead *function = &costs->tables.functions[frame->function];
    if (!function->has_rows || !costs->halves[COST_SIMPLE])
        return hook_costs_subtract(hook_costs_pending(costs, frame), time);
    if (!frame->step) /* between a call and its first step, only the hook runs */
        return time;
    return time - step_time_measure(&costs->tables.rows[frame->step], time, costs->silence);
}

/* Its instructions are not counted, so each is taken to have a common weight. */
uint64_t hook_costs_in_finalizer(const struct hook_costs *costs, uint64_t time)
{
    const uint64_t trap = costs->halves[COST_TRAP];
    const uint64_t plain = costs->halves[COST_SIMPLE] * COMMON_WEIGHT / INSTRUCTION_WEIGHT;
    return trap ? portion_of(time, trap, trap + plain) : 0;
}

uint64_t hook_costs_plain_length(const struct hook_costs *costs, uint64_t running)
{
    const uint64_t usual = costs->usual_since_stamp;
    if (!usual)
        return running - MIN(costs->since_stamp, running);
    return MIN(usual, running) + step_time_excess(running, costs->since_stamp + usual);
}
