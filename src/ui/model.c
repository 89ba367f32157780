#include "ui/model.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/line_heat.h"
#include "base/array.h"
#include "base/portion.h"
#include "base/text.h"
#include "profile/cpu_clock.h"
#include "profile/snapshot_tracks.h"

/* In UNIT_SHARE. The two differ so that a column does not come and go with every refresh. */
enum {
    WAITS_MATTER_FROM = 20,
    WAITS_MATTER_DOWN_TO = 10,
};

void *model_allocate(struct model *model, size_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    model->out_of_memory |= !items;
    return items;
}

static void forget_matches(struct model *model)
{
    free(model->matches);
    model->matches = NULL;
    model->match_count = 0;
}

static void forget_rows(struct model *model)
{
    table_free(&model->rows);
    if (model->chosen == NO_FUNCTION && !model->call)
        model->node = TREE_NONE;
}

static void forget_figures(struct model *model)
{
    forget_rows(model);
    table_free(&model->sorted);
    inclusive_free(&model->path_weights);
    free(model->tree);
    free(model->wait_tree);
    free(model->line_heats);
    model->tree = model->wait_tree = NULL;
    model->line_heats = NULL;
    model->figures_version++;
    model->version++;
}

static void forget_derived_snapshots(struct model *model)
{
    snapshot_free(model->narrowed);
    snapshot_free(model->cpu);
    model->narrowed = model->cpu = NULL;
}

static void update_weight(struct model *model)
{
    const struct snapshot *snapshot = model->shown;
    model->weight = column_weight(model->sort, snapshot->contents);
    model->total_weight = column_total(model->weight, snapshot);
}

static uint64_t waiting_share(const struct snapshot *snapshot)
{
    return snapshot_includes_waits(snapshot)
               ? units_share(snapshot_node_total(snapshot, METRIC_WAIT), snapshot->total_ns)
               : 0;
}

static void update_shown(struct model *model)
{
    forget_figures(model);
    const bool on_cpu = model->clock == PROFILE_CLOCK_CPU;
    if (on_cpu && !model->cpu)
        model->cpu = snapshot_copy_on_cpu_clock(model->wall);
    model->out_of_memory |= on_cpu && !model->cpu;
    model->shown = on_cpu && model->cpu ? model->cpu : model->wall;
    model->row_count = snapshot_row_count(model->shown);
    update_weight(model);
}

static uint64_t narrowed_samples(const struct model *model)
{
    const struct snapshot *latest = model->history.latest;
    uint64_t samples = 0;
    for (size_t i = 0; latest->samples && i < latest->track_figure_count; i++) {
        const struct track_figure *figure = &latest->track_figures[i];
        if (figure->list == LIST_NODES && figure->counter == METRIC_SAMPLES &&
            track_set_has(&model->narrowed_to, &latest->tracks[figure->track]))
            samples += figure->value;
    }
    return samples;
}

static void update_totals(struct model *model)
{
    const struct snapshot *latest = model->history.latest, *narrowed = model->narrowed;
    model->totals = *latest;
    model->resident_bytes = snapshot_resident_bytes(narrowed ? narrowed : latest);
    model->calls_per_second = model->history.calls_per_second;
    if (!narrowed || narrowed->track_count == latest->track_count)
        return;
    struct track_summary sum = { 0 };
    uint64_t last_calls = 0;
    for (size_t i = 0; i < latest->track_count; i++) {
        if (track_set_has(&model->narrowed_to, &latest->tracks[i])) {
            track_summary_add(&sum, &latest->tracks[i]);
            last_calls += model->track_stats.intervals[i].calls;
        }
    }
    model->calls_per_second = track_stats_rate(last_calls, model->track_stats.interval_ns);
    struct snapshot *totals = &model->totals;
    *totals = *narrowed;
    totals->elapsed_ns = latest->elapsed_ns;
    totals->calls = sum.calls;
    totals->total_ns = sum.total_ns;
    totals->overhead_ns = sum.overhead_ns;
    totals->preempted_ns = sum.preempted_ns;
    totals->samples = narrowed_samples(model);
    totals->samples_discarded =
        portion_of(latest->samples_discarded, totals->samples, latest->samples);
}

/* If memory runs out the screen widens, so that the header never misnames the figures. */
static void update_wall(struct model *model)
{
    forget_derived_snapshots(model);
    if (model_is_narrowed(model) &&
        !(model->narrowed = track_set_narrow(&model->narrowed_to, model->all))) {
        model->narrowed_to = (struct track_set){ 0 };
        model->out_of_memory = true;
    }
    model->wall = model->narrowed ? model->narrowed : model->all;
    update_totals(model);
    model->waits_matter = waiting_share(model->wall) >=
                          (model->waits_matter ? WAITS_MATTER_DOWN_TO : WAITS_MATTER_FROM);
    update_shown(model);
}

