#include "profile/call_log.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/portion.h"
#include "base/sort.h"

enum {
    MOST_RANGE_ENTRIES = 256,
    MOST_DRAFT_NODES = 384,
    DEEPEST_TREE = 24,
};

static uint64_t weight_of(const struct call_log_entry *entry)
{
    return entry->time.ns + entry->suspended_ns;
}

static bool reach(struct call_log_index *index, size_t count)
{
    if (!array_reserve(index->places, index->capacity, count))
        return false;
    for (; index->count < count; index->count++)
        index->places[index->count] = 0;
    return true;
}

/* A place in the index is believed only if the entry there has that node, so none is cleared. */
static size_t add_up(struct call_log_entry *entries, struct call_log_range range, size_t to,
                     uint32_t *places)
{
    size_t end = to;
    for (size_t i = range.first; i < range.end; i++) {
        const struct call_log_entry entry = entries[i];
        const size_t place = places[entry.node];
        if (place >= to && place < end && entries[place].node == entry.node) {
            duration_add(&entries[place].time, entry.time);
            entries[place].suspended_ns += entry.suspended_ns;
        } else {
            places[entry.node] = (uint32_t)end;
            entries[end++] = entry;
        }
    }
    return end;
}

static void lift(struct call_log_entry *entry, const struct paths *paths, uint32_t depth)
{
    /* An (other paths) node stands for any number of frames, so its callers' depths are unknown. */
    if (paths_is_overflow(paths, entry->node))
        entry->depth = MIN(entry->depth, depth);
    for (; entry->depth > depth; entry->depth--)
        entry->node = paths->nodes[entry->node].parent;
}

size_t call_log_compact(struct call_log *log, struct call_log_range range, size_t to,
                        const struct paths *paths, struct call_log_index *index)
{
    if (!reach(index, paths->count))
        return to;
    range =
        (struct call_log_range){ to, add_up(log->entries, range, to, index->places), range.depth };
    for (uint32_t levels = DEEPEST_TREE; range.end - to > MOST_RANGE_ENTRIES && levels > 0;) {
        levels = levels * 2 / 3;
        uint64_t total = 0;
        for (size_t i = to; i < range.end; i++)
            total += weight_of(&log->entries[i]);
        for (size_t i = to; i < range.end; i++)
            if (weight_of(&log->entries[i]) <= total / (MOST_RANGE_ENTRIES / 2))
                lift(&log->entries[i], paths, range.depth + levels);
        range.end = add_up(log->entries, range, to, index->places);
    }
    return MIN(range.end, to + MOST_RANGE_ENTRIES);
}

/* The tree before its smallest paths are folded. */
struct draft {
    struct slow_node nodes[MOST_DRAFT_NODES];
    uint32_t count;
};

/* With no room for it, its parent. */
static uint32_t find_child(struct draft *draft, uint32_t parent, uint32_t function)
{
    for (uint32_t i = parent + 1; i < draft->count; i++)
        if (draft->nodes[i].parent == parent && draft->nodes[i].function == function)
            return i;
    if (draft->count == MOST_DRAFT_NODES)
        return parent;
    draft->nodes[draft->count] = (struct slow_node){ .parent = parent, .function = function };
    return draft->count++;
}

/* Until the draft is scaled, `excl_ns` leaves out the wait. */
static void add_entry(struct draft *draft, struct call_log_entry entry, uint32_t depth,
                      const struct paths *paths)
{
    uint32_t functions[DEEPEST_TREE], count = 0;
    lift(&entry, paths, depth + (paths_is_overflow(paths, entry.node) ? 1 : DEEPEST_TREE));
    for (; entry.depth > depth && entry.node != TREE_ROOT; lift(&entry, paths, entry.depth - 1))
        functions[count++] = paths->nodes[entry.node].function;
    uint32_t index = 0;
    while (count > 0) {
        const uint32_t child = find_child(draft, index, functions[--count]);
        if (child == index)
            break;
        index = child;
    }
    struct slow_node *node = &draft->nodes[index];
    node->excl_ns += entry.time.ns - entry.time.wait_ns;
    node->wait_ns += entry.time.wait_ns;
    node->suspended_ns += entry.suspended_ns;
}

