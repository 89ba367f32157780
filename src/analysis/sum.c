#include "analysis/sum.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/without_gc.h"
#include "base/array.h"
#include "profile/contents.h"
#include "profile/histogram.h"
#include "profile/single_call_lists.h"
#include "profile/snapshot_tracks.h"
#include "profile/snapshot_walks.h"

enum {
    /* Once the sum has more than either, further tracks are folded. */
    MOST_TRACK_FIGURES = 1 << 22,
    MOST_TRACKS = 1 << 16,
};

/* A profile that is being added, and the places in the sum of what it has. */
struct addition {
    struct sum *sum;
    const struct snapshot *profile;
    struct sum_part *part;
    uint32_t first_track;
};

/* It does not wrap around, so snapshot_verify finds a sum that is too large. */
static void add(uint64_t *sum, uint64_t figure)
{
    *sum = figure > UINT64_MAX - *sum ? UINT64_MAX : *sum + figure;
}

/* Appends a zeroed item to a list of the sum. NULL when memory runs out. */
static void *append(struct sum *sum, enum list_id id)
{
    struct snapshot_list list = snapshot_get_list(sum->snapshot, id);
    if (list.count == sum->capacities[id] &&
        !array_grow(&list.items, &sum->capacities[id], list.count + 1, list.item_size))
        return NULL;
    list.count++;
    snapshot_set_list(sum->snapshot, id, list);
    return memset(list_counter(list, list.count - 1, 0), 0, list.item_size);
}

/* The index of the item with a key, which is appended if it is new. False without memory. */
static bool find_item(struct sum *sum, enum list_id id, uint64_t key, uint32_t *index)
{
    const size_t count = sum->indexes[id].count;
    return map_number(&sum->indexes[id], ~key, index) && (*index < count || append(sum, id));
}

static void add_functions(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct snapshot *all = addition->sum->snapshot;
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        struct function *own = &all->functions[addition->part->places.functions[i]];
        own->on_stack |= function->on_stack;
        own->is_uncounted |= function->is_uncounted;
        own->is_sampled |= function->is_sampled || (contents_are_only_sampled(profile->contents) &&
                                                    function_has_row(function));
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            if (!metric_adds_up(metric))
                own->metrics[metric] = MAX(own->metrics[metric], function->metrics[metric]);
            else
                add(&own->metrics[metric], function->metrics[metric]);
    }
    if (profile->gc_function)
        all->gc_function = addition->part->places.functions[profile->gc_function];
    if (profile->jit_function)
        all->jit_function = addition->part->places.functions[profile->jit_function];
}

static bool place_paths(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct sum_part *part = addition->part;
    if (!array_reserve(part->nodes, part->node_capacity, profile->node_count))
        return false;
    part->nodes[TREE_ROOT] = TREE_ROOT;
    for (; part->node_count < profile->node_count; part->node_count++) {
        const struct node *own = &profile->nodes[part->node_count];
        const struct node node = { part->nodes[own->parent],
                                   part->places.functions[own->function] };
        uint32_t *place = &part->nodes[part->node_count];
        if (!find_item(addition->sum, LIST_NODES, (uint64_t)node.parent << 32 | node.function,
                       place))
            return false;
        addition->sum->snapshot->nodes[*place] = node;
    }
    return true;
}

static bool add_paths(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct sum *sum = addition->sum;
    struct snapshot *all = sum->snapshot;
    const size_t old_count = all->node_count;
    if (!place_paths(addition))
        return false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const size_t kept = all->node_metrics[metric] ? old_count : 0;
        if (!all->node_metrics[metric] && !profile->node_metrics[metric])
            continue;
        const bool has_room = array_reserve(all->node_metrics[metric],
                                            sum->metric_capacities[metric], all->node_count);
        uint64_t *own = all->node_metrics[metric];
        if (!has_room || !own)
            return false;
        for (size_t i = kept; i < all->node_count; i++)
            own[i] = 0;
        for (size_t i = 0; profile->node_metrics[metric] && i < profile->node_count; i++)
            add(&own[addition->part->nodes[i]], profile->node_metrics[metric][i]);
    }
    return true;
}

/* An item of the profile as the sum has it; see struct track_figure. */
static uint64_t item_in_sum(const struct addition *addition, enum list_id id, uint64_t item)
{
    const uint32_t *places = id == LIST_NODES || id == LIST_PATH_LINES
                                 ? addition->part->nodes
                                 : addition->part->places.functions;
    if (id < LIST_LINES)
        return places[item];
    memcpy(&item, &places[key_owner(item)], sizeof *places);
    return item;
}

