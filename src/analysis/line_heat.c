#include "analysis/line_heat.h"

#include <stdlib.h>

#include "base/portion.h"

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

uint64_t *line_heat_find(const struct snapshot *snapshot)
{
    const bool estimates = !(snapshot->contents & CONTENT_LINES);
    struct lua_calls *calls = estimates ? add_up_lua_calls(snapshot) : NULL;
    uint64_t *heats = calls || !estimates ? calloc(snapshot->line_count + 1, sizeof *heats) : NULL;
    for (size_t i = 0; heats && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        /* The callees' own time is shared out among the calling lines by the time of their calls.
         */
        heats[i] =
            line->c_ns + (calls ? portion_of(time_in_lua_calls(line), calls[line->function].excl_ns,
                                             calls[line->function].incl_ns)
                                : line->excl_ns);
    }
    free(calls);
    return heats;
}
