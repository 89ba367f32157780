#include "analysis/merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/merge_functions.h"
#include "analysis/without_gc.h"
#include "base/array.h"
#include "base/text.h"
#include "profile/snapshot_tracks.h"
#include "profile/timeline.h"
#include "profile/verify.h"

enum {
    /* Once the sum has more than either, further tracks are folded. */
    MOST_TRACK_FIGURES = 1 << 22,
    MOST_TRACKS = 1 << 16,
    LONGEST_COMMANDS = 200, /* no further command is appended to a list this long */
};

struct merge {
    struct snapshot *sum; /* until it is finished, it has all that any profile has */
    struct merge_functions functions;
    size_t capacities[LIST_COUNT], metric_capacities[METRIC_COUNT];
    struct map indexes[LIST_COUNT]; /* from a key to the index of its item */
    size_t first_folded_figure;
    bool is_folding; /* into the last track */
    uint32_t run_count;
    bool has_run;             /* anything, in any profile */
    unsigned common_contents; /* of those in which something ran */
    struct map commands;
    char command[SNAPSHOT_FILE_SIZE];
    struct timeline timeline;
};

/* A profile that is being added, and the places in the sum of what it has. */
struct addition {
    struct merge *merge;
    const struct snapshot *profile;
    uint32_t *functions, *nodes;
    uint32_t first_track;
};

/* It does not wrap around, so snapshot_verify finds a sum that is too large. */
static void add(uint64_t *sum, uint64_t figure)
{
    *sum = figure > UINT64_MAX - *sum ? UINT64_MAX : *sum + figure;
}

/* Appends a zeroed item to a list of the sum. NULL when memory runs out. */
static void *append(struct merge *merge, enum list_id id)
{
    struct snapshot_list list = snapshot_get_list(merge->sum, id);
    if (list.count == merge->capacities[id] &&
        !array_grow(&list.items, &merge->capacities[id], list.count + 1, list.item_size))
        return NULL;
    list.count++;
    snapshot_set_list(merge->sum, id, list);
    return memset(list_counter(list, list.count - 1, 0), 0, list.item_size);
}

/* The index of the item with a key, which is appended if it is new. False without memory. */
static bool find_item(struct merge *merge, enum list_id id, uint64_t key, uint32_t *index)
{
    const size_t count = merge->indexes[id].count;
    return map_number(&merge->indexes[id], ~key, index) && (*index < count || append(merge, id));
}

static void add_functions(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct snapshot *sum = addition->merge->sum;
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        struct function *own = &sum->functions[addition->functions[i]];
        own->on_stack |= function->on_stack;
        own->is_uncounted |= function->is_uncounted;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            if (metrics[metric].combination == COMBINE_MAXIMUM)
                own->metrics[metric] = MAX(own->metrics[metric], function->metrics[metric]);
            else
                add(&own->metrics[metric], function->metrics[metric]);
    }
    if (profile->gc_function)
        sum->gc_function = addition->functions[profile->gc_function];
}

static bool add_paths(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct merge *merge = addition->merge;
    struct snapshot *sum = merge->sum;
    const size_t old_count = sum->node_count;
    for (size_t i = 0; i < profile->node_count; i++) {
        const struct node node = { addition->nodes[profile->nodes[i].parent],
                                   addition->functions[profile->nodes[i].function] };
        if (!find_item(merge, LIST_NODES, (uint64_t)node.parent << 32 | node.function,
                       &addition->nodes[i]))
            return false;
        sum->nodes[addition->nodes[i]] = node;
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const size_t kept = sum->node_metrics[metric] ? old_count : 0;
        if (!kept && !profile->node_metrics[metric])
            continue;
        const bool has_room = array_reserve(sum->node_metrics[metric],
                                            merge->metric_capacities[metric], sum->node_count);
        uint64_t *own = sum->node_metrics[metric];
        if (!has_room || !own)
            return false;
        for (size_t i = kept; i < sum->node_count; i++)
            own[i] = 0;
        for (size_t i = 0; profile->node_metrics[metric] && i < profile->node_count; i++)
            add(&own[addition->nodes[i]], profile->node_metrics[metric][i]);
    }
    return true;
}

