#include "analysis/line_heat.h"

#include <stdlib.h>

/* The calls that one Lua function makes to Lua functions, directly or through C functions. */
struct lua_calls {
    uint64_t excl_ns; /* the callees' own time, from the call paths */
    uint64_t incl_ns; /* with all that they call, from the function's lines */
};

static uint64_t time_in_lua_calls(const struct line *line)
{
    return line->incl_ns > line->c_ns ? line->incl_ns - line->c_ns : 0;
}

/* By function; NULL when memory runs out. */
static struct lua_calls *add_up_lua_calls(const struct snapshot *snapshot)
{
    /* By node: the function whose line makes the node's calls, or FUNCTION_ROOT. */
    uint32_t *callers = calloc(snapshot->node_count, sizeof *callers);
    struct lua_calls *calls = callers ? calloc(snapshot->function_count, sizeof *calls) : NULL;
    for (size_t i = TREE_ROOT + 1; calls && i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        const enum function_kind kind = snapshot->functions[node->function].kind;
        if (kind == FUNCTION_C) {
            callers[i] = callers[node->parent];
        } else if (kind == FUNCTION_LUA) {
            callers[i] = node->function;
            calls[callers[node->parent]].excl_ns += snapshot_node_metric(snapshot, i, METRIC_EXCL);
        }
    }
    for (size_t i = 0; calls && i < snapshot->line_count; i++)
        calls[snapshot->lines[i].function].incl_ns += time_in_lua_calls(&snapshot->lines[i]);
    free(callers);
    return calls;
}

/* The callees' own time is shared out among the calling lines by the time of their calls. */
static uint64_t own_time_of_callees(const struct line *line, struct lua_calls calls)
{
    const uint64_t ns = time_in_lua_calls(line);
    return calls.excl_ns >= calls.incl_ns
               ? ns
               : (uint64_t)((double)ns * (double)calls.excl_ns / (double)calls.incl_ns);
}

uint64_t *line_heat_find(const struct snapshot *snapshot)
{
    const bool estimates = !(snapshot->contents & CONTENT_LINES);
    struct lua_calls *calls = estimates ? add_up_lua_calls(snapshot) : NULL;
    uint64_t *heats = calls || !estimates ? calloc(snapshot->line_count + 1, sizeof *heats) : NULL;
    for (size_t i = 0; heats && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        heats[i] =
            line->c_ns + (calls ? own_time_of_callees(line, calls[line->function]) : line->excl_ns);
    }
    free(calls);
    return heats;
}
