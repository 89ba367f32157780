#include "profile/difference.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/tree.h"
#include "base/array.h"
#include "base/map.h"

/* Replaces the array at `items_address` with a copy of it; false, with NULL, when that fails. */
static bool copy_array(void *items_address, size_t count, size_t item_size)
{
    void *items;
    memcpy(&items, items_address, sizeof items);
    if (!items)
        return true;
    void *copy = array_copy(items, count, item_size);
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

static void subtract_memory(struct memory *memory, const struct memory *earlier)
{
    reduce(&memory->alloc_bytes, earlier->alloc_bytes);
    reduce(&memory->allocs, earlier->allocs);
}

static void subtract_functions(struct snapshot *snapshot, const struct snapshot *earlier)
{
    for (size_t i = 0; i < earlier->function_count; i++) {
        reduce(&snapshot->functions[i].metrics[METRIC_CALLS],
               earlier->functions[i].metrics[METRIC_CALLS]);
        reduce(&snapshot->functions[i].metrics[METRIC_EXCL],
               earlier->functions[i].metrics[METRIC_EXCL]);
        reduce(&snapshot->functions[i].metrics[METRIC_INCL],
               earlier->functions[i].metrics[METRIC_INCL]);
        reduce(&snapshot->functions[i].metrics[METRIC_SAMPLES],
               earlier->functions[i].metrics[METRIC_SAMPLES]);
        for (enum metric metric = METRIC_ALLOC; metric <= METRIC_ALLOCS; metric++)
            reduce(&snapshot->functions[i].metrics[metric], earlier->functions[i].metrics[metric]);
    }
}

/* Returns whether any path's cost or calls shrank. */
static bool subtract_nodes(struct snapshot *snapshot, const struct snapshot *earlier)
{
    bool shrank = false;
    for (size_t i = 0; i < earlier->node_count; i++) {
        struct node *node = &snapshot->nodes[i];
        shrank |=
            node->excl_ns < earlier->nodes[i].excl_ns || node->calls < earlier->nodes[i].calls;
        reduce(&node->calls, earlier->nodes[i].calls);
        reduce(&node->excl_ns, earlier->nodes[i].excl_ns);
        if (snapshot->node_memory && earlier->node_memory)
            subtract_memory(&snapshot->node_memory[i], &earlier->node_memory[i]);
        if (snapshot->node_samples && earlier->node_samples)
            reduce(&snapshot->node_samples[i], earlier->node_samples[i]);
    }
    return shrank;
}

/* Cuts a cost down to what is left, and takes it from that. */
static void spend(uint64_t *cost, uint64_t *left)
{
    *cost = MIN(*cost, *left);
    *left -= *cost;
}

/* A full tree cannot give the table, so the two are made to agree on the smaller total. */
static void settle_total(struct snapshot *snapshot)
{
    uint64_t in_table = 0, in_tree = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        in_table += snapshot->functions[i].metrics[METRIC_EXCL];
    for (size_t i = 0; i < snapshot->node_count; i++)
        in_tree += snapshot->nodes[i].excl_ns;
    snapshot->total_ns = in_table = in_tree = MIN(in_table, in_tree);

    for (size_t i = 0; i < snapshot->node_count; i++)
        spend(&snapshot->nodes[i].excl_ns, &in_tree);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &snapshot->functions[i];
        spend(&function->metrics[METRIC_EXCL], &in_table);
        function->metrics[METRIC_INCL] =
            MIN(MAX(function->metrics[METRIC_INCL], function->metrics[METRIC_EXCL]),
                snapshot->total_ns);
    }
    snapshot->gc_ns = MIN(snapshot->gc_ns, snapshot->total_ns);
}