/* An item of the profile as the sum has it; see struct track_figure. */
static uint64_t item_in_sum(const struct addition *addition, enum list_id id, uint64_t item)
{
    const uint32_t *places =
        id == LIST_NODES || id == LIST_PATH_LINES ? addition->nodes : addition->functions;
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
        if (!find_item(addition->merge, id, key, &index))
            return false;
        const struct snapshot_list own = snapshot_get_list(addition->merge->sum, id);
        memcpy(list_counter(own, index, 0), &key, sizeof key);
        for (size_t at = sizeof key; at < list.item_size; at += sizeof key)
            add(list_counter(own, index, at), *list_counter(list, i, at));
    }
    return true;
}

/* Time for which the profile has no span goes to the root, as it does at the end of any. */
static void add_timeline(const struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct timeline *timeline = &addition->merge->timeline;
    const uint64_t start_ns = addition->merge->sum->total_ns;
    for (size_t i = 0; i < profile->span_count; i++)
        timeline_note(timeline, addition->nodes[profile->timeline[i].node],
                      start_ns + MIN(profile->timeline[i].end_ns, profile->total_ns));
    timeline_note(timeline, TREE_ROOT, start_ns + profile->total_ns);
}

static bool add_frames(const struct addition *addition, enum list_id id)
{
    const struct snapshot_list frames = snapshot_get_list(addition->profile, id);
    for (size_t i = 0; i < frames.count; i++) {
        uint32_t *frame = append(addition->merge, id);
        if (!frame)
            return false;
        *frame = addition->functions[((const uint32_t *)frames.items)[i]];
    }
    return true;
}

static bool add_track_figure(struct track_figure figure, void *context)
{
    const struct addition *addition = context;
    struct merge *merge = addition->merge;
    struct snapshot *sum = merge->sum;
    figure.item = item_in_sum(addition, figure.list, figure.item);
    figure.track =
        merge->is_folding ? (uint32_t)sum->track_count - 1 : addition->first_track + figure.track;
    size_t index = sum->track_figure_count;
    if (merge->is_folding) {
        uint32_t number;
        if (!find_item(merge, LIST_TRACK_FIGURES, ~track_figure_key(&figure), &number))
            return false;
        index = merge->first_folded_figure + number;
    } else if (!append(merge, LIST_TRACK_FIGURES)) {
        return false;
    }
    if (figure.list == LIST_FUNCTIONS)
        figure.value = MAX(figure.value, sum->track_figures[index].value);
    else
        add(&figure.value, sum->track_figures[index].value);
    sum->track_figures[index] = figure;
    return true;
}

static bool add_summary(struct merge *merge, struct track_summary track, bool is_folded)
{
    struct snapshot *sum = merge->sum;
    if (merge->is_folding) {
        track_summary_add(&sum->tracks[sum->track_count - 1], &track);
        return true;
    }
    if (!append(merge, LIST_TRACKS))
        return false;
    track.id = (uint32_t)sum->track_count;
    track.stack_start += (uint32_t)sum->track_stack_count;
    if (is_folded) {
        track.stack_start = track.stack_depth = 0;
        track.activity = TRACK_FINISHED;
        merge->is_folding = true;
        merge->first_folded_figure = sum->track_figure_count;
    }
    sum->tracks[sum->track_count - 1] = track;
    return true;
}

static bool has_run(const struct snapshot *profile)
{
    return profile->total_ns || profile->calls;
}

