#include "profile/verify.h"

#include <stdlib.h>
#include <string.h>

#include "profile/tree.h"
#include "util/text.h"

/* Over a century of nanoseconds, and small enough that adding two figures cannot overflow. */
static const uint64_t largest_figure = UINT64_MAX / 4;

static bool add(uint64_t *sum, uint64_t figure)
{
    *sum += figure;
    return figure <= largest_figure && *sum <= largest_figure;
}

static bool is_clean(const char *text, size_t size)
{
    char cleaned[SNAPSHOT_FILE_SIZE];
    const size_t length = strnlen(text, size);
    return length > 0 && text_clean(cleaned, size, text, length) == length &&
           memcmp(cleaned, text, length + 1) == 0;
}

static bool is_marker(const struct function *function)
{
    return function->kind == FUNCTION_MARKER && function->name[0] == '(' &&
           function->name[strlen(function->name) - 1] == ')';
}

static const char *function_fault(const struct snapshot *snapshot, size_t index)
{
    const struct function *function = &snapshot->functions[index];
    const bool same_source = index > 0 && function->source == function[-1].source;
    if (!is_clean(function->name, SNAPSHOT_NAME_SIZE) ||
        !(same_source || is_clean(function->source->file, SNAPSHOT_FILE_SIZE)))
        return "a name is not clean text";
    if (!is_marker(function) && (index < FUNCTION_FIRST_REAL || function->kind > FUNCTION_C))
        return "a function is of the wrong kind";
    if (function->excl_ns > function->incl_ns || function->incl_ns > snapshot->total_ns ||
        function->max_ns > largest_figure || function->lap_max_ns > largest_figure)
        return "a function's costs are impossible";
    return NULL;
}

static const char *table_fault(const struct snapshot *snapshot)
{
    if (!is_clean(snapshot->command, SNAPSHOT_FILE_SIZE))
        return "the command is not clean text";
    if (snapshot->function_count < FUNCTION_FIRST_REAL)
        return "the markers are missing";
    uint64_t calls = 0, excl_ns = 0;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const char *fault = function_fault(snapshot, i);
        if (fault)
            return fault;
        if (!add(&calls, snapshot->functions[i].calls) ||
            !add(&excl_ns, snapshot->functions[i].excl_ns))
            return "a figure is too large";
    }
    return excl_ns == snapshot->total_ns ? NULL : "the functions do not add up to the total";
}

static const char *tree_fault(const struct snapshot *snapshot)
{
    const struct node *nodes = snapshot->nodes;
    if (snapshot->node_count == 0 || nodes[TREE_ROOT].function != FUNCTION_ROOT ||
        nodes[TREE_ROOT].parent != TREE_ROOT || nodes[TREE_ROOT].excl_ns ||
        snapshot->functions[FUNCTION_ROOT].excl_ns)
        return "the call tree has no proper root";
    uint64_t calls = 0, excl_ns = 0;
    for (size_t i = 0; i < snapshot->node_count; i++) {
        if (i != TREE_ROOT && (nodes[i].parent >= i || nodes[i].function == FUNCTION_ROOT ||
                               nodes[i].function >= snapshot->function_count))
            return "a call path leads nowhere";
        if (!add(&calls, nodes[i].calls) || !add(&excl_ns, nodes[i].excl_ns))
            return "a figure is too large";
    }
    return excl_ns == snapshot->total_ns ? NULL : "the call paths do not add up to the total";
}

static const char *history_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        if (snapshot->stack[i] >= snapshot->function_count)
            return "the stack holds an unknown function";
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span *span = &snapshot->timeline[i];
        if (span->node >= snapshot->node_count)
            return "the timeline holds an unknown call path";
        if (i > 0 && span->end_ns < span[-1].end_ns)
            return "the timeline runs backwards";
    }
    return NULL;
}

static bool compare_tree_with_table(const struct snapshot *snapshot, const char **fault)
{
    struct branch *branches = tree_build(snapshot);
    struct function *sums = branches ? calloc(snapshot->function_count, sizeof *sums) : NULL;
    for (size_t i = 1; sums && i < snapshot->node_count; i++) {
        struct function *sum = &sums[snapshot->nodes[i].function];
        sum->calls += snapshot->nodes[i].calls;
        sum->excl_ns += snapshot->nodes[i].excl_ns;
        sum->incl_ns += branches[i].outermost ? branches[i].incl_ns : 0;
    }
    for (size_t i = FUNCTION_ROOT + 1; sums && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (sums[i].calls != function->calls || sums[i].excl_ns != function->excl_ns ||
            sums[i].incl_ns != function->incl_ns)
            *fault = "the call paths disagree with the functions";
    }
    const bool compared = sums != NULL;
    free(sums);
    free(branches);
    return compared;
}

bool snapshot_verify(const struct snapshot *snapshot, const char **fault)
{
    *fault = table_fault(snapshot);
    if (!*fault)
        *fault = tree_fault(snapshot);
    if (!*fault)
        *fault = history_fault(snapshot);
    return *fault || (snapshot->notices & NOTICE_TREE_FULL) ||
           compare_tree_with_table(snapshot, fault);
}
