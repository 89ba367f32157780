/*
 * A row begins with some objects, of which none dominates another. Of the objects that these
 * dominate directly, those with the same route begin a child row. Those without a route, and the
 * further links of a chain, join the row itself. So a row has all that its first objects retain.
 */
#include "holders/grouping.h"

#include <stdlib.h>

#include "base/array.h"
#include "holders/steps.h"

enum {
    SMALLEST_ROW_PART = 1 << 16, /* what has less of the heap stays in its parent's row */
    SMALLEST_SHARED_ROW = 256,   /* bytes; most below it are a constant's or a function's aliases */
    MOST_FIELD_ROWS = 100,
    SHORTEST_CHAIN = 3,          /* the height of what a link retains */
    SHORTEST_ELEMENT_CHAIN = 16, /* with less, it may be an array of several dimensions */
};

/* What several roots share and has no row: code, keys, and whatever is too small. */
static const char remainder_label[] = "(the rest)";

/* Objects that are linked through `next`. The root is in no list, so 0 ends one. */
struct object_list {
    uint32_t first, last;
};

struct object_group {
    uint32_t route;
    struct object_list objects;
    uint64_t bytes;
};

/* A row on the path to the one that is being made. */
struct open_row {
    uint32_t row;
    uint32_t shape; /* of the object that its first object is reached from */
    uint8_t depth;
    uint8_t chain_depth; /* a step of a row from this depth on stays in the row; 0 for none */
    struct object_list members; /* those whose children have not been looked at */
    struct object_group *groups;
    size_t group_count, group_capacity;
};

struct grouping {
    struct tree_draft *draft;
    const struct retention *retention;
    const struct routes *routes;
    uint32_t elements_route;
    uint64_t smallest_row;
    uint32_t *first_child, *next; /* by object */
    uint32_t *rows;               /* by object; 0 until it is known */
    uint32_t *group_of;           /* by route: 1 + its group in the innermost open row */
    uint8_t *depth_of;            /* by route: of the innermost open row that has it, or 0 */
    struct open_row path[HOLDERS_MOST_DEPTH + 1];
};

static void append(struct grouping *grouping, struct object_list *list, struct object_list more)
{
    if (!more.first)
        return;
    *(list->first ? &grouping->next[list->last] : &list->first) = more.first;
    list->last = more.last;
    grouping->next[more.last] = 0;
}

static bool add_to_group(struct grouping *grouping, struct open_row *open, struct object_group more)
{
    uint32_t *number = &grouping->group_of[more.route];
    if (!*number) {
        if (!array_reserve(open->groups, open->group_capacity, open->group_count + 1))
            return false;
        open->groups[open->group_count++] = (struct object_group){ .route = more.route };
        *number = (uint32_t)open->group_count;
    }
    append(grouping, &open->groups[*number - 1].objects, more.objects);
    open->groups[*number - 1].bytes += more.bytes;
    return true;
}

static struct object_group take_group(struct object_group *group)
{
    const struct object_group taken = *group;
    *group = (struct object_group){ .route = taken.route };
    return taken;
}

static bool stays_in_row(const struct grouping *grouping, const struct open_row *open,
                         uint32_t route)
{
    return route == ROUTE_NONE ||
           (open->chain_depth && grouping->depth_of[route] >= open->chain_depth);
}

/* `depth` is that of an open row with the same route as the child. */
static bool is_link(const struct grouping *grouping, const struct open_row *open, uint32_t child,
                    uint8_t depth)
{
    const struct retention *retention = grouping->retention;
    if (grouping->routes->by_object[child] == grouping->elements_route)
        return depth == open->depth && retention->heights[child] >= SHORTEST_ELEMENT_CHAIN;
    return retention->heights[child] >= SHORTEST_CHAIN &&
           retention_is_link(retention, retention->dominators[child], child,
                             grouping->path[depth].shape);
}

static void become_chain(struct grouping *grouping, struct open_row *open, uint8_t depth)
{
    open->chain_depth = depth;
    grouping->draft->tree.rows[open->row].kind = HOLDER_ELEMENTS;
    for (size_t i = 0; i < open->group_count; i++)
        if (stays_in_row(grouping, open, open->groups[i].route))
            append(grouping, &open->members, take_group(&open->groups[i]).objects);
}

static bool sort_children(struct grouping *grouping, struct open_row *open, uint32_t parent)
{
    grouping->rows[parent] = open->row;
    for (uint32_t child = grouping->first_child[parent], next; child; child = next) {
        const struct object_group one = { grouping->routes->by_object[child],
                                          { child, child },
                                          grouping->retention->bytes[child] };
        const uint8_t depth = grouping->depth_of[one.route];
        next = grouping->next[child];
        if (depth && !stays_in_row(grouping, open, one.route) &&
            is_link(grouping, open, child, depth))
            become_chain(grouping, open, depth);
        if (stays_in_row(grouping, open, one.route))
            append(grouping, &open->members, one.objects);
        else if (!add_to_group(grouping, open, one))
            return false;
    }
    return true;
}

static bool is_field(const struct grouping *grouping, const struct object_group *group)
{
    const struct route *route = &grouping->routes->items[group->route];
    return group->objects.first && route->length == 1 && !route->is_cut &&
           graph_has_name(route->last);
}