/* Lines add up to at most the cost of their function or path. */
static bool settle_lines(struct snapshot *snapshot)
{
    if (snapshot->line_count == 0 && snapshot->path_line_count == 0)
        return true;
    uint64_t *left = calloc(MAX(snapshot->function_count, snapshot->node_count), sizeof *left);
    if (!left)
        return false;
    for (size_t i = 0; i < snapshot->function_count; i++)
        left[i] = snapshot->functions[i].metrics[METRIC_EXCL];
    for (size_t i = 0; i < snapshot->line_count; i++)
        spend(&snapshot->lines[i].excl_ns, &left[snapshot->lines[i].function]);
    for (size_t i = 0; i < snapshot->node_count; i++)
        left[i] = snapshot->nodes[i].excl_ns;
    for (size_t i = 0; i < snapshot->path_line_count; i++)
        spend(&snapshot->path_lines[i].excl_ns, &left[snapshot->path_lines[i].node]);
    free(left);
    return true;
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

/* An item of the lists below the function is one word that says what it counts, then counters. */
_Static_assert(offsetof(struct line, hits) == sizeof(uint64_t) &&
                   offsetof(struct path_line, excl_ns) == sizeof(uint64_t) &&
                   offsetof(struct opcode, count) == sizeof(uint64_t) &&
                   offsetof(struct opcode_pair, count) == sizeof(uint64_t),
               "a key fills one word");

struct list {
    char *items;
    size_t count, item_size;
};

static uint64_t *word_at(struct list list, size_t item, size_t word)
{
    return (uint64_t *)(list.items + item * list.item_size) + word;
}

/* Inverted, since a map has no key 0. */
static uint64_t key_at(struct list list, size_t item)
{
    uint64_t key;
    memcpy(&key, word_at(list, item, 0), sizeof key);
    return ~key;
}

/* Lists mostly keep their order, so only the items that have moved are looked up. */
static bool subtract_list(struct list list, size_t *count, struct list earlier)
{
    struct map moved;
    if (!map_init(&moved))
        return false;
    bool fits = true;
    for (size_t i = 0; fits && i < earlier.count; i++)
        if (i >= list.count || key_at(earlier, i) != key_at(list, i))
            fits = map_put(&moved, key_at(earlier, i), (uint32_t)i + 1);

    *count = 0;
    for (size_t i = 0; fits && i < list.count; i++) {
        const bool stayed = i < earlier.count && key_at(earlier, i) == key_at(list, i);
        const size_t number = stayed ? i + 1 : map_get(&moved, key_at(list, i));
        uint64_t left = 0;
        for (size_t word = 1; word < list.item_size / sizeof left; word++) {
            reduce(word_at(list, i, word), number ? *word_at(earlier, number - 1, word) : 0);
            left |= *word_at(list, i, word);
        }
        if (left)
            memmove(word_at(list, (*count)++, 0), word_at(list, i, 0), list.item_size);
    }
    map_free(&moved);
    return fits;
}

#define LIST(of, items, count)                                \
    (struct list)                                             \
    {                                                         \
        (char *)(of)->items, (of)->count, sizeof *(of)->items \
    }
#define SUBTRACT(items, count) \
    subtract_list(LIST(snapshot, items, count), &snapshot->count, LIST(earlier, items, count))

bool snapshot_subtract(struct snapshot *snapshot, const struct snapshot *earlier)
{
    const uint64_t whole_ns = snapshot->total_ns;
    subtract_functions(snapshot, earlier);
    if (subtract_nodes(snapshot, earlier) && !(snapshot->notices & NOTICE_TREE_FULL) &&
        !tree_add_up(snapshot, snapshot->functions))
        return false;
    reduce(&snapshot->elapsed_ns, earlier->elapsed_ns);
    reduce(&snapshot->overhead_ns, earlier->overhead_ns);
    reduce(&snapshot->calls, earlier->calls);
    reduce(&snapshot->samples, earlier->samples);
    reduce(&snapshot->samples_discarded, earlier->samples_discarded);
    reduce(&snapshot->gc_ns, earlier->gc_ns);
    settle_total(snapshot);
    drop_spans_before(snapshot, whole_ns - snapshot->total_ns);
    return SUBTRACT(lines, line_count) && SUBTRACT(path_lines, path_line_count) &&
           SUBTRACT(opcodes, opcode_count) && SUBTRACT(pairs, pair_count) && settle_lines(snapshot);
}
