/* states.c - the processes, threads and Lua states, of which Enter narrows every view to one. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "profile/cpu_clock.h"
#include "profile/snapshot_tracks.h"
#include "ui/view.h"
#include "ui/views/track_table.h"

enum {
    MISSED_ROWS = 3
};

struct states_state {
    struct track_tree tree;
    unsigned version; /* of the model that the tree is for; 0 once it is out of date */
    bool is_live;     /* likewise of the script */
    uint32_t *rows;   /* the nodes that are not within a closed one */
    size_t count, capacity;
    struct map toggled; /* the nodes that the user has opened or closed, by node_key */
    bool selected_has_finished;
    bool is_sorted, reversed; /* until it is sorted, the order is by time */
    enum track_order order;
    struct track_table table;
};

static enum track_order order_of(const struct states_state *state)
{
    return state->is_sorted ? state->order : TRACK_ORDER_TIME;
}

static struct track_set set_of(const struct track_node *node)
{
    return (struct track_set){ node->kind, *node->newest };
}

/* It is the same for the node of a process or a thread in every snapshot. */
static uint64_t node_key(const struct track_node *node)
{
    const struct track_summary *track = node->newest;
    uint64_t key = hash_word(node->kind, node->activity == TRACK_FINISHED);
    if (node->kind != TRACK_SET_FINISHED)
        key = hash_word(key, (uint64_t)track->run << 32 | (uint32_t)track->pid);
    return node->kind == TRACK_SET_THREAD ? hash_word(key, (uint32_t)track->tid) : key;
}

static bool has_children(const struct states_state *state, uint32_t node)
{
    return state->tree.nodes[node].end > node + 1;
}

static bool is_open(const struct ui *ui, uint32_t index)
{
    const struct states_state *state = ui->view_state;
    const struct track_node *node = &state->tree.nodes[index];
    const bool starts_open =
        node->kind != TRACK_SET_FINISHED || !state_script_is_alive(ui) || *ui->model.filter;
    return starts_open != (state->toggled.count && map_get(&state->toggled, node_key(node)));
}

static void list_rows(const struct ui *ui)
{
    struct states_state *state = ui->view_state;
    state->count = 0;
    for (uint32_t node = 0; node < state->tree.count;
         node = has_children(state, node) && is_open(ui, node) ? node + 1
                                                               : state->tree.nodes[node].end)
        state->rows[state->count++] = node;
}

static bool matches(struct model *model, const struct track_summary *track)
{
    char ids[32];
    snprintf(ids, sizeof ids, "%" PRId32 " %" PRId32, track->pid, track->tid);
    bool found = model_filter_is_in(model, track->command) || model_filter_is_in(model, ids);
    for (size_t i = 0; !found && i < track->stack_depth; i++)
        found = model_matches(model, model->all->track_stacks[track->stack_start + i]);
    return found;
}

static void build_tree(struct ui *ui)
{
    struct states_state *state = ui->view_state;
    struct model *model = &ui->model;
    const struct snapshot *all = model->all;
    if (state->version == model->version && state->is_live == state_script_is_alive(ui))
        return;
    state->version = model->version;
    state->is_live = state_script_is_alive(ui);
    state->table.has_stacks = state->is_live;
    state->table.has_calls = column_is_shown(&columns[COLUMN_CALLS], all->contents);
    state->table.has_both_modes = all->contents & CONTENT_MIXED;
    state->table.total_ns = 0;
    bool *is_listed = model_allocate(model, all->track_count, sizeof *is_listed);
    for (size_t i = 0; is_listed && i < all->track_count; i++) {
        const struct track_summary *track = &all->tracks[i];
        is_listed[i] = !*model->filter || matches(model, track);
        state->table.has_calls |= track->calls > 0;
        state->table.has_runs |= track->run > 0;
        state->table.has_stacks |= track->stack_depth > 0;
        state->table.total_ns += time_on_clock(all, model->clock, track->total_ns, track->wait_ns);
    }
    const struct track_tree_options options = {
        all,
        &model->track_stats,
        is_listed,
        model->clock,
        state->is_live,
        order_of(state),
        state->reversed,
    };
    if (!is_listed || !track_tree_build(&state->tree, &options) ||
        !array_reserve(state->rows, state->capacity, state->tree.count)) {
        track_tree_free(&state->tree);
        model->out_of_memory = true;
    }
    free(is_listed);
    list_rows(ui);
}

