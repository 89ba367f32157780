#include "profile/verify.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/tree.h"
#include "base/array.h"
#include "base/sort.h"
#include "base/text.h"

/* Over a century of nanoseconds, and small enough that adding two figures cannot overflow. */
static const uint64_t largest_figure = UINT64_MAX / 4;

static const char too_large[] = "a figure is too large";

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
    if (function->metrics[METRIC_EXCL] > function->metrics[METRIC_INCL] ||
        function->metrics[METRIC_INCL] > snapshot->total_ns ||
        function->metrics[METRIC_MAX] > largest_figure ||
        function->metrics[METRIC_LAP_MAX] > largest_figure)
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
        if (!add(&calls, snapshot->functions[i].metrics[METRIC_CALLS]) ||
            !add(&excl_ns, snapshot->functions[i].metrics[METRIC_EXCL]))
            return too_large;
    }
    return excl_ns == snapshot->total_ns ? NULL : "the functions do not add up to the total";
}

static const char *tree_fault(const struct snapshot *snapshot)
{
    const struct node *nodes = snapshot->nodes;
    if (snapshot->node_count == 0 || nodes[TREE_ROOT].function != FUNCTION_ROOT ||
        nodes[TREE_ROOT].parent != TREE_ROOT || nodes[TREE_ROOT].excl_ns ||
        snapshot->functions[FUNCTION_ROOT].metrics[METRIC_EXCL])
        return "the call tree has no proper root";
    uint64_t calls = 0, excl_ns = 0;
    for (size_t i = 0; i < snapshot->node_count; i++) {
        if (i != TREE_ROOT && (nodes[i].parent >= i || nodes[i].function == FUNCTION_ROOT ||
                               nodes[i].function >= snapshot->function_count))
            return "a call path leads nowhere";
        if (!add(&calls, nodes[i].calls) || !add(&excl_ns, nodes[i].excl_ns))
            return too_large;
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

static const char *columns_fault(const struct snapshot *snapshot)
{
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++) {
        if (!(column->needs & snapshot->contents))
            continue;
        uint64_t in_table = 0, in_tree = 0;
        for (size_t i = 0; i < snapshot->function_count; i++)
            if (!add(&in_table, column->value(&snapshot->functions[i])))
                return too_large;
        for (size_t i = 0; i < snapshot->node_count; i++)
            if (!add(&in_tree, column->of_node(snapshot, i)))
                return too_large;
    }
    return snapshot->gc_ns > snapshot->total_ns ? "the collector's time is impossible" : NULL;
}

/* Room to check one of the lists that go below the function. */
struct scratch {
    struct keyed *keys;
    uint64_t *spent_ns; /* by function or by node */
};

static const char *repeat_fault(struct keyed *keys, size_t count)
{
    sort_keyed(keys, count, keys + count);
    for (size_t i = 1; i < count; i++)
        if (keys[i].key == keys[i - 1].key)
            return "a line or an opcode is listed twice";
    return NULL;
}

static const char *lines_fault(const struct snapshot *snapshot, struct scratch scratch)
{
    uint64_t counts = 0;
    memset(scratch.spent_ns, 0, snapshot->function_count * sizeof *scratch.spent_ns);
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (line->function >= snapshot->function_count)
            return "a line is of an unknown function";
        uint64_t *spent_ns = &scratch.spent_ns[line->function];
        if (!add(spent_ns, line->excl_ns) ||
            *spent_ns > snapshot->functions[line->function].metrics[METRIC_EXCL])
            return "lines took longer than their function";
        if (!add(&counts, line->hits) || !add(&counts, line->fallbacks) ||
            !add(&counts, line->c_calls))
            return too_large;
        scratch.keys[i].key = (uint64_t)line->function << 32 | line->line;
    }
    return repeat_fault(scratch.keys, snapshot->line_count);
}