static bool add_list(const struct addition *addition, enum list_id id)
{
    const struct snapshot_list list = snapshot_get_list(addition->profile, id);
    for (size_t i = 0; i < list.count; i++) {
        const uint64_t key = item_in_sum(addition, id, list_key(list, i));
        uint32_t index;
        if (!find_item(addition->sum, id, key, &index))
            return false;
        const struct snapshot_list own = snapshot_get_list(addition->sum->snapshot, id);
        memcpy(list_counter(own, index, 0), &key, sizeof key);
        for (size_t at = sizeof key; at < list.item_size; at += sizeof key)
            add(list_counter(own, index, at), *list_counter(list, i, at));
    }
    return true;
}

/* The sum may know a source by another name (merge_functions.h), which its aborts then take. */
static bool add_aborts(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    if (profile->abort_count == 0)
        return true;
    struct map files; /* from a name in the profile to a function of the sum in that file */
    bool fits = map_init(&files);
    for (size_t i = FUNCTION_FIRST_REAL; fits && i < profile->function_count; i++)
        if (profile->functions[i].source != profile->functions[i - 1].source)
            fits = map_put(&files, hash_text(profile->functions[i].source->file),
                           addition->part->places.functions[i]);
    for (size_t i = 0; fits && i < profile->abort_count; i++) {
        struct trace_abort item = profile->aborts[i];
        const uint32_t function = map_get(&files, hash_text(item.file));
        if (function)
            item.file = addition->sum->snapshot->functions[function].source->file;
        fits = aborts_add(&addition->sum->aborts, &item);
    }
    map_free(&files);
    return fits;
}

/* Time for which the profile has no span goes to the root, as it does at the end of any. */
static void add_timeline(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct sum *sum = addition->sum;
    struct sum_part *part = addition->part;
    if (profile->total_ns <= part->timed_ns)
        return;
    const uint64_t start_ns = sum->timed_ns - part->timed_ns;
    for (size_t i = 0; i < profile->span_count; i++)
        if (profile->timeline[i].end_ns > part->timed_ns)
            timeline_note(&sum->timeline, part->nodes[profile->timeline[i].node],
                          start_ns + MIN(profile->timeline[i].end_ns, profile->total_ns));
    part->timed_ns = profile->total_ns;
    sum->timed_ns = start_ns + profile->total_ns;
    timeline_note(&sum->timeline, TREE_ROOT, sum->timed_ns);
}

static bool add_frames(const struct addition *addition, enum list_id id)
{
    const struct snapshot_list frames = snapshot_get_list(addition->profile, id);
    for (size_t i = 0; i < frames.count; i++) {
        uint32_t *frame = append(addition->sum, id);
        if (!frame)
            return false;
        *frame = addition->part->places.functions[((const uint32_t *)frames.items)[i]];
    }
    return true;
}

static bool add_track_figure(struct track_figure figure, void *context)
{
    const struct addition *addition = context;
    struct sum *sum = addition->sum;
    struct snapshot *all = sum->snapshot;
    figure.item = item_in_sum(addition, figure.list, figure.item);
    figure.track =
        sum->is_folding ? (uint32_t)all->track_count - 1 : addition->first_track + figure.track;
    size_t index = all->track_figure_count;
    if (sum->is_folding) {
        uint32_t number;
        if (!find_item(sum, LIST_TRACK_FIGURES, ~track_figure_key(&figure), &number))
            return false;
        index = sum->first_folded_figure + number;
    } else if (!append(sum, LIST_TRACK_FIGURES)) {
        return false;
    }
    if (figure.list == LIST_FUNCTIONS)
        figure.value = MAX(figure.value, all->track_figures[index].value);
    else
        add(&figure.value, all->track_figures[index].value);
    all->track_figures[index] = figure;
    return true;
}

static bool add_summary(struct sum *sum, struct track_summary track, bool is_folded)
{
    struct snapshot *all = sum->snapshot;
    if (sum->is_folding) {
        track_summary_add(&all->tracks[all->track_count - 1], &track);
        return true;
    }
    if (!append(sum, LIST_TRACKS))
        return false;
    track.stack_start += (uint32_t)all->track_stack_count;
    if (is_folded) {
        track.stack_start = track.stack_depth = 0;
        track.activity = TRACK_FINISHED;
        sum->is_folding = true;
        sum->first_folded_figure = all->track_figure_count;
    }
    all->tracks[all->track_count - 1] = track;
    return true;
}

