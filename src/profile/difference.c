#include "profile/difference.h"

#include <stdlib.h>
#include <string.h>

/* Replaces the array at `items_address` with a copy of it; false, with NULL, when that fails. */
static bool copy_array(void *items_address, size_t count, size_t item_size)
{
    void *items;
    memcpy(&items, items_address, sizeof items);
    if (!items)
        return true;
    void *copy = reallocarray(NULL, count + 1, item_size);
    if (copy)
        memcpy(copy, items, count * item_size);
    memcpy(items_address, &copy, sizeof copy);
    return copy != NULL;
}

#define COPY(items, count) copy_array(&(items), count, sizeof *(items))

struct snapshot *snapshot_copy(const struct snapshot *snapshot)
{
    struct snapshot *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *snapshot;
    copy->storage = NULL;
    bool copied = COPY(copy->functions, copy->function_count);
    copied &= COPY(copy->nodes, copy->node_count);
    copied &= COPY(copy->stack, copy->stack_depth);
    copied &= COPY(copy->timeline, copy->span_count);
    copied &= COPY(copy->lines, copy->line_count);
    copied &= COPY(copy->path_lines, copy->path_line_count);
    copied &= COPY(copy->opcodes, copy->opcode_count);
    copied &= COPY(copy->pairs, copy->pair_count);
    copied &= COPY(copy->node_memory, copy->node_count);
    copied &= COPY(copy->node_samples, copy->node_count);
    if (copied)
        return copy;
    snapshot_free(copy);
    return NULL;
}

/* A cost may shrink a little between snapshots, as the estimate of the hook's cost improves. */
static void reduce(uint64_t *value, uint64_t amount)
{
    *value = *value > amount ? *value - amount : 0;
}

static void subtract_functions(struct snapshot *snapshot, const struct snapshot *earlier)
{
    for (size_t i = 0; i < earlier->function_count; i++) {
        reduce(&snapshot->functions[i].calls, earlier->functions[i].calls);
        reduce(&snapshot->functions[i].excl_ns, earlier->functions[i].excl_ns);
        reduce(&snapshot->functions[i].incl_ns, earlier->functions[i].incl_ns);
    }
    snapshot->total_ns = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        snapshot->total_ns += snapshot->functions[i].excl_ns;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &snapshot->functions[i];
        if (function->incl_ns < function->excl_ns)
            function->incl_ns = function->excl_ns;
        if (function->incl_ns > snapshot->total_ns)
            function->incl_ns = snapshot->total_ns;
    }
}

static void drop_spans_before(struct snapshot *snapshot, uint64_t start_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span span = snapshot->timeline[i];
        if (span.end_ns > start_ns)
            snapshot->timeline[kept++] = (struct span){ span.end_ns - start_ns, span.node };
    }
    snapshot->span_count = kept;
}

void snapshot_subtract(struct snapshot *snapshot, const struct snapshot *earlier)
{
    const uint64_t whole_ns = snapshot->total_ns;
    subtract_functions(snapshot, earlier);
    for (size_t i = 0; i < earlier->node_count; i++) {
        reduce(&snapshot->nodes[i].calls, earlier->nodes[i].calls);
        reduce(&snapshot->nodes[i].excl_ns, earlier->nodes[i].excl_ns);
    }
    drop_spans_before(snapshot, whole_ns - snapshot->total_ns);
    reduce(&snapshot->elapsed_ns, earlier->elapsed_ns);
    reduce(&snapshot->overhead_ns, earlier->overhead_ns);
    reduce(&snapshot->calls, earlier->calls);
}
