#include "profile/single_call_lists.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/sort.h"
#include "profile/histogram.h"
#include "profile/slices.h"
#include "profile/slow_calls.h"
#include "profile/strips.h"

enum {
    MOST_SUSPENSIONS = 1024
};

/* A sum of profiles, and a snapshot with its open calls, may have more than a recorder keeps. */
/* clang-format off */
const struct single_call_list single_call_lists[SINGLE_CALL_LIST_COUNT] = {
    { .id = LIST_STRIP_POINTS, .most = (size_t)2 * STRIPS_LIMIT * STRIP_POINTS,
      .function = offsetof(struct strip_point, function),
      .track = offsetof(struct strip_point, track),
      .moment = offsetof(struct strip_point, start_ns),
      .length = offsetof(struct strip_point, elapsed_ns) },
    { .id = LIST_SLOW_CALLS, .most = (size_t)8 * SLOW_CALLS_LIMIT,
      .function = offsetof(struct slow_call, function), .track = offsetof(struct slow_call, track),
      .moment = offsetof(struct slow_call, start_ns),
      .length = offsetof(struct slow_call, elapsed_ns), .parts = LIST_SLOW_NODES,
      .first_part = offsetof(struct slow_call, first_node),
      .part_count = offsetof(struct slow_call, node_count) },
    { .id = LIST_SLOW_NODES, .most = SIZE_MAX, .function = offsetof(struct slow_node, function),
      .track = NO_FIELD, .moment = NO_FIELD, .length = NO_FIELD },
    { .id = LIST_SUSPENSIONS, .most = MOST_SUSPENSIONS, .function = NO_FIELD,
      .track = offsetof(struct suspension, track), .moment = NO_FIELD,
      .length = offsetof(struct suspension, longest_ns), .parts = LIST_SUSPENDED_FRAMES,
      .first_part = offsetof(struct suspension, first_frame),
      .part_count = offsetof(struct suspension, depth) },
    { .id = LIST_SUSPENDED_FRAMES, .most = SIZE_MAX,
      .function = offsetof(struct suspended_frame, function), .track = NO_FIELD,
      .moment = NO_FIELD, .length = NO_FIELD },
    { .id = LIST_SLICES, .most = (size_t)4 * SLICES_LIMIT,
      .function = offsetof(struct slice, function), .track = offsetof(struct slice, track),
      .moment = offsetof(struct slice, start_ns), .length = offsetof(struct slice, ns) },
    { .id = LIST_HEAP_POINTS, .most = (size_t)4 * HEAP_POINTS_LIMIT, .function = NO_FIELD,
      .track = offsetof(struct heap_point, track), .moment = offsetof(struct heap_point, at_ns),
      .length = NO_FIELD },
};
/* clang-format on */

static const struct single_call_list *const lists_end = single_call_lists + SINGLE_CALL_LIST_COUNT;

static void move_item(struct snapshot_list list, size_t to, size_t from)
{
    if (to != from)
        memcpy(list_index(list, to, 0), list_index(list, from, 0), list.item_size);
}

void single_call_lists_move_tracks(struct snapshot *snapshot, track_mover *move,
                                   const void *context)
{
    for (const struct single_call_list *kind = single_call_lists; kind < lists_end; kind++) {
        if (kind->track == NO_FIELD)
            continue;
        struct snapshot_list list = snapshot_get_list(snapshot, kind->id);
        size_t kept = 0;
        for (size_t i = 0; i < list.count; i++)
            if (move(context, list_index(list, i, kind->track)))
                move_item(list, kept++, i);
        list.count = kept;
        snapshot_set_list(snapshot, kind->id, list);
    }
}

void single_call_lists_drop_before(struct snapshot *snapshot, uint64_t moment_ns)
{
    snapshot->window_start_ns = moment_ns;
    for (const struct single_call_list *kind = single_call_lists; kind < lists_end; kind++) {
        if (kind->moment == NO_FIELD)
            continue;
        struct snapshot_list list = snapshot_get_list(snapshot, kind->id);
        size_t kept = 0;
        for (size_t i = 0; i < list.count; i++) {
            const uint64_t ns = kind->length == NO_FIELD ? 0 : *list_counter(list, i, kind->length);
            if (*list_counter(list, i, kind->moment) + ns > moment_ns)
                move_item(list, kept++, i);
        }
        list.count = kept;
        snapshot_set_list(snapshot, kind->id, list);
    }
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        struct slice *slice = &snapshot->slices[i];
        const uint64_t cut_ns = moment_ns - MIN(slice->start_ns, moment_ns);
        slice->start_ns += cut_ns;
        slice->ns -= cut_ns;
    }
}

/* The items of a list while they are put in order. Each sort is stable. */
struct ordering {
    struct snapshot_list list;
    struct keyed *keys;
    size_t count;
};