static bool add_tracks(struct addition *addition, sum_track_editor *edit, void *context)
{
    const struct snapshot *profile = addition->profile, *all = addition->sum->snapshot;
    const bool are_folded =
        all->track_figure_count > MOST_TRACK_FIGURES || all->track_count > MOST_TRACKS;
    if (profile->track_count == 0 && !profile->total_ns && !profile->calls)
        return true;
    addition->first_track = (uint32_t)all->track_count;
    for (size_t i = 0; i < MAX(profile->track_count, 1); i++) {
        struct track_summary track =
            profile->track_count ? profile->tracks[i] : snapshot_as_track(profile);
        track.mode |= contents_are_only_sampled(profile->contents) ? CONTENT_SAMPLES : 0;
        edit(context, &track);
        if (!add_summary(addition->sum, track, are_folded))
            return false;
    }
    return (are_folded || add_frames(addition, LIST_TRACK_STACKS)) &&
           snapshot_visit_figures(profile, add_track_figure, addition);
}

/* `first_part` is where the profile's parts of these items will begin in the sum. */
static void move_single_call(const struct addition *addition, const struct single_call_list *kind,
                             struct snapshot_list list, uint32_t first_part)
{
    const size_t item = list.count - 1;
    if (kind->function != NO_FIELD) {
        uint32_t *function = list_index(list, item, kind->function);
        *function = addition->part->places.functions[*function];
    }
    if (kind->track != NO_FIELD) {
        uint32_t *track = list_index(list, item, kind->track);
        const bool is_unknown = *track == TRACK_UNKNOWN || addition->sum->is_folding;
        *track = is_unknown ? TRACK_UNKNOWN : addition->first_track + *track;
    }
    if (kind->parts)
        *list_index(list, item, kind->first_part) += first_part;
}

/* Each run keeps its own moments. The lists are cut down whenever one has grown far too long. */
static bool add_single_calls(const struct addition *addition)
{
    struct sum *sum = addition->sum;
    bool is_too_long = false;
    for (size_t k = 0; k < SINGLE_CALL_LIST_COUNT; k++) {
        const struct single_call_list *kind = &single_call_lists[k];
        const struct snapshot_list list = snapshot_get_list(addition->profile, kind->id);
        const uint32_t first_part = (uint32_t)snapshot_get_list(sum->snapshot, kind->parts).count;
        for (size_t i = 0; i < list.count; i++) {
            void *item = append(sum, kind->id);
            if (!item)
                return false;
            memcpy(item, list_index(list, i, 0), list.item_size);
            move_single_call(addition, kind, snapshot_get_list(sum->snapshot, kind->id),
                             first_part);
        }
        is_too_long |= snapshot_get_list(sum->snapshot, kind->id).count / 2 > kind->most;
    }
    if (is_too_long && !single_call_lists_tidy(sum->snapshot))
        return false;
    for (size_t k = 0; is_too_long && k < SINGLE_CALL_LIST_COUNT; k++)
        sum->capacities[single_call_lists[k].id] =
            snapshot_get_list(sum->snapshot, single_call_lists[k].id).count;
    return true;
}

static bool add_walks(const struct addition *addition)
{
    struct snapshot *all = addition->sum->snapshot;
    for (size_t i = 0; i < addition->profile->walk_count; i++) {
        struct track_walk walk = addition->profile->walks[i];
        walk.track = addition->sum->is_folding ? (uint32_t)all->track_count - 1
                                               : addition->first_track + walk.track;
        if (!snapshot_import_walk(all, walk, addition->part->places.functions))
            return false;
    }
    return true;
}

static void add_header(struct snapshot *all, const struct snapshot *profile)
{
    all->started_at = MIN(all->started_at, profile->started_at);
    all->opcode_set = profile->opcode_set;
    all->notices |= profile->notices;
    add(&all->total_ns, profile->total_ns);
    add(&all->overhead_ns, profile->overhead_ns);
    add(&all->preempted_ns, profile->preempted_ns);
    add(&all->cpu_ns, profile->cpu_ns);
    add(&all->calls, profile->calls);
    add(&all->heap_bytes, profile->heap_bytes);
    add(&all->samples, profile->samples);
    add(&all->samples_discarded, profile->samples_discarded);
    add(&all->gc_ns, profile->gc_ns);
    add(&all->gc_cycles, profile->gc_cycles);
    add(&all->missed.count, profile->missed.count);
    missed_add_name(&all->missed, profile->missed.names);
}

bool sum_add(struct sum *sum, struct sum_part *part, const struct snapshot *profile,
             sum_track_editor *edit, void *context)
{
    struct addition addition = { .sum = sum, .profile = profile, .part = part };
    if (!merge_functions_add(&sum->functions, sum->snapshot, profile, &part->places))
        return false;
    add_functions(&addition);
    if (!add_paths(&addition) || !add_tracks(&addition, edit, context) || !add_aborts(&addition) ||
        !add_single_calls(&addition) || !add_walks(&addition) ||
        (sum->snapshot->stack_depth == 0 && !add_frames(&addition, LIST_STACK)))
        return false;
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (!add_list(&addition, id))
            return false;
    add_timeline(&addition);
    add_header(sum->snapshot, profile);
    return true;
}

