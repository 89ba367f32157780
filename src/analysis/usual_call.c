#include "analysis/usual_call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/portion.h"
#include "profile/cpu_clock.h"
#include "profile/inclusive.h"

enum {
    FILTER_SLOTS = 1024,
    RARE_SAMPLED_FACTOR = 50, /* without counts, a path is rare if it grew by this factor */
};

struct indexed_path {
    uint64_t total_ns, gc_ns; /* with its descendants; the gc's part leaves out waits */
    uint32_t first_child, next_sibling;
    uint32_t next_outermost; /* of the same function */
};

static uint64_t less(uint64_t value, uint64_t part)
{
    return value - MIN(value, part);
}

static void index_paths(struct usual_index *index, const bool *outermost)
{
    const struct snapshot *snapshot = index->snapshot;
    const uint64_t *waits = snapshot->node_metrics[METRIC_WAIT];
    for (uint32_t i = (uint32_t)snapshot->node_count; i-- > 1;) {
        const struct node *node = &snapshot->nodes[i];
        struct indexed_path *path = &index->paths[i], *parent = &index->paths[node->parent];
        const uint64_t wait_ns = waits ? waits[i] : 0;
        path->total_ns += time_on_clock(snapshot, PROFILE_CLOCK_WALL,
                                        snapshot_node_metric(snapshot, i, METRIC_EXCL), wait_ns);
        if (node->function == snapshot->gc_function)
            path->gc_ns = less(path->total_ns, wait_ns);
        parent->total_ns += path->total_ns;
        parent->gc_ns += path->gc_ns;
        path->next_sibling = parent->first_child;
        parent->first_child = i;
        if (outermost[i]) {
            path->next_outermost = index->first_paths[node->function];
            index->first_paths[node->function] = i;
        }
    }
}

bool usual_index_build(struct usual_index *index, const struct snapshot *snapshot)
{
    *index = (struct usual_index){
        .snapshot = snapshot,
        .paths = calloc(snapshot->node_count, sizeof *index->paths),
        .first_paths = calloc(snapshot->function_count, sizeof *index->first_paths),
    };
    bool *outermost = inclusive_find_outermost(snapshot);
    const bool allocated = index->paths && index->first_paths && outermost;
    if (allocated)
        index_paths(index, outermost);
    free(outermost);
    return allocated;
}

void usual_index_free(struct usual_index *index)
{
    free(index->paths);
    free(index->first_paths);
    *index = (struct usual_index){ 0 };
}

static void link_paths(struct compared_path *paths, const struct slow_node *nodes, uint32_t count)
{
    for (uint32_t i = count; i-- > 0;) {
        struct compared_path *path = &paths[i], *parent = &paths[nodes[i].parent];
        path->function = nodes[i].function;
        path->parent = nodes[i].parent;
        path->own_ns = nodes[i].excl_ns + nodes[i].suspended_ns;
        path->total_ns += path->own_ns;
        path->suspended_ns += nodes[i].suspended_ns;
        if (i == 0)
            break;
        parent->total_ns += path->total_ns;
        parent->suspended_ns += path->suspended_ns;
        path->next_sibling = parent->first_child;
        parent->first_child = i;
    }
}

/* What all calls of the function, the slow one included, add up to on one of its paths. */
struct path_sum {
    uint64_t total_ns, calls;
};

struct matching {
    const struct usual_index *index;
    const struct compared_path *paths;
    struct path_sum *sums;
    bool may_have[FILTER_SLOTS]; /* by function; it spares most searches under a wide node */
};

static uint32_t find_child(const struct matching *matching, uint32_t place, uint32_t function)
{
    uint32_t child =
        matching->may_have[function % FILTER_SLOTS] ? matching->paths[place].first_child : 0;
    while (child && matching->paths[child].function != function)
        child = matching->paths[child].next_sibling;
    return child;
}

static void add_node(struct matching *matching, uint32_t place, uint32_t node)
{
    const struct usual_index *index = matching->index;
    matching->sums[place].total_ns += index->paths[node].total_ns;
    matching->sums[place].calls += snapshot_node_metric(index->snapshot, node, METRIC_CALLS);
}

