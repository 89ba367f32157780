#include "analysis/line_heat.h"

#include <stdlib.h>

#include "base/portion.h"
#include "profile/clamp.h"

/* The calls that one Lua function makes to Lua functions, directly or through C functions. */
struct lua_calls {
    uint64_t excl_ns; /* the callees' own time that is on none of their lines */
    uint64_t incl_ns; /* with all that they call, from the function's lines */
};

static uint64_t time_in_lua_calls(const struct line *line)
{
    const uint64_t other_ns = line->excl_ns + line->c_ns;
    return line->incl_ns > other_ns ? line->incl_ns - other_ns : 0;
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
    for (size_t i = 0; calls && i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        clamp_subtract(&calls[callers[snapshot->nodes[line->node].parent]].excl_ns, line->excl_ns);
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
        heats[i] = line->excl_ns + line->c_ns;
        /* The callees' time is shared out among the calling lines by the time of their calls. */
        if (calls && time_in_lua_calls(line) > 0)
            heats[i] += portion_of(time_in_lua_calls(line), calls[line->function].excl_ns,
                                   calls[line->function].incl_ns);
    }
    free(calls);
    return heats;
}

uint64_t *line_heat_find_by(const struct snapshot *snapshot, enum metric metric)
{
    if (metric == METRIC_EXCL || !metrics[metric].in_line ||
        !(metric_is_divided_among_lines(metric) || (snapshot->contents & CONTENT_GROWTH)))
        return line_heat_find(snapshot);
    uint64_t *heats = calloc(snapshot->line_count + 1, sizeof *heats);
    for (size_t i = 0; heats && i < snapshot->line_count; i++)
        heats[i] = *line_metric(&snapshot->lines[i], metric);
    return heats;
}