bool sum_init(struct sum *sum)
{
    sum->snapshot = calloc(1, sizeof *sum->snapshot);
    if (sum->snapshot)
        sum->snapshot->started_at = INT64_MAX;
    return sum->snapshot;
}

void sum_free(struct sum *sum)
{
    snapshot_free(sum->snapshot);
    merge_functions_free(&sum->functions);
    aborts_free(&sum->aborts);
    for (enum list_id id = 0; id < LIST_COUNT; id++)
        map_free(&sum->indexes[id]);
}

void sum_part_free(struct sum_part *part)
{
    merge_places_free(&part->places);
    free(part->nodes);
}

static void forget_index(struct sum *sum, enum list_id id)
{
    if (sum->indexes[id].count > 0)
        map_clear(&sum->indexes[id]);
}

void sum_clear_figures(struct sum *sum)
{
    struct snapshot *all = sum->snapshot, cleared = { .started_at = INT64_MAX };
    for (enum list_id id = 0; id < LIST_COUNT; id++) {
        struct snapshot_list list = snapshot_get_list(all, id);
        if (id != LIST_FUNCTIONS && id != LIST_NODES) {
            list.count = 0;
            forget_index(sum, id);
        }
        snapshot_set_list(&cleared, id, list);
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((cleared.node_metrics[metric] = all->node_metrics[metric]))
            memset(all->node_metrics[metric], 0, all->node_count * sizeof(uint64_t));
    for (size_t i = 0; i < all->function_count; i++) {
        struct function *function = &all->functions[i];
        function->on_stack = function->is_uncounted = function->is_sampled = false;
        memset(function->metrics, 0, sizeof function->metrics);
    }
    snapshot_drop_walks(all);
    *all = cleared;
    aborts_clear_counts(&sum->aborts);
    sum->is_folding = false;
}

void sum_forget_paths(struct sum *sum)
{
    sum->snapshot->node_count = 0;
    forget_index(sum, LIST_NODES);
    timeline_clear(&sum->timeline);
    sum->timed_ns = 0;
}

void sum_note_contents(struct sum_contents *contents, unsigned of_profile)
{
    contents->of_any |= of_profile;
    contents->lacked |= ~of_profile;
    if (contents_are_only_sampled(of_profile))
        return;
    contents->has_traced = true;
    contents->lacked_by_traced |= ~of_profile;
}

/* A line's inclusive time has its own time only with CONTENT_LINES, so the two go together. */
static bool keep_common_contents(struct snapshot *all, struct sum_contents contents)
{
    const unsigned of_lines = CONTENT_LINES | CONTENT_CALL_SITES;
    unsigned common = contents.of_any & (~contents.lacked | CONTENT_JIT);
    /* A sampled profile always has the gc's row, so only the traced ones can lack it. */
    if (contents.has_traced && (contents.of_any & CONTENT_SAMPLES))
        common |= CONTENT_SAMPLES | CONTENT_MIXED | (CONTENT_GC & ~contents.lacked_by_traced);
    /* Only a traced profile has calls, which would pass for short ones if they were not timed. */
    common |= CONTENT_ELAPSED & contents.of_any & ~contents.lacked_by_traced;
    const unsigned partial = contents.of_any & ~common;
    const bool loses_gc =
        !contents_have_gc_row(common) && (contents.of_any & (CONTENT_GC | CONTENT_SAMPLES));
    all->contents = contents.of_any;
    if (loses_gc && !without_gc(all))
        return false;
    all->notices |= partial || loses_gc ? NOTICE_CONTENTS_DIFFER : 0;
    contents_keep(all, partial & of_lines ? common & ~of_lines : common);
    return true;
}

bool sum_finish(const struct sum *sum, struct snapshot *snapshot)
{
    const size_t count = sum->timeline.count;
    snapshot->timeline = array_copy(sum->timeline.spans, count, sizeof *snapshot->timeline);
    if (!snapshot->timeline || !aborts_read(&sum->aborts, snapshot))
        return false;
    snapshot->span_count = count;
    /* A total may shrink a little between snapshots, and the timeline cannot. */
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || snapshot->timeline[i].end_ns > snapshot->total_ns)
            snapshot->timeline[i].end_ns = snapshot->total_ns;
    return keep_common_contents(snapshot, sum->contents) && single_call_lists_tidy(snapshot) &&
           histogram_derive_metrics(snapshot);
}