/* Walks the tree beneath `top` and the slow call's tree in step, as far as they agree. */
static void add_subtree(struct matching *matching, uint32_t top)
{
    const struct indexed_path *links = matching->index->paths;
    const struct node *nodes = matching->index->snapshot->nodes;
    uint32_t node = top, place = 0, child = links[top].first_child;
    add_node(matching, place, node);
    while (child != TREE_NONE || node != top) {
        if (child == TREE_NONE) {
            child = links[node].next_sibling;
            node = nodes[node].parent;
            place = matching->paths[place].parent;
            continue;
        }
        const uint32_t match = find_child(matching, place, nodes[child].function);
        if (match) {
            node = child;
            place = match;
            add_node(matching, place, node);
        }
        child = match ? links[node].first_child : links[child].next_sibling;
    }
}

/* Samples count no calls, so the function's other stretches on its strip stand for them. */
static double count_other_stretches(struct compared_call *compared, const struct snapshot *snapshot,
                                    uint64_t others_ns)
{
    uint64_t count = 0, total_ns = 0;
    for (size_t i = 0; i < snapshot->strip_point_count; i++) {
        if (snapshot->strip_points[i].function == compared->call.function) {
            count += snapshot->strip_points[i].count;
            total_ns += snapshot->strip_points[i].total_ns;
        }
    }
    if (count < 2 || total_ns <= compared->call.elapsed_ns)
        return 0;
    compared->usual_elapsed_ns = MAX(1, (total_ns - compared->call.elapsed_ns) / (count - 1));
    return MAX((double)(count - 1), (double)others_ns / (double)compared->usual_elapsed_ns);
}

/* Elapsed times are of every level of a recursion, so they do not fit the outermost calls. */
static double count_other_calls(struct compared_call *compared, const struct function *function,
                                uint64_t outermost_calls)
{
    const uint64_t *figures = function->metrics;
    const uint64_t ended = figures[METRIC_AVG_ELAPSED] ? column_average(figures[METRIC_ELAPSED],
                                                                        figures[METRIC_AVG_ELAPSED])
                                                       : 0;
    if (ended > 1 && outermost_calls > 1 && outermost_calls == figures[METRIC_CALLS])
        compared->usual_elapsed_ns =
            less(figures[METRIC_ELAPSED], compared->call.elapsed_ns) / (ended - 1);
    return (double)less(outermost_calls, 1);
}

static uint64_t average_of_others(uint64_t all_ns, uint64_t own_ns, double others)
{
    return (uint64_t)((double)less(all_ns, own_ns) / others + 0.5);
}

/*
 * The tree has no suspensions. A usual call's are what its elapsed time leaves over, after the
 * run's average of overhead and preemption. That is too rough to tell a little from none, so it is
 * worked out only if the slow call shows that the function is suspended at all.
 */
static uint64_t usual_suspension(const struct compared_call *compared,
                                 const struct snapshot *snapshot, uint64_t usual_ns)
{
    if (compared->usual_elapsed_ns == COLUMN_ABSENT || !compared->call.parts_ns[PART_SUSPENDED])
        return COLUMN_ABSENT;
    const uint64_t waits_ns =
        snapshot->node_metrics[METRIC_WAIT] ? snapshot_node_total(snapshot, METRIC_WAIT) : 0;
    const uint64_t lost_ns =
        portion_of(snapshot->overhead_ns + snapshot->preempted_ns, usual_ns,
                   time_on_clock(snapshot, PROFILE_CLOCK_WALL, snapshot->total_ns, waits_ns));
    return less(compared->usual_elapsed_ns, usual_ns + lost_ns);
}