enum field_order {
    RISING_INDEX,
    RISING_TIME,
    FALLING_TIME,
};

static void order_by(struct ordering *ordering, size_t offset, enum field_order order)
{
    bool is_ordered = true;
    for (struct keyed *key = ordering->keys; key < ordering->keys + ordering->count; key++) {
        key->key = order == RISING_INDEX ? *list_index(ordering->list, key->index, offset)
                                         : *list_counter(ordering->list, key->index, offset);
        key->key = order == FALLING_TIME ? ~key->key : key->key;
        is_ordered &= key == ordering->keys || key[-1].key <= key->key;
    }
    if (!is_ordered)
        sort_keyed(ordering->keys, ordering->count, ordering->keys + ordering->list.count);
}

/* Whether each function's points are adjacent and in order, and so need no sorting. */
static bool strips_are_in_order(const struct snapshot *snapshot)
{
    struct map seen = { 0 };
    bool is_ordered = true;
    for (size_t i = 0; is_ordered && i < snapshot->strip_point_count; i++) {
        const struct strip_point *point = &snapshot->strip_points[i];
        const size_t count = seen.count;
        uint32_t number;
        if (i > 0 && point->function == point[-1].function)
            is_ordered = point->start_ns >= point[-1].start_ns;
        else
            is_ordered = map_number(&seen, ~(uint64_t)point->function, &number) && number == count;
    }
    map_free(&seen);
    return is_ordered;
}

static void order_items(const struct single_call_list *kind, struct ordering *ordering)
{
    if (kind->length != NO_FIELD && (kind->parts || ordering->count > kind->most))
        order_by(ordering, kind->length, FALLING_TIME);
    ordering->count = MIN(ordering->count, kind->most);
    if (kind->parts)
        return;
    if (kind->id == LIST_SLICES)
        order_by(ordering, offsetof(struct slice, depth), RISING_INDEX);
    order_by(ordering, kind->moment, RISING_TIME);
    order_by(ordering, kind->id == LIST_STRIP_POINTS ? kind->function : kind->track, RISING_INDEX);
}

/* Leaves only the parts that belong to an item. */
static bool pack_parts(struct snapshot *snapshot, const struct single_call_list *kind)
{
    const struct snapshot_list list = snapshot_get_list(snapshot, kind->id);
    const struct snapshot_list old = snapshot_get_list(snapshot, kind->parts);
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++)
        count += *list_index(list, i, kind->part_count);
    struct snapshot_list parts = { malloc((count + 1) * old.item_size), 0, old.item_size };
    if (!parts.items)
        return false;
    for (size_t i = 0; i < list.count; i++) {
        uint32_t *first = list_index(list, i, kind->first_part);
        const size_t own = *list_index(list, i, kind->part_count);
        memcpy(list_index(parts, parts.count, 0), list_index(old, *first, 0), own * old.item_size);
        *first = (uint32_t)parts.count;
        parts.count += own;
    }
    free(old.items);
    snapshot_set_list(snapshot, kind->parts, parts);
    return true;
}

static bool tidy_list(struct snapshot *snapshot, const struct single_call_list *kind)
{
    const struct snapshot_list old = snapshot_get_list(snapshot, kind->id);
    if (kind->track == NO_FIELD || old.count == 0 ||
        (kind->id == LIST_STRIP_POINTS && old.count <= kind->most && strips_are_in_order(snapshot)))
        return true;
    struct ordering ordering = { old, sort_allocate(old.count), old.count };
    struct snapshot_list list = { malloc(old.count * old.item_size), 0, old.item_size };
    if (!ordering.keys || !list.items) {
        free(ordering.keys);
        free(list.items);
        return false;
    }
    for (uint32_t i = 0; i < old.count; i++)
        ordering.keys[i].index = i;
    order_items(kind, &ordering);
    for (; list.count < ordering.count; list.count++)
        memcpy(list_index(list, list.count, 0), list_index(old, ordering.keys[list.count].index, 0),
               list.item_size);
    free(ordering.keys);
    free(old.items);
    snapshot_set_list(snapshot, kind->id, list);
    return !kind->parts || pack_parts(snapshot, kind);
}

bool single_call_lists_tidy(struct snapshot *snapshot)
{
    bool fits = true;
    for (const struct single_call_list *kind = single_call_lists; kind < lists_end; kind++) {
        while (kind->id == LIST_HEAP_POINTS && snapshot->heap_point_count > kind->most)
            snapshot->heap_point_count =
                slices_halve_heap_points(snapshot->heap_points, snapshot->heap_point_count);
        fits = fits && tidy_list(snapshot, kind);
    }
    return fits;
}