void model_show_recent(struct model *model, bool recent)
{
    snapshot_free(model->recent);
    model->recent = recent ? history_recent(&model->history) : NULL;
    model->out_of_memory |= recent && !model->recent;
    model->all = model->recent ? model->recent : model->history.latest;
    update_wall(model);
}

void model_narrow(struct model *model, const struct track_set *tracks)
{
    model->narrowed_to = *tracks;
    model->mark.line = 0; /* the lines rank anew */
    update_wall(model);
}

void model_name_narrowed(struct model *model)
{
    struct narrowed_command *command =
        model->narrowed ? model_allocate(model, 0, sizeof *command) : NULL;
    if (!command)
        return;
    const struct track_name name = track_set_name(&model->narrowed_to);
    char text[sizeof command->text + sizeof name + sizeof "only  in "];
    snprintf(text, sizeof text, "only %s in %s", name.text, model->all->command);
    text_clean(command->text, sizeof command->text, text, strlen(text));
    command->earlier = model->commands;
    model->commands = command;
    model->narrowed->command = command->text;
}

void model_set_clock(struct model *model, enum profile_clock clock)
{
    model->clock = clock;
    model->mark.line = 0; /* the lines rank anew */
    compared_set_clock(&model->compared, clock);
    update_shown(model);
}

static void renumber(struct model *model)
{
    model->node = TREE_NONE;
    model->numbering++;
    model->version++;
}

bool model_update(struct model *model, struct snapshot *snapshot)
{
    const bool was_reset = model->shown && model->shown->resets != snapshot->resets;
    struct track_stats stats;
    if (!track_stats_build(&stats, was_reset ? NULL : model->history.latest, snapshot)) {
        snapshot_free(snapshot);
        return false;
    }
    if (!history_add(&model->history, snapshot)) {
        track_stats_free(&stats);
        return false;
    }
    track_stats_free(&model->track_stats);
    model->track_stats = stats;
    track_set_follow(&model->narrowed_to, snapshot);
    track_set_follow(&model->selected_tracks, snapshot);
    if (was_reset && !model->call)
        renumber(model);
    forget_matches(model); /* a function may have got a better name */
    model_show_recent(model, model->recent != NULL);
    return true;
}

bool model_compare(struct model *model, const struct snapshot *base, const struct snapshot *now)
{
    if (!compared_open(&model->compared, base, now))
        return false;
    compared_set_clock(&model->compared, model->clock);
    model->base_waits_matter = waiting_share(base) >= WAITS_MATTER_FROM;
    return true;
}

void model_free(struct model *model)
{
    forget_figures(model);
    forget_derived_snapshots(model);
    snapshot_free(model->recent);
    forget_matches(model);
    track_stats_free(&model->track_stats);
    for (struct narrowed_command *earlier; model->commands; model->commands = earlier) {
        earlier = model->commands->earlier;
        free(model->commands);
    }
    open_call_free(model->call);
    compared_free(&model->compared);
    history_free(&model->history);
}

void model_set_filter(struct model *model, const char *filter)
{
    if (strcmp(filter, model->filter) == 0)
        return;
    snprintf(model->filter, sizeof model->filter, "%s", filter);
    forget_matches(model);
    if (!model_matches(model, model->chosen))
        model->chosen = NO_FUNCTION;
    forget_rows(model);
    model->version++;
}

void model_sort(struct model *model, const struct column *column)
{
    model->reversed = column == model->sort && !model->reversed;
    model->sort = column;
    table_free(&model->sorted);
    forget_rows(model);
    if (column_weight(column, model->shown->contents) != model->weight)
        update_shown(model);
}

/* strcasestr takes longer to prepare than a name takes to search. */
bool model_filter_is_in(const struct model *model, const char *text)
{
    const unsigned char first = (unsigned char)*model->filter;
    const char starts[] = { (char)tolower(first), (char)toupper(first), '\0' };
    for (; first && (text = strpbrk(text, starts)); text++)
        if (strncasecmp(text, model->filter, strlen(model->filter)) == 0)
            return true;
    return !first;
}

static void find_matches(struct model *model)
{
    const struct snapshot *snapshot = model->shown;
    model->matches = model_allocate(model, snapshot->function_count, sizeof *model->matches);
    model->match_count = model->matches ? snapshot->function_count : 0;

    /* Many functions share a file, which is searched once for as long as it stays in this cache. */
    struct file_match {
        const struct source *source;
        bool matches;
    } files[1021] = { 0 };
    for (size_t i = FUNCTION_ROOT + 1; i < model->match_count; i++) {
        const struct source *source = snapshot->functions[i].source;
        struct file_match *file = &files[(uintptr_t)source % ARRAY_LENGTH(files)];
        if (file->source != source)
            *file = (struct file_match){ source, model_filter_is_in(model, source->file) };
        model->matches[i] = file->matches || model_filter_is_in(model, snapshot->functions[i].name);
    }
}