static void set_usual_parts(struct compared_call *compared, const struct snapshot *snapshot,
                            uint64_t all_ns, uint64_t gc_ns, double others)
{
    const uint64_t *own = compared->call.parts_ns;
    const uint64_t wait_ns = snapshot->functions[compared->call.function].metrics[METRIC_INCL_WAIT];
    const uint64_t usual_ns =
        average_of_others(all_ns, own[PART_RUNNING] + own[PART_GC] + own[PART_WAITING], others);
    uint64_t *usual = compared->usual_parts_ns;
    usual[PART_GC] = average_of_others(gc_ns, own[PART_GC], others);
    usual[PART_WAITING] = average_of_others(wait_ns, own[PART_WAITING], others);
    usual[PART_RUNNING] = less(usual_ns, usual[PART_GC] + usual[PART_WAITING]);
    usual[PART_SUSPENDED] = usual_suspension(compared, snapshot, usual_ns);
}

/* A usual call's suspension is put where the slow call had its own. */
static void set_usual_paths(struct compared_call *compared, const struct snapshot *snapshot,
                            const struct path_sum *sums, double others)
{
    struct compared_path *paths = compared->paths;
    const uint64_t usual_suspended_ns = compared->usual_parts_ns[PART_SUSPENDED];
    for (uint32_t i = 0; i < compared->call.node_count; i++) {
        struct compared_path *path = &paths[i];
        const struct function *function = &snapshot->functions[path->function];
        uint64_t usual_ns =
            average_of_others(sums[i].total_ns, path->total_ns - path->suspended_ns, others);
        if (usual_suspended_ns != COLUMN_ABSENT && path->suspended_ns)
            usual_ns += portion_of(usual_suspended_ns, path->suspended_ns, paths[0].suspended_ns);
        if (i > 0) {
            usual_ns = MIN(usual_ns, paths[path->parent].usual_own_ns);
            paths[path->parent].usual_own_ns -= usual_ns;
        }
        path->usual_own_ns = path->usual_total_ns = usual_ns;
        path->is_rare = i > 0 && (compared->call.is_estimate || function->is_uncounted
                                      ? usual_ns < path->total_ns / RARE_SAMPLED_FACTOR
                                      : (double)less(sums[i].calls, 1) < others / 2);
    }
}

static void compare(struct compared_call *compared, const struct usual_index *index,
                    struct path_sum *sums)
{
    const struct snapshot *snapshot = index->snapshot;
    const struct slow_call *call = &compared->call;
    struct matching matching = { .index = index, .paths = compared->paths, .sums = sums };
    for (uint32_t i = 1; i < call->node_count; i++)
        matching.may_have[compared->paths[i].function % FILTER_SLOTS] = true;
    uint64_t gc_ns = 0;
    for (uint32_t top = index->first_paths[call->function]; top != TREE_NONE;
         top = index->paths[top].next_outermost) {
        add_subtree(&matching, top);
        gc_ns += index->paths[top].gc_ns;
    }
    const struct function *function = &snapshot->functions[call->function];
    const double others =
        call->is_estimate || function->is_sampled
            ? count_other_stretches(compared, snapshot,
                                    less(sums[0].total_ns, compared->paths[0].total_ns))
            : count_other_calls(compared, function, sums[0].calls);
    if (others > 0) {
        set_usual_parts(compared, snapshot, sums[0].total_ns, gc_ns, others);
        set_usual_paths(compared, snapshot, sums, others);
    }
}

bool usual_call_compare(struct compared_call *out, const struct usual_index *index,
                        const struct slow_call *call)
{
    *out = (struct compared_call){ .call = *call,
                                   .paths = calloc(call->node_count, sizeof *out->paths),
                                   .usual_elapsed_ns = COLUMN_ABSENT };
    for (enum call_part part = 0; part < PART_COUNT; part++)
        out->usual_parts_ns[part] = COLUMN_ABSENT;
    struct path_sum *sums = calloc(call->node_count, sizeof *sums);
    const bool allocated = out->paths && sums;
    if (allocated) {
        link_paths(out->paths, &index->snapshot->slow_nodes[call->first_node], call->node_count);
        compare(out, index, sums);
    } else {
        usual_call_free(out);
    }
    free(sums);
    return allocated;
}

void usual_call_free(struct compared_call *compared)
{
    free(compared->paths);
    compared->paths = NULL;
}
