#include "ui/track_tree.h"

#include <stdlib.h>

#include "base/sort.h"
#include "profile/cpu_clock.h"

/* Tracks that are neighbours once they are sorted by process and thread. */
struct group {
    struct track_node node;
    const struct keyed *first, *end;
    uint64_t rank; /* siblings are in rising order of this, and then of `text` */
    const char *text;
    bool reversed;
};

struct track_tree_builder {
    const struct track_tree_options *options;
    struct track_tree *tree;
    struct group *spare; /* the groups of the levels that are being added lie before it */
};

static const struct track_summary *track_at(const struct track_tree_builder *builder,
                                            const struct keyed *item)
{
    return &builder->options->snapshot->tracks[item->index];
}

/* Finished tracks go last. Within either part the order is by run, pid and tid. */
static void sort_tracks(const struct track_summary *tracks, struct keyed *items, size_t count)
{
    for (struct keyed *item = items; item < items + count; item++)
        item->key = (uint64_t)tracks[item->index].pid << 32 | (uint32_t)tracks[item->index].tid;
    sort_keyed(items, count, items + count);
    for (struct keyed *item = items; item < items + count; item++)
        item->key = (uint64_t)(tracks[item->index].activity == TRACK_FINISHED) << 32 |
                    tracks[item->index].run;
    sort_keyed(items, count, items + count);
}

static int activity_rank(enum track_activity activity)
{
    static const int ranks[] = { [TRACK_RUNNING] = 5, [TRACK_WAITING] = 4, [TRACK_STOPPED] = 3,
                                 [TRACK_PAUSED] = 2,  [TRACK_IDLE] = 1,    [TRACK_FINISHED] = 0 };
    return ranks[activity];
}

static void add_track(struct track_node *node, const struct track_tree_options *options,
                      size_t index)
{
    const struct snapshot *snapshot = options->snapshot;
    const struct track_summary *track = &snapshot->tracks[index];
    if (track->id > node->newest->id)
        node->newest = track;
    if (track_stats_is_busier(options->stats, snapshot, index,
                              (size_t)(node->busiest - snapshot->tracks)))
        node->busiest = track;
    if (activity_rank(track->activity) > activity_rank(node->activity))
        node->activity = track->activity;
    if (strcmp(node->lua, track->lua) != 0)
        node->lua = "";
    node->has_sampled |= (track->mode & CONTENT_SAMPLES) != 0;
    node->has_traced |= !contents_are_only_sampled(track->mode);
    node->states += track->count;
    node->calls += track->calls;
    node->time_ns += time_on_clock(snapshot, options->clock, track->total_ns, track->wait_ns);
    node->wait_ns += options->clock == PROFILE_CLOCK_WALL ? track->wait_ns : 0;
    node->heap_bytes += track->heap_bytes;
}

static uint64_t rank_of(const struct track_node *node, enum track_order order)
{
    const struct track_summary *track = node->newest;
    const uint64_t ranks[TRACK_ORDER_COUNT] = {
        [TRACK_ORDER_PID] = (uint64_t)track->run << 32 |
                            (uint32_t)(node->kind == TRACK_SET_THREAD ? track->tid : track->pid),
        [TRACK_ORDER_RATE] = ~node->calls_per_second,
        [TRACK_ORDER_CALLS] = ~node->calls,
        [TRACK_ORDER_TIME] = ~node->time_ns,
        [TRACK_ORDER_HEAP] = ~node->heap_bytes,
    };
    return ranks[order];
}

static struct group make_group(const struct track_tree_builder *builder, enum track_set_kind kind,
                               const struct keyed *first, const struct keyed *end)
{
    const struct track_tree_options *options = builder->options;
    const struct track_summary *track = track_at(builder, first);
    struct track_node node = { .kind = kind,
                               .newest = track,
                               .busiest = track,
                               .activity = track->activity,
                               .lua = track->lua };
    uint64_t last_calls = 0;
    for (const struct keyed *item = first; item < end; item++) {
        add_track(&node, options, item->index);
        last_calls += options->stats->intervals[item->index].calls;
    }
    node.calls_per_second = options->is_live
                                ? track_stats_rate(last_calls, options->stats->interval_ns)
                                : track_stats_rate(node.calls, options->snapshot->elapsed_ns);
    const char *text = options->order == TRACK_ORDER_COMMAND ? node.newest->command : "";
    return (
        struct group){ node, first, end, rank_of(&node, options->order), text, options->reversed };
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = sort_compare(a->rank, b->rank);
    order = order ? order : strcmp(a->text, b->text);
    order = order ? order : sort_compare(a->node.newest->id, b->node.newest->id);
    return a->reversed ? -order : order;
}