static bool add_tracks(struct addition *addition)
{
    const struct snapshot *profile = addition->profile;
    struct merge *merge = addition->merge;
    const struct snapshot *sum = merge->sum;
    const bool are_folded =
        sum->track_figure_count > MOST_TRACK_FIGURES || sum->track_count > MOST_TRACKS;
    const uint32_t runs_before = merge->run_count++;
    if (profile->track_count == 0 && !has_run(profile))
        return true;
    addition->first_track = (uint32_t)sum->track_count;
    for (size_t i = 0; i < MAX(profile->track_count, 1); i++) {
        struct track_summary track =
            profile->track_count ? profile->tracks[i] : snapshot_as_track(profile);
        track.run = runs_before + MAX(track.run, 1);
        merge->run_count = MAX(merge->run_count, track.run);
        if (!add_summary(merge, track, are_folded))
            return false;
    }
    return (are_folded || add_frames(addition, LIST_TRACK_STACKS)) &&
           snapshot_visit_figures(profile, add_track_figure, addition);
}

/* Lists the different commands with " + " between them, as far as that stays readable. */
static bool add_command(struct merge *merge, const char *command)
{
    static const char more[] = " + ...";
    const size_t count = merge->commands.count, used = strlen(merge->command);
    uint32_t number;
    if (!map_number(&merge->commands, hash_text(command), &number))
        return false;
    const char *end = merge->command + used - MIN(used, strlen(more));
    if (number < count || strcmp(end, more) == 0)
        return true;
    char joined[sizeof merge->command + LONGEST_COMMANDS];
    const bool has_room = !used || used + strlen(command) < LONGEST_COMMANDS;
    snprintf(joined, sizeof joined, "%s%s%s", merge->command,
             !has_room ? more
             : used    ? " + "
                       : "",
             has_room ? command : "");
    text_clean(merge->command, sizeof merge->command, joined, strlen(joined));
    return true;
}

static void add_header(struct snapshot *sum, const struct snapshot *profile)
{
    sum->started_at = MIN(sum->started_at, profile->started_at);
    sum->opcode_set = profile->opcode_set;
    sum->notices |= profile->notices;
    add(&sum->elapsed_ns, profile->elapsed_ns);
    add(&sum->total_ns, profile->total_ns);
    add(&sum->overhead_ns, profile->overhead_ns);
    add(&sum->preempted_ns, profile->preempted_ns);
    add(&sum->cpu_ns, profile->cpu_ns);
    add(&sum->calls, profile->calls);
    add(&sum->heap_bytes, profile->heap_bytes);
    add(&sum->samples, profile->samples);
    add(&sum->samples_discarded, profile->samples_discarded);
    add(&sum->gc_ns, profile->gc_ns);
    add(&sum->gc_cycles, profile->gc_cycles);
    add(&sum->missed.count, profile->missed.count);
    missed_add_name(&sum->missed, profile->missed.names);
}

static bool add_figures(struct addition *addition)
{
    struct merge *merge = addition->merge;
    add_functions(addition);
    if (!add_paths(addition) || !add_tracks(addition) ||
        !add_command(merge, addition->profile->command) ||
        (merge->sum->stack_depth == 0 && !add_frames(addition, LIST_STACK)))
        return false;
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (!add_list(addition, id))
            return false;
    add_timeline(addition);
    add_header(merge->sum, addition->profile);
    return true;
}

struct merge *merge_new(void)
{
    struct merge *merge = calloc(1, sizeof *merge);
    struct snapshot *sum = merge ? calloc(1, sizeof *sum) : NULL;
    if (!sum) {
        free(merge);
        return NULL;
    }
    sum->command = merge->command;
    sum->started_at = INT64_MAX;
    merge->sum = sum;
    return merge;
}