static const char *path_lines_fault(const struct snapshot *snapshot, struct scratch scratch)
{
    memset(scratch.spent_ns, 0, snapshot->node_count * sizeof *scratch.spent_ns);
    for (size_t i = 0; i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        if (line->node >= snapshot->node_count)
            return "a line is of an unknown call path";
        uint64_t *spent_ns = &scratch.spent_ns[line->node];
        if (!add(spent_ns, line->excl_ns) || *spent_ns > snapshot->nodes[line->node].excl_ns)
            return "lines took longer than their call path";
        scratch.keys[i].key = (uint64_t)line->node << 32 | line->line;
    }
    return repeat_fault(scratch.keys, snapshot->path_line_count);
}

static const char *opcodes_fault(const struct snapshot *snapshot, struct scratch scratch)
{
    uint64_t count = 0, excl_ns = 0;
    for (size_t i = 0; i < snapshot->opcode_count; i++) {
        const struct opcode *opcode = &snapshot->opcodes[i];
        if (opcode->function >= snapshot->function_count || opcode->opcode >= SNAPSHOT_OPCODES)
            return "an opcode or its function is unknown";
        if (!add(&count, opcode->count) || !add(&excl_ns, opcode->excl_ns))
            return too_large;
        scratch.keys[i].key = (uint64_t)opcode->function << 32 | opcode->opcode;
    }
    return repeat_fault(scratch.keys, snapshot->opcode_count);
}

static const char *pairs_fault(const struct snapshot *snapshot, struct scratch scratch)
{
    uint64_t count = 0;
    for (size_t i = 0; i < snapshot->pair_count; i++) {
        const struct opcode_pair *pair = &snapshot->pairs[i];
        if (pair->function >= snapshot->function_count || pair->first >= SNAPSHOT_OPCODES ||
            pair->second >= SNAPSHOT_OPCODES)
            return "an opcode or its function is unknown";
        if (!add(&count, pair->count))
            return too_large;
        scratch.keys[i].key =
            (uint64_t)pair->function << 32 | (uint32_t)pair->first << 16 | pair->second;
    }
    return repeat_fault(scratch.keys, snapshot->pair_count);
}

static bool check_lists(const struct snapshot *snapshot, const char **fault)
{
    static const char *(*const checks[])(const struct snapshot *, struct scratch) = {
        lines_fault,
        path_lines_fault,
        opcodes_fault,
        pairs_fault,
    };
    const struct scratch scratch = {
        sort_allocate(snapshot->line_count + snapshot->path_line_count + snapshot->opcode_count +
                      snapshot->pair_count),
        calloc(snapshot->function_count + snapshot->node_count, sizeof *scratch.spent_ns),
    };
    const bool allocated = scratch.keys && scratch.spent_ns;
    for (size_t i = 0; allocated && !*fault && i < ARRAY_LENGTH(checks); i++)
        *fault = checks[i](snapshot, scratch);
    free(scratch.keys);
    free(scratch.spent_ns);
    return allocated;
}

static bool compare_tree_with_table(const struct snapshot *snapshot, const char **fault)
{
    struct function *sums = calloc(snapshot->function_count, sizeof *sums);
    const bool compared = sums && tree_add_up(snapshot, sums);
    for (size_t i = FUNCTION_ROOT + 1; compared && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (sums[i].metrics[METRIC_CALLS] != function->metrics[METRIC_CALLS] ||
            sums[i].metrics[METRIC_EXCL] != function->metrics[METRIC_EXCL] ||
            sums[i].metrics[METRIC_INCL] != function->metrics[METRIC_INCL])
            *fault = "the call paths disagree with the functions";
    }
    free(sums);
    return compared;
}

bool snapshot_verify(const struct snapshot *snapshot, const char **fault)
{
    *fault = table_fault(snapshot);
    if (!*fault)
        *fault = tree_fault(snapshot);
    if (!*fault)
        *fault = history_fault(snapshot);
    if (!*fault)
        *fault = columns_fault(snapshot);
    if (!*fault && !check_lists(snapshot, fault))
        return false;
    return *fault || (snapshot->notices & NOTICE_TREE_FULL) ||
           compare_tree_with_table(snapshot, fault);
}
