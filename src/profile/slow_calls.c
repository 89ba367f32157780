#include "profile/slow_calls.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/sort.h"

void slow_calls_free(struct slow_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        free(calls->items[i].tree);
    free(calls->items);
    free(calls->groups);
    map_free(&calls->groups_by_function);
    *calls = (struct slow_calls){ 0 };
}

bool slow_calls_wants(const struct slow_calls *calls, uint32_t function, uint64_t elapsed_ns)
{
    if (calls->count == 0)
        return true;
    const struct map_entry *entry = map_slot(&calls->groups_by_function, function);
    const struct slow_group group =
        entry->key ? calls->groups[entry->value] : (struct slow_group){ 0 };
    if (group.count > 0 && elapsed_ns > group.shortest_ns)
        return true;
    return group.count < SLOW_CALLS_PER_FUNCTION &&
           elapsed_ns / (group.count + 1) > calls->least_worth;
}

static bool is_most_of(uint64_t part_ns, uint64_t whole_ns)
{
    return part_ns >= whole_ns - whole_ns / 4;
}

/* Whether `inner` was called by `outer`, maybe through others, and took most of its time. */
static bool explains(const struct kept_call *inner, const struct kept_call *outer)
{
    const struct slow_call *callee = &inner->call, *caller = &outer->call;
    /* A coroutine that ran throughout, while the other did too, was resumed by it. */
    const bool is_beneath = inner->thread == outer->thread ||
                            !(callee->parts_ns[PART_SUSPENDED] | caller->parts_ns[PART_SUSPENDED]);
    return callee->track == caller->track && is_beneath && callee->start_ns >= caller->start_ns &&
           callee->start_ns + callee->elapsed_ns <= caller->start_ns + caller->elapsed_ns &&
           is_most_of(callee->elapsed_ns, caller->elapsed_ns);
}

static void remove_call(struct slow_calls *calls, struct kept_call *item)
{
    const uint32_t place = item->group;
    struct slow_group *group = &calls->groups[place];
    const struct kept_call removed = *item;
    *item = calls->items[--calls->count];
    free(removed.tree);
    group->count--;
    group->shortest_ns = UINT64_MAX;
    for (size_t i = 0; i < calls->count; i++)
        if (calls->items[i].group == place)
            group->shortest_ns = MIN(group->shortest_ns, calls->items[i].call.elapsed_ns);
}

/* The call that has to go now that `added` is there, which may be that one; or NULL. */
static struct kept_call *find_surplus(struct slow_calls *calls, const struct kept_call *added)
{
    const struct slow_group *group = &calls->groups[added->group];
    struct kept_call *shortest = NULL, *cheapest = NULL;
    uint64_t least_worth = UINT64_MAX;
    for (struct kept_call *item = calls->items; item < calls->items + calls->count; item++) {
        /* The levels of one recursion are one slow call. */
        if (item->group == added->group && item != added && explains(item, added))
            return item;
        if (item->group == added->group && item->call.elapsed_ns == group->shortest_ns)
            shortest = item;
        const struct slow_group *own = &calls->groups[item->group];
        if (calls->count > SLOW_CALLS_LIMIT && item->call.elapsed_ns == own->shortest_ns &&
            own->shortest_ns / own->count < least_worth) {
            least_worth = own->shortest_ns / own->count;
            cheapest = item;
        }
    }
    if (group->count > SLOW_CALLS_PER_FUNCTION)
        return shortest;
    calls->least_worth = cheapest ? least_worth : 0;
    return cheapest;
}

void slow_calls_add(struct slow_calls *calls, const struct slow_call *call, uint32_t thread,
                    const struct slow_node *tree)
{
    const size_t groups = calls->groups_by_function.count;
    uint32_t place;
    if (!array_reserve(calls->items, calls->capacity, calls->count + 1) ||
        !array_reserve(calls->groups, calls->group_capacity, groups + 1) ||
        !map_number(&calls->groups_by_function, call->function, &place))
        return;
    calls->groups[groups] = (struct slow_group){ .shortest_ns = UINT64_MAX };
    struct kept_call *added = &calls->items[calls->count];
    *added = (struct kept_call){ *call, thread, place, calls->last_serial++,
                                 array_copy(tree, call->node_count, sizeof *tree) };
    if (!added->tree)
        return;
    calls->count++;
    calls->groups[place].count++;
    calls->groups[place].shortest_ns = MIN(calls->groups[place].shortest_ns, call->elapsed_ns);
    struct kept_call *surplus = find_surplus(calls, added);
    if (surplus)
        remove_call(calls, surplus);
}

/* A C function, such as pcall, and a chunk say least about what was slow. */
static bool is_telling(const struct function *function)
{
    return function->kind == FUNCTION_LUA && function->line > 0;
}

/* Of a chain, the outermost telling call stays listed. Its tree shows the others. */
static void mark_duplicates(const struct slow_calls *calls, const struct keyed *order,
                            struct snapshot *snapshot)
{
    struct slow_call *listed = snapshot->slow_calls;
    for (size_t i = 0; i < calls->count; i++) {
        for (size_t j = i + 1;
             j < calls->count && is_most_of(listed[j].elapsed_ns, listed[i].elapsed_ns); j++) {
            if (listed[j].start_ns - listed[i].start_ns > listed[i].elapsed_ns ||
                !explains(&calls->items[order[j].index], &calls->items[order[i].index]))
                continue;
            const bool keeps_inner = is_telling(&snapshot->functions[listed[j].function]) &&
                                     !is_telling(&snapshot->functions[listed[i].function]);
            listed[keeps_inner ? i : j].is_duplicate = true;
        }
    }
}

bool slow_calls_read(const struct slow_calls *calls, struct snapshot *snapshot)
{
    size_t nodes = 0;
    for (size_t i = 0; i < calls->count; i++)
        nodes += calls->items[i].call.node_count;
    struct keyed *order = sort_allocate(calls->count);
    snapshot->slow_calls = malloc((calls->count + 1) * sizeof *snapshot->slow_calls);
    snapshot->slow_nodes = malloc((nodes + 1) * sizeof *snapshot->slow_nodes);
    if (!order || !snapshot->slow_calls || !snapshot->slow_nodes) {
        free(order);
        return false;
    }
    /* Of two that are as long, the caller comes first. It ended last. */
    for (uint32_t i = 0; i < calls->count; i++)
        order[i] = (struct keyed){ ~calls->items[i].serial, i };
    sort_keyed(order, calls->count, order + calls->count);
    for (size_t i = 0; i < calls->count; i++)
        order[i].key = ~calls->items[order[i].index].call.elapsed_ns;
    sort_keyed(order, calls->count, order + calls->count);
    for (size_t i = 0; i < calls->count; i++) {
        const struct kept_call *item = &calls->items[order[i].index];
        struct slow_call *call = &snapshot->slow_calls[snapshot->slow_call_count++];
        *call = item->call;
        call->first_node = (uint32_t)snapshot->slow_node_count;
        for (size_t k = 0; k < call->node_count; k++)
            snapshot->slow_nodes[snapshot->slow_node_count++] = item->tree[k];
    }
    mark_duplicates(calls, order, snapshot);
    free(order);
    return true;
}