/* The node of the selection, or else the one that has taken it in; UINT32_MAX for none. */
static uint32_t find_selected(const struct ui *ui)
{
    const struct states_state *state = ui->view_state;
    const struct track_set *selected = &ui->model.selected_tracks;
    uint32_t found = UINT32_MAX;
    /* A process can have a node among the living and another among the finished. */
    for (uint32_t i = 0; i < state->tree.count; i++) {
        const struct track_node *node = &state->tree.nodes[i];
        if (node->kind == selected->kind && track_set_has(selected, node->newest) &&
            (found == UINT32_MAX || state->selected_has_finished))
            found = i;
    }
    if (found != UINT32_MAX || state->tree.count == 0 || selected->kind == TRACK_SET_ALL)
        return found;
    const size_t track = snapshot_find_track(ui->model.all, &selected->member);
    return track < ui->model.all->track_count ? state->tree.leaves[track] : UINT32_MAX;
}

/* A node within a closed one is shown by the last row before it. */
static void place_cursor(struct ui *ui)
{
    const struct states_state *state = ui->view_state;
    const uint32_t node = find_selected(ui);
    if (node == UINT32_MAX && ui->model.selected_tracks.kind != TRACK_SET_ALL)
        return;
    size_t row = 0;
    while (node != UINT32_MAX && row + 1 < state->count && state->rows[row + 1] <= node)
        row++;
    ui->viewport->cursor = row;
}

static struct track_row row_at(const struct ui *ui, size_t row)
{
    const struct states_state *state = ui->view_state;
    const uint32_t index = state->rows[row];
    return (struct track_row){ &state->tree.nodes[index], !has_children(state, index),
                               is_open(ui, index) };
}

static void draw_missed(const struct missed *missed, struct area *area)
{
    if (missed->count == 0)
        return;
    char text[sizeof missed->names + 2 * sizeof(struct track_name)];
    snprintf(text, sizeof text, "%s not profiled%s%s",
             track_count_name(missed->count, "process or state", "processes or states").text,
             *missed->names ? ": " : "", missed->names);
    const int rows = widget_paragraph_rows(*area, text);
    widget_paragraph(area_take_bottom(area, MIN(MIN(rows, MISSED_ROWS), area->height / 2)),
                     STYLE_WARNING, text);
}

static const char *why_empty(const struct ui *ui)
{
    if (ui->model.all->track_count > 0)
        return "No command, pid or running function matches the filter. Esc clears it.";
    return ui->run.state == RUN_SAVED ? "This profile was saved without its processes and states."
                                      : "No Lua state has been seen.";
}

static void draw(struct ui *ui, struct area area)
{
    struct states_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    build_tree(ui);
    place_cursor(ui);
    const struct pen titles = area_next_line(&area);
    draw_missed(&ui->model.all->missed, &area);
    viewport_follow(viewport, area, state->count);
    for (size_t row = viewport->first; row < viewport->end; row++)
        track_table_measure(&state->table, row_at(ui, row));
    track_table_draw_titles(&state->table, titles, ui->canvas->width, order_of(state),
                            state->reversed);
    for (size_t row = viewport->first; row < viewport->end; row++)
        track_table_draw_row(&state->table, &ui->model, viewport_pen(viewport, row),
                             row_at(ui, row));

    struct pen note = pen_part(area_pen(area, area.height > 1), 1, PEN_REST);
    if (state->count)
        widget_highlight(viewport_pen(viewport, viewport->cursor));
    else
        pen_text(&note, STYLE_FAINT, why_empty(ui));
}

