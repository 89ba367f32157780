/*
 * hook_costs.h - takes the hook's own cost out of the script's time.
 *
 * Each event adds its calibrated cost to the pending overhead of the functions on either side of
 * it. That is subtracted from a function's next charges, so no figure can go negative. Lines and
 * opcodes are too short for that; see step_times.h. Amounts of time are in nanoseconds times
 * COST_SCALE.
 */
#ifndef LUATOP_TRACE_HOOK_COSTS_H
#define LUATOP_TRACE_HOOK_COSTS_H

#include "profile/profile.h"
#include "ring/records.h"
#include "trace/step_times.h"

struct function_overhead {
    uint64_t pending;
    bool is_c;
    bool has_rows; /* its lines or opcodes have its time */
};

struct cost_tables {
    struct function_overhead *functions; /* by the function's index */
    size_t function_count, function_capacity;
    struct step_time *rows; /* of lines or opcodes, as in struct steps */
    size_t row_count, row_capacity;
};

struct hook_costs {
    uint64_t halves[COST_COUNT];
    struct cost_tables tables;
    uint64_t random;

    /* Since the latest stamp. */
    uint64_t since_stamp;       /* the cost of all events */
    uint64_t usual_since_stamp; /* the usual time of all steps */
    uint64_t silence;           /* how long the script is known to have run since its last event */
};

/* Call it whenever the profile has gained functions or rows. False when memory runs out. */
bool hook_costs_grow(struct hook_costs *costs, const struct profile *profile);
void hook_costs_free(struct hook_costs *costs);
void hook_costs_reset(struct hook_costs *costs);

/* Moves the tables, which all rings share, to `costs`, which has none. */
void hook_costs_take_tables(struct hook_costs *costs, struct hook_costs *from);

/* Where the hook's cost is noted while this frame is on top. */
static inline uint64_t *hook_costs_pending(struct hook_costs *costs, const struct frame *frame)
{
    return frame->step ? &costs->tables.rows[frame->step].hook
                       : &costs->tables.functions[frame->function].pending;
}

static inline void hook_costs_add(struct hook_costs *costs, uint64_t *pending, uint64_t cost)
{
    *pending += cost;
    costs->since_stamp += cost;
}

/* Adds the usual time of a switch to the line or opcode that has called for the resume. */
static inline void hook_costs_add_switch(struct hook_costs *costs, const struct frame *resumer)
{
    if (!resumer->step)
        return;
    costs->tables.rows[resumer->step].due += 2 * costs->halves[COST_PLAIN_SWITCH];
    costs->usual_since_stamp += 2 * costs->halves[COST_PLAIN_SWITCH];
}

/* What the hook adds to a call and its return, by whose time it runs on. */
struct call_cost {
    uint64_t callee, caller;
};

static inline struct call_cost hook_costs_of_call(const struct hook_costs *costs, bool is_c)
{
    const uint64_t half = costs->halves[is_c ? COST_C_CALL : COST_LUA_CALL];
    /* With a hook, a Lua function returns by a slower path, and that runs on its caller's time. */
    const uint64_t shifted = is_c ? 0 : half / 4;
    return (struct call_cost){ half - shifted, half + shifted };
}

/* How much of the `time` that is charged to a frame or a function was overhead. */
uint64_t hook_costs_subtract(uint64_t *pending, uint64_t time);

/* The part of the `time` measured in this frame that it is not to be charged now. */
uint64_t hook_costs_overhead(struct hook_costs *costs, const struct frame *frame, uint64_t time);

/* The part of the `time` measured in a finalizer's Lua code that is overhead. */
uint64_t hook_costs_in_finalizer(const struct hook_costs *costs, uint64_t time);

/* How long the script's `running` time since the latest stamp would be without the hook. */
uint64_t hook_costs_plain_length(const struct hook_costs *costs, uint64_t running);

static inline void hook_costs_begin_interval(struct hook_costs *costs)
{
    costs->since_stamp = costs->usual_since_stamp = costs->silence = 0;
}

#endif