void single_call_lists_clear(struct snapshot *snapshot)
{
    snapshot->bucket_count = 0;
    for (const struct single_call_list *kind = single_call_lists; kind < lists_end; kind++) {
        struct snapshot_list list = snapshot_get_list(snapshot, kind->id);
        list.count = 0;
        snapshot_set_list(snapshot, kind->id, list);
    }
}

/* Over a century of nanoseconds, and small enough that adding a few figures cannot overflow. */
static const uint64_t largest_figure = UINT64_MAX / 4;

static bool list_is_sound(const struct snapshot *snapshot, const struct single_call_list *kind)
{
    const struct snapshot_list list = snapshot_get_list(snapshot, kind->id);
    const size_t part_count = snapshot_get_list(snapshot, kind->parts).count;
    size_t parts_used = 0;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < list.count; i++) {
        if (kind->function != NO_FIELD)
            is_sound &= *list_index(list, i, kind->function) < snapshot->function_count;
        if (kind->track != NO_FIELD) {
            const uint32_t track = *list_index(list, i, kind->track);
            is_sound &= track < snapshot->track_count || track == TRACK_UNKNOWN;
        }
        if (kind->moment != NO_FIELD)
            is_sound &= *list_counter(list, i, kind->moment) <= largest_figure;
        if (kind->length != NO_FIELD)
            is_sound &= *list_counter(list, i, kind->length) <= largest_figure;
        if (kind->parts) {
            const size_t own = *list_index(list, i, kind->part_count);
            parts_used += own;
            is_sound &= own > 0 && parts_used <= part_count &&
                        *list_index(list, i, kind->first_part) <= part_count - own;
        }
    }
    return is_sound;
}

/* Takes a part out of what is left of a whole. False if it does not fit. */
static bool spend(uint64_t *left, uint64_t part)
{
    const bool fits = part <= *left;
    *left -= MIN(part, *left);
    return fits;
}

static bool slow_call_is_sound(const struct snapshot *snapshot, const struct slow_call *call)
{
    const uint64_t *parts = call->parts_ns;
    const struct slow_node *tree = &snapshot->slow_nodes[call->first_node];
    uint64_t left_ns = call->elapsed_ns;
    bool is_sound = call->elapsed_ns >= SHORTEST_SLOW_NS && tree->function == call->function;
    for (enum call_part part = 0; part < PART_COUNT; part++)
        is_sound &= spend(&left_ns, parts[part]);
    uint64_t running_ns = parts[PART_RUNNING] + parts[PART_GC], wait_ns = parts[PART_WAITING],
             suspended_ns = parts[PART_SUSPENDED];
    for (uint32_t i = 0; is_sound && i < call->node_count; i++)
        is_sound = tree[i].parent < MAX(i, 1) && tree[i].wait_ns <= tree[i].excl_ns &&
                   spend(&running_ns, tree[i].excl_ns - tree[i].wait_ns) &&
                   spend(&wait_ns, tree[i].wait_ns) && spend(&suspended_ns, tree[i].suspended_ns);
    return is_sound && (left_ns | running_ns | wait_ns | suspended_ns) == 0;
}

static bool figures_are_sound(const struct snapshot *snapshot)
{
    bool is_sound = snapshot->window_start_ns <= largest_figure;
    uint64_t left = largest_figure;
    for (size_t i = 0; i < snapshot->strip_point_count; i++) {
        const struct strip_point *point = &snapshot->strip_points[i];
        is_sound &= point->count > 0 && spend(&left, point->count) &&
                    point->elapsed_ns <= point->total_ns && spend(&left, point->total_ns);
    }
    for (size_t i = 0; i < snapshot->suspension_count; i++) {
        const struct suspension *item = &snapshot->suspensions[i];
        is_sound &=
            item->count > 0 && spend(&left, item->count) && item->shortest_ns <= item->longest_ns;
    }
    for (size_t i = 0; i < snapshot->heap_point_count; i++)
        is_sound &= snapshot->heap_points[i].bytes <= largest_figure;
    for (size_t i = 0; i < snapshot->slow_call_count; i++)
        is_sound &= slow_call_is_sound(snapshot, &snapshot->slow_calls[i]);
    return is_sound;
}

const char *single_call_lists_fault(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->bucket_count; i++)
        if (snapshot->buckets[i].index >= HISTOGRAM_BUCKETS ||
            (snapshot->buckets[i].index > 0 && snapshot->buckets[i].begun > 0))
            return "a bucket of elapsed times is impossible";
    for (const struct single_call_list *kind = single_call_lists; kind < lists_end; kind++)
        if (!list_is_sound(snapshot, kind))
            return "a single call belongs nowhere";
    return figures_are_sound(snapshot) ? NULL : "the times of a single call are impossible";
}