static void select_node(struct ui *ui, uint32_t index)
{
    struct states_state *state = ui->view_state;
    const struct track_node *node = &state->tree.nodes[index];
    ui->model.selected_tracks = set_of(node);
    state->selected_has_finished = node->activity == TRACK_FINISHED;
}

static void select_row(struct ui *ui, size_t row)
{
    const struct states_state *state = ui->view_state;
    select_node(ui, state->rows[row]);
}

static void toggle_fold(struct ui *ui, uint32_t index)
{
    struct states_state *state = ui->view_state;
    const uint64_t key = node_key(&state->tree.nodes[index]);
    if ((!state->toggled.entries && !map_init(&state->toggled)) ||
        !map_put(&state->toggled, key, !map_get(&state->toggled, key)))
        ui->model.out_of_memory = true;
    select_node(ui, index);
    list_rows(ui);
}

static void move(struct ui *ui, enum motion motion)
{
    const struct states_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    if (state->count == 0)
        return;
    const uint32_t index = state->rows[viewport->cursor];
    const struct track_node *node = &state->tree.nodes[index];
    const bool can_fold = has_children(state, index);
    if (can_fold && motion == (is_open(ui, index) ? MOVE_LEFT : MOVE_RIGHT)) {
        toggle_fold(ui, index);
    } else if (motion == MOVE_LEFT && node->depth > 0) {
        select_node(ui, node->parent);
    } else {
        viewport->cursor = viewport_step(viewport, viewport->cursor, state->count,
                                         can_fold && motion == MOVE_RIGHT ? MOVE_DOWN : motion);
        select_row(ui, viewport->cursor);
    }
}

/* A filter that found the row by its command would hide all of its functions. */
static void narrow(struct ui *ui)
{
    const struct states_state *state = ui->view_state;
    struct model *model = &ui->model;
    if (state->count == 0)
        return;
    select_row(ui, ui->viewport->cursor);
    model_narrow(model, &model->selected_tracks);
    if (*model->filter && model_rows(model)->count == 0)
        model_set_filter(model, "");
    view_open(ui, VIEW_FUNCTIONS);
}

static void sort_by(struct states_state *state, enum track_order order)
{
    if (order == TRACK_ORDER_COUNT)
        return;
    state->reversed = order == order_of(state) && !state->reversed;
    state->order = order;
    state->is_sorted = true;
    state->version = 0;
}

static bool sort(struct ui *ui, const struct column *column, int step)
{
    struct states_state *state = ui->view_state;
    if (!column)
        sort_by(state, track_table_next_order(&state->table, order_of(state), step));
    else if (column == &columns[COLUMN_NAME])
        sort_by(state, TRACK_ORDER_COMMAND);
    else if (column == &columns[COLUMN_CALLS])
        sort_by(state, TRACK_ORDER_RATE);
    else if (column == &columns[COLUMN_EXCL] || column == &columns[COLUMN_INCL])
        sort_by(state, TRACK_ORDER_TIME);
    else if (column == &columns[COLUMN_LIVE])
        sort_by(state, TRACK_ORDER_HEAP);
    else
        return false;
    return true;
}

static void click_title(struct ui *ui, int x)
{
    struct states_state *state = ui->view_state;
    sort_by(state, track_table_order_at(&state->table, x));
}

static void free_state(void *memory)
{
    struct states_state *state = memory;
    track_tree_free(&state->tree);
    map_free(&state->toggled);
    free(state->rows);
}

const struct view view_states = {
    .title = "States",
    .enter_label = "Narrow",
    .click_enters = true,
    .state_size = sizeof(struct states_state),
    .draw = draw,
    .move = move,
    .select = select_row,
    .enter = narrow,
    .sort = sort,
    .click_title = click_title,
    .free = free_state,
};