static uint64_t *time_at(struct draft *draft, uint32_t node, size_t offset)
{
    return (uint64_t *)((char *)&draft->nodes[node] + offset);
}

/* Makes one time add up to `amount`. If no path has any of it, the call itself gets all. */
static void scale(struct draft *draft, size_t offset, uint64_t amount)
{
    struct portions portions = { .amount = amount };
    for (uint32_t i = 0; i < draft->count; i++)
        portions.whole += *time_at(draft, i, offset);
    for (uint32_t i = 0; i < draft->count; i++)
        *time_at(draft, i, offset) = portions_next(&portions, *time_at(draft, i, offset));
}

static uint64_t running_in(const struct draft *draft, uint32_t function)
{
    bool is_within[MOST_DRAFT_NODES] = { false };
    uint64_t ns = 0;
    for (uint32_t i = 0; i < draft->count; i++) {
        is_within[i] = is_within[draft->nodes[i].parent] || draft->nodes[i].function == function;
        ns += is_within[i] ? draft->nodes[i].excl_ns : 0;
    }
    return ns;
}

/* Keeps the paths with the most inclusive time. The sort is stable, so a parent comes first. */
static uint32_t prune(const struct draft *draft, struct slow_node tree[CALL_LOG_TREE_NODES])
{
    struct keyed order[2 * MOST_DRAFT_NODES];
    for (uint32_t i = 0; i < draft->count; i++) {
        const struct slow_node *node = &draft->nodes[i];
        order[i] = (struct keyed){ node->excl_ns + node->wait_ns + node->suspended_ns, i };
    }
    for (uint32_t i = draft->count; i-- > 0;) {
        order[draft->nodes[i].parent].key += i > 0 ? order[i].key : 0;
        order[i].key = ~order[i].key;
    }
    sort_keyed(order, draft->count, &order[draft->count]);
    uint32_t places[MOST_DRAFT_NODES] = { 0 }, count = 0;
    for (uint32_t i = 0; i < draft->count; i++) {
        const struct slow_node *node = &draft->nodes[order[i].index];
        uint32_t place = places[node->parent];
        if (i == 0 || (count < CALL_LOG_TREE_NODES && order[i].key != UINT64_MAX)) {
            tree[count] = (struct slow_node){ .parent = place, .function = node->function };
            place = count++;
        }
        places[order[i].index] = place;
        tree[place].excl_ns += node->excl_ns + node->wait_ns;
        tree[place].wait_ns += node->wait_ns;
        tree[place].suspended_ns += node->suspended_ns;
    }
    return count;
}

uint32_t call_log_read_tree(const struct call_log *log, struct call_log_range range,
                            const struct paths *paths, uint32_t gc_function, struct slow_call *call,
                            struct slow_node tree[CALL_LOG_TREE_NODES])
{
    struct draft draft;
    draft.nodes[0] = (struct slow_node){ .function = call->function };
    draft.count = 1;
    for (size_t i = range.first; i < range.end; i++)
        if (log->entries[i].depth >= range.depth)
            add_entry(&draft, log->entries[i], range.depth, paths);
    uint64_t *parts = call->parts_ns;
    scale(&draft, offsetof(struct slow_node, excl_ns), parts[PART_RUNNING]);
    scale(&draft, offsetof(struct slow_node, wait_ns), parts[PART_WAITING]);
    scale(&draft, offsetof(struct slow_node, suspended_ns), parts[PART_SUSPENDED]);
    parts[PART_GC] = running_in(&draft, gc_function);
    parts[PART_RUNNING] -= parts[PART_GC];
    return prune(&draft, tree);
}