bool merge_add(struct merge *merge, const struct snapshot *profile, const char *name,
               struct error *error)
{
    const bool is_sampled = profile->contents & CONTENT_SAMPLES;
    if (!merge->has_run) {
        merge->common_contents = merge->sum->contents = profile->contents;
        merge->has_run = has_run(profile);
    } else if (has_run(profile)) {
        if ((profile->contents ^ merge->common_contents) & CONTENT_SAMPLES)
            return error_set(error, "cannot add up %s, which is %s, with a %s profile", name,
                             is_sampled ? "sampled" : "traced", is_sampled ? "traced" : "sampled");
        merge->common_contents &= profile->contents;
        merge->sum->contents |= profile->contents;
    }
    struct addition addition = {
        .merge = merge,
        .profile = profile,
        .functions = merge_functions_add(&merge->functions, merge->sum, profile),
        .nodes = calloc(profile->node_count, sizeof *addition.nodes),
    };
    const bool added = addition.functions && addition.nodes && add_figures(&addition);
    free(addition.functions);
    free(addition.nodes);
    return added || error_no_memory(error);
}

static void drop_metric(struct snapshot *sum, enum metric metric)
{
    for (size_t i = 0; i < sum->function_count; i++)
        sum->functions[i].metrics[metric] = 0;
    free(sum->node_metrics[metric]);
    sum->node_metrics[metric] = NULL;
}

/* Takes out all that the sum holds beyond its contents. */
static void drop_figures(struct snapshot *sum)
{
    const unsigned contents = sum->contents;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!metric_is_held(metric, contents))
            drop_metric(sum, metric);
    if (!(contents & (CONTENT_LINES | CONTENT_CALL_SITES)))
        sum->line_count = sum->path_line_count = 0;
    if (!(contents & CONTENT_OPCODES))
        sum->opcode_count = sum->pair_count = 0;
    if (!(contents & CONTENT_WAITING)) {
        sum->preempted_ns = sum->cpu_ns = 0;
        for (struct track_summary *track = sum->tracks; track < sum->tracks + sum->track_count;
             track++)
            track->wait_ns = track->preempted_ns = track->cpu_ns = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < sum->track_figure_count; i++) {
        const struct track_figure *figure = &sum->track_figures[i];
        if (figure->list < LIST_LINES ? metric_is_held(figure->counter, contents)
                                      : snapshot_get_list(sum, figure->list).count > 0)
            sum->track_figures[kept++] = *figure;
    }
    sum->track_figure_count = kept;
}

/* A line's inclusive time has its own time only with CONTENT_LINES, so the two go together. */
static bool keep_common_contents(struct snapshot *sum, unsigned common)
{
    const unsigned of_lines = CONTENT_LINES | CONTENT_CALL_SITES, partial = sum->contents & ~common;
    if ((partial & CONTENT_GC) && !(common & CONTENT_SAMPLES) && !without_gc(sum))
        return false;
    sum->notices |= partial ? NOTICE_CONTENTS_DIFFER : 0;
    sum->contents = partial & of_lines ? common & ~of_lines : common;
    drop_figures(sum);
    return true;
}

struct snapshot *merge_finish(struct merge *merge, struct error *error)
{
    struct snapshot *sum = merge->sum;
    sum->notices &= merge->has_run ? ~(unsigned)NOTICE_NO_LUA : ~0U;
    sum->timeline = array_copy(merge->timeline.spans, merge->timeline.count, sizeof *sum->timeline);
    sum->span_count = sum->timeline ? merge->timeline.count : 0;
    if (sum->span_count > 0)
        sum->timeline[sum->span_count - 1].end_ns = sum->total_ns;
    const char *fault = NULL;
    if (!sum->timeline || !keep_common_contents(sum, merge->common_contents) ||
        !snapshot_verify(sum, &fault) || fault) {
        error_describe(error, EXIT_LUATOP_FAILED, "cannot add up the profiles: %s",
                       fault ? fault : "out of memory");
        return NULL;
    }
    merge->sum = NULL;
    return sum;
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    snapshot_free(merge->sum);
    merge_functions_free(&merge->functions);
    for (enum list_id id = 0; id < LIST_COUNT; id++)
        map_free(&merge->indexes[id]);
    map_free(&merge->commands);
    free(merge);
}