/* A folded track that has no pid or tid belongs to no process or thread, and stands alone. */
static struct group next_group(const struct track_tree_builder *builder, enum track_set_kind kind,
                               const struct keyed *first, const struct keyed *limit)
{
    const struct track_summary *track = track_at(builder, first);
    if (track->count > 1 && !(kind == TRACK_SET_PROCESS ? track->pid : track->tid))
        kind = TRACK_SET_STATE;
    const struct keyed *end = first + 1;
    while (kind != TRACK_SET_STATE && end < limit &&
           track_set_joins(kind, track, track_at(builder, end)))
        end++;
    return make_group(builder, kind, first, end);
}

static uint32_t add_node(struct track_tree *tree, const struct group *group, uint32_t parent)
{
    const uint32_t index = (uint32_t)tree->count++;
    tree->nodes[index] = group->node;
    tree->nodes[index].parent = parent;
    tree->nodes[index].depth = parent == UINT32_MAX ? 0 : tree->nodes[parent].depth + 1;
    for (const struct keyed *item = group->first; item < group->end; item++)
        tree->leaves[item->index] = index;
    return index;
}

/* NOLINTNEXTLINE(misc-no-recursion): there are three levels. */
static void add_level(struct track_tree_builder *builder, enum track_set_kind kind,
                      const struct keyed *first, const struct keyed *end, uint32_t parent)
{
    if (kind == TRACK_SET_THREAD &&
        track_set_joins(kind, track_at(builder, first), track_at(builder, end - 1)))
        kind = TRACK_SET_STATE;
    struct group *const groups = builder->spare;
    size_t count = 0;
    for (; first < end; first = groups[count++].end)
        groups[count] = next_group(builder, kind, first, end);
    qsort(groups, count, sizeof *groups, compare_groups);
    builder->spare += count;
    for (const struct group *group = groups; group < groups + count; group++) {
        const uint32_t index = add_node(builder->tree, group, parent);
        if (group->end - group->first > 1)
            add_level(builder, kind + 1, group->first, group->end, index);
        builder->tree->nodes[index].end = (uint32_t)builder->tree->count;
    }
    builder->spare = groups;
}

static void add_roots(struct track_tree_builder *builder, const struct keyed *first,
                      const struct keyed *end)
{
    const struct keyed *finished = end;
    while (builder->options->stats->alive_states && finished > first &&
           track_at(builder, finished - 1)->activity == TRACK_FINISHED)
        finished--;
    add_level(builder, TRACK_SET_PROCESS, first, finished, UINT32_MAX);
    if (finished == end)
        return;
    const struct group group = make_group(builder, TRACK_SET_FINISHED, finished, end);
    const uint32_t index = add_node(builder->tree, &group, UINT32_MAX);
    add_level(builder, TRACK_SET_PROCESS, finished, end, index);
    builder->tree->nodes[index].end = (uint32_t)builder->tree->count;
}

bool track_tree_build(struct track_tree *tree, const struct track_tree_options *options)
{
    const size_t tracks = options->snapshot->track_count;
    /* Apart from the finished root and its child, every inner node has two children or more. */
    const size_t most_nodes = 2 * tracks + 2;
    track_tree_free(tree);
    tree->nodes = malloc(most_nodes * sizeof *tree->nodes);
    tree->leaves = malloc((tracks + 1) * sizeof *tree->leaves);
    struct group *groups = malloc(most_nodes * sizeof *groups);
    struct keyed *items = sort_allocate(tracks + 1);
    const bool fits = tree->nodes && tree->leaves && groups && items;
    if (fits) {
        size_t count = 0;
        for (uint32_t i = 0; i < tracks; i++) {
            tree->leaves[i] = UINT32_MAX;
            if (options->is_listed[i])
                items[count++] = (struct keyed){ .index = i };
        }
        sort_tracks(options->snapshot->tracks, items, count);
        add_roots(&(struct track_tree_builder){ options, tree, groups }, items, items + count);
    } else {
        track_tree_free(tree);
    }
    free(groups);
    free(items);
    return fits;
}

void track_tree_free(struct track_tree *tree)
{
    free(tree->nodes);
    free(tree->leaves);
    *tree = (struct track_tree){ 0 };
}