/* Many small tables, each with keys of its own, would make as many rows. */
static bool fold_field_groups(struct grouping *grouping, struct open_row *open)
{
    size_t count = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < open->group_count; i++) {
        count += is_field(grouping, &open->groups[i]);
        bytes += is_field(grouping, &open->groups[i]) ? open->groups[i].bytes : 0;
    }
    for (size_t i = 0; count > MOST_FIELD_ROWS && i < open->group_count; i++) {
        if (!is_field(grouping, &open->groups[i]) ||
            retention_stands_out(open->groups[i].bytes, bytes, count))
            continue;
        struct object_group group = take_group(&open->groups[i]);
        group.route = grouping->elements_route;
        if (!add_to_group(grouping, open, group))
            return false;
    }
    return true;
}

static bool make_groups(struct grouping *grouping, struct open_row *open)
{
    while (open->members.first) {
        const uint32_t member = open->members.first;
        open->members.first = grouping->next[member];
        if (!sort_children(grouping, open, member))
            return false;
    }
    if (open->depth > 0 && !fold_field_groups(grouping, open))
        return false;
    for (size_t i = 0; i < open->group_count; i++)
        grouping->group_of[open->groups[i].route] = 0;
    return true;
}

static bool deserves_row(const struct grouping *grouping, const struct object_group *group)
{
    return group->objects.first && group->bytes >= grouping->smallest_row &&
           (grouping->routes->items[group->route].length == 1 ||
            group->bytes >= SMALLEST_SHARED_ROW);
}

static void put_in_row(struct grouping *grouping, struct object_list objects, uint32_t row)
{
    for (uint32_t object = objects.first; object; object = grouping->next[object])
        grouping->rows[object] = row;
}

/* NOLINTNEXTLINE(misc-no-recursion): HOLDERS_MOST_DEPTH bounds it */
static bool make_child_rows(struct grouping *grouping, struct open_row *parent)
{
    const struct retention *retention = grouping->retention;
    for (size_t i = 0; i < parent->group_count && parent->depth < HOLDERS_MOST_DEPTH; i++) {
        const struct object_group *group = &parent->groups[i];
        const struct route *route = &grouping->routes->items[group->route];
        if (route->last.step == STEP_OWN) {
            put_in_row(grouping, group->objects, HOLDERS_NO_ROW);
            continue;
        }
        if (!deserves_row(grouping, group))
            continue;
        struct open_row *open = parent + 1;
        char label[HOLDERS_LABEL_SIZE];
        routes_spell(grouping->routes, retention->graph, group->route, label);
        open->depth = parent->depth + 1;
        open->chain_depth = 0;
        open->shape = retention_shape(retention, retention->dominators[group->objects.first]);
        open->members = group->objects;
        open->group_count = 0;
        const uint8_t outer_depth = grouping->depth_of[group->route];
        grouping->depth_of[group->route] = open->depth;
        if (!draft_row(grouping->draft, parent->row, label,
                       route->is_cut ? HOLDER_OTHER : step_forms[route->last.step].kind,
                       &open->row) ||
            !make_groups(grouping, open) || !make_child_rows(grouping, open))
            return false;
        grouping->depth_of[group->route] = outer_depth;
    }
    return true;
}

static bool make_rows(struct grouping *grouping)
{
    const uint32_t *dominators = grouping->retention->dominators;
    const size_t count = grouping->retention->graph->object_count;
    for (uint32_t object = (uint32_t)count - 1; object > WALK_ROOT; object--) {
        grouping->next[object] = grouping->first_child[dominators[object]];
        grouping->first_child[dominators[object]] = object;
    }
    struct open_row *root = grouping->path;
    uint32_t remainder;
    if (!draft_row(grouping->draft, 0, "", HOLDER_OTHER, &root->row) ||
        !draft_row(grouping->draft, 0, remainder_label, HOLDER_OTHER, &remainder) ||
        !sort_children(grouping, root, WALK_ROOT) || !make_groups(grouping, root) ||
        !make_child_rows(grouping, root))
        return false;
    grouping->rows[WALK_ROOT] = remainder;
    for (size_t object = 1; object < count; object++)
        if (grouping->rows[object] == 0)
            grouping->rows[object] = grouping->rows[dominators[object]];
    return true;
}

uint32_t *grouping_make_rows(struct tree_draft *draft, const struct retention *retention,
                             struct routes *routes)
{
    const size_t count = retention->graph->object_count;
    struct grouping grouping = { draft, retention, routes,
                                 .smallest_row = retention->bytes[WALK_ROOT] / SMALLEST_ROW_PART };
    if (!routes_of_step(routes, retention->graph, STEP_ELEMENT, &grouping.elements_route))
        return NULL;
    grouping.first_child = calloc(count, sizeof *grouping.first_child);
    grouping.next = calloc(count, sizeof *grouping.next);
    grouping.rows = calloc(count, sizeof *grouping.rows);
    grouping.group_of = calloc(routes->numbers.count, sizeof *grouping.group_of);
    grouping.depth_of = calloc(routes->numbers.count, sizeof *grouping.depth_of);
    if (!grouping.first_child || !grouping.next || !grouping.rows || !grouping.group_of ||
        !grouping.depth_of || !make_rows(&grouping)) {
        free(grouping.rows);
        grouping.rows = NULL;
    }
    for (size_t depth = 0; depth < ARRAY_LENGTH(grouping.path); depth++)
        free(grouping.path[depth].groups);
    free(grouping.first_child);
    free(grouping.next);
    free(grouping.group_of);
    free(grouping.depth_of);
    return grouping.rows;
}