bool model_matches(struct model *model, uint32_t function)
{
    if (!*model->filter)
        return true;
    if (!model->matches)
        find_matches(model);
    return function < model->match_count && model->matches[function];
}

const struct table *model_rows(struct model *model)
{
    if (!model->sorted.rows &&
        !table_build(&model->sorted, model->shown, model->sort, model->reversed))
        model->out_of_memory = true;
    if (!*model->filter || !model->sorted.rows)
        return &model->sorted;
    if (!model->rows.rows) {
        model->rows.rows = model_allocate(model, model->sorted.count, sizeof *model->rows.rows);
        for (size_t i = 0; model->rows.rows && i < model->sorted.count; i++)
            if (model_matches(model, model->sorted.rows[i]))
                model->rows.rows[model->rows.count++] = model->sorted.rows[i];
    }
    return &model->rows;
}

bool model_open_call(struct model *model, const struct usual_index *index,
                     const struct slow_call *call)
{
    struct open_call *opened = open_call_new(index, call);
    model->out_of_memory |= !opened;
    if (!opened)
        return false;
    open_call_free(model->call);
    model->call = opened;
    renumber(model);
    model_choose_node(model, opened->cause_node);
    return true;
}

void model_close_call(struct model *model, bool reselects)
{
    if (reselects)
        model->chosen = model->call->compared.call.function;
    open_call_free(model->call);
    model->call = NULL;
    renumber(model);
}

struct call_paths model_paths(const struct model *model)
{
    if (model->call)
        return (struct call_paths){ model->call->nodes, (uint32_t)model->call->node_count,
                                    &columns[COLUMN_EXCL] };
    return (struct call_paths){ model->shown->nodes, (uint32_t)model->shown->node_count,
                                model->weight };
}

const struct inclusive *model_path_weights(struct model *model)
{
    if (model->path_weights.totals ||
        inclusive_build(&model->path_weights, model->shown, model->weight->metric))
        return &model->path_weights;
    model->out_of_memory = true;
    return NULL;
}

const struct tree_node *model_tree(struct model *model)
{
    if (model->call)
        return model->call->tree;
    if (!model->tree)
        model->tree = tree_for_display(model->shown, model->weight->metric);
    model->out_of_memory |= !model->tree;
    return model->tree;
}

const uint64_t *model_line_heats(struct model *model)
{
    if (!model->line_heats)
        model->line_heats = line_heat_find_by(model->shown, model->weight->metric);
    model->out_of_memory |= !model->line_heats;
    return model->line_heats;
}

bool model_weighs_waits(const struct model *model)
{
    return snapshot_includes_waits(model->shown) && model->weight == &columns[COLUMN_EXCL];
}

/* A tree for display has the same indexes whatever weighs it. */
uint64_t model_node_wait(struct model *model, uint32_t node)
{
    if (model->call)
        return model->call->wait_tree[node].total;
    if (!model->waits_matter || !model_weighs_waits(model))
        return 0;
    if (!model->wait_tree)
        model->wait_tree = tree_for_display(model->shown, METRIC_WAIT);
    model->out_of_memory |= !model->wait_tree;
    return model->wait_tree ? model->wait_tree[node].total : 0;
}

uint32_t model_selected(struct model *model)
{
    if (model->chosen != NO_FUNCTION && function_has_row(&model->shown->functions[model->chosen]))
        return model->chosen;
    const struct table *table = model_rows(model);
    return table->count ? table->rows[0] : NO_FUNCTION;
}

uint32_t model_selected_node(struct model *model)
{
    const struct tree_node *tree = model_tree(model);
    if (!tree)
        return TREE_NONE;
    const struct call_paths paths = model_paths(model);
    const struct node *nodes = paths.nodes;
    if (model->node != TREE_NONE && tree[model->node].present &&
        (model->chosen == NO_FUNCTION || model->chosen == nodes[model->node].function))
        return model->node;

    const uint32_t function = model_selected(model);
    uint32_t best = TREE_NONE;
    for (uint32_t node = 1; node < paths.count; node++)
        if (nodes[node].function == function && tree[node].present &&
            (best == TREE_NONE || tree[node].total > tree[best].total))
            best = node;
    model->node = best != TREE_NONE ? best : tree[TREE_ROOT].first_child;
    return model->node;
}

void model_choose_node(struct model *model, uint32_t node)
{
    if (node == TREE_NONE)
        return;
    model->node = node;
    model->chosen = model_paths(model).nodes[node].function;
}

const struct function *model_node_function(const struct model *model, uint32_t node)
{
    return &model->shown->functions[model_paths(model).nodes[node].function];
}
