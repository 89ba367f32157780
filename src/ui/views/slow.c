/*
 * slow.c - the slowest calls of the selected function, or of all, beneath the function's charts.
 *
 * In the list of all, the charts are those of the cursor's row. A function that has no slow call
 * gets that list too, which leads to those that have.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/slow_list.h"
#include "base/array.h"
#include "base/text.h"
#include "ui/call_charts.h"
#include "ui/call_summary.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    LIST_LEAST_HEIGHT = 5, /* with its rule and titles; the charts get only what is beyond */
    CHARTS_MOST_HEIGHT = 10,
};

/* The columns of slow_list.h lie between these. */
enum {
    FIELD_NAME,
    FIELD_POSITION,
    FIELD_FIGURES,
    FIELD_CAUSE = FIELD_FIGURES + SLOW_COLUMN_COUNT,
};

struct known_cause {
    bool is_known;
    struct slow_cause cause;
};

struct slow_state {
    uint32_t all_from; /* the list is of all functions for as long as this one stays selected */
    bool is_of_all;    /* whether by choice, or because `subject` has no slow call */
    uint32_t subject;
    struct table list;
    struct {
        uint32_t function; /* NO_FUNCTION until the user moves: the cursor is on top meanwhile */
        uint64_t start_ns;
    } picked;

    /* These are of one version of the model's figures. Causes are found as they come into view. */
    unsigned version;
    struct usual_index index;
    struct known_cause *causes; /* by slow call */
};

static const struct slow_call *call_in_row(const struct ui *ui, size_t row)
{
    const struct slow_state *state = ui->view_state;
    return row < state->list.count ? &ui->model.wall->slow_calls[state->list.rows[row]] : NULL;
}

static void forget_causes(struct slow_state *state)
{
    usual_index_free(&state->index);
    free(state->causes);
    state->causes = NULL;
}

/* NULL when memory runs out. */
static const struct usual_index *usual_index(struct ui *ui)
{
    struct slow_state *state = ui->view_state;
    struct model *model = &ui->model;
    if (!state->causes) {
        state->causes = model_allocate(model, model->wall->slow_call_count, sizeof *state->causes);
        if (!usual_index_build(&state->index, model->wall) || !state->causes) {
            forget_causes(state);
            model->out_of_memory = true;
        }
    }
    return state->causes ? &state->index : NULL;
}

/* NULL when memory runs out. */
static const struct slow_cause *cause_in_row(struct ui *ui, size_t row)
{
    struct slow_state *state = ui->view_state;
    const struct usual_index *index = usual_index(ui);
    if (!index)
        return NULL;
    struct known_cause *known = &state->causes[state->list.rows[row]];
    if (!known->is_known)
        known->is_known = slow_cause_find(&known->cause, index, call_in_row(ui, row));
    ui->model.out_of_memory |= !known->is_known;
    return known->is_known ? &known->cause : NULL;
}

static void list_calls(struct ui *ui, uint32_t function)
{
    struct slow_state *state = ui->view_state;
    table_free(&state->list);
    ui->model.out_of_memory |= !slow_list_build(&state->list, ui->model.wall, function);
    size_t kept = 0;
    for (size_t row = 0; row < state->list.count; row++)
        if (function != SLOW_LIST_ALL || model_matches(&ui->model, call_in_row(ui, row)->function))
            state->list.rows[kept++] = state->list.rows[row];
    state->list.count = kept;
}

/* The profile keeps few slow calls, so the list is simply made anew. */
static void prepare(struct ui *ui)
{
    struct slow_state *state = ui->view_state;
    if (state->version != ui->model.figures_version)
        forget_causes(state);
    state->version = ui->model.figures_version;
    state->subject = model_selected(&ui->model);
    if (state->subject != state->all_from)
        state->all_from = NO_FUNCTION;
    state->is_of_all = state->subject == state->all_from;
    if (!state->is_of_all)
        list_calls(ui, state->subject);
    state->is_of_all |= state->list.count == 0;
    if (state->is_of_all)
        list_calls(ui, SLOW_LIST_ALL);

    ui->viewport->cursor = 0;
    for (size_t row = 0; row < state->list.count; row++)
        if (call_in_row(ui, row)->function == state->picked.function &&
            call_in_row(ui, row)->start_ns == state->picked.start_ns)
            ui->viewport->cursor = row;
}

static bool subject_has_no_slow_call(const struct slow_state *state)
{
    return state->is_of_all && state->subject != state->all_from;
}

static void draw_heading(const struct ui *ui, struct pen line, const struct function *function)
{
    static const enum column_id shown[] = { COLUMN_CALLS, COLUMN_ELAPSED, COLUMN_P50, COLUMN_P99 };
    widget_running_mark(line, function);
    line = pen_part(line, 1, PEN_REST);
    widget_styled_name(&line, STYLE_STRONG, function);
    pen_repeat(&line, STYLE_PLAIN, ' ', 2);
    for (size_t i = 0; i < ARRAY_LENGTH(shown); i++) {
        const struct column *column = &columns[shown[i]];
        if (state_has_column(ui, column))
            widget_labelled(&line, column->name, column_unit(column),
                            column_value(column, function), 0);
    }
    if (pen_room(&line) > TIME_WIDTH)
        widget_position(line, function);
}

static void draw_charts(const struct ui *ui, struct area *area)
{
    const struct slow_state *state = ui->view_state;
    const struct snapshot *snapshot = ui->model.wall;
    const struct slow_call *call = call_in_row(ui, ui->viewport->cursor);
    if (subject_has_no_slow_call(state) && call_charts_exist(snapshot, state->subject))
        call = NULL;
    else if (!call)
        return;
    const uint32_t function = call ? call->function : state->subject;
    if (area->height > LIST_LEAST_HEIGHT)
        draw_heading(ui, area_next_line(area), &snapshot->functions[function]);
    const int height =
        MIN(MIN(2 * area->height / 5, CHARTS_MOST_HEIGHT), area->height - LIST_LEAST_HEIGHT);
    if (height >= CALL_CHARTS_LEAST_HEIGHT)
        call_charts_draw(area_take_top(area, height), snapshot, function, call);
}

static void draw_rule(const struct ui *ui, struct pen line)
{
    const struct slow_state *state = ui->view_state;
    const char *name = ui->model.wall->functions[state->subject].name;
    char title[2 * SNAPSHOT_NAME_SIZE];
    if (subject_has_no_slow_call(state))
        snprintf(title, sizeof title, "No slow call of %s; slowest of all functions", name);
    else
        snprintf(title, sizeof title, "Slowest calls of %s",
                 state->is_of_all ? "all functions" : name);
    widget_rule(line, title,
                !state->is_of_all   ? "8 shows all functions"
                : state->list.count ? "8 shows one function"
                                    : "");
}

static struct layout fit_fields(struct ui *ui)
{
    static const enum call_part parts[] = { PART_SUSPENDED, PART_WAITING, PART_GC,
                                            PART_PREEMPTED, PART_RUNNING, PART_OVERHEAD };
    const struct slow_state *state = ui->view_state;
    struct layout layout = { .room = ui->canvas->width };
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_NAME]));
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_POSITION]));
    layout.fields[FIELD_NAME].is_absent = layout.fields[FIELD_POSITION].is_absent =
        !state->is_of_all;
    for (size_t id = 0; id < SLOW_COLUMN_COUNT; id++)
        layout_add(&layout, (struct layout_field){ .title = slow_columns[id].title });
    layout_add(&layout, (struct layout_field){ .title = "CAUSE", .is_text = true });
    layout.fields[FIELD_FIGURES + SLOW_COLUMN_CALL].is_absent =
        !state_has_column(ui, &columns[COLUMN_CALLS]);

    int name = 1, number = 1, began = 1;
    for (size_t row = ui->viewport->first; row < ui->viewport->end; row++) {
        const struct slow_call *call = call_in_row(ui, row);
        const struct function *function = &ui->model.wall->functions[call->function];
        char buffer[SNAPSHOT_POSITION_SIZE];
        function_list_measure(ui, function);
        name = MAX(name, (int)text_width(column_marked_name(function, buffer)));
        number = MAX(number, (int)strlen(slow_list_cell(call, SLOW_COLUMN_CALL).text));
        began = MAX(began, (int)strlen(slow_list_cell(call, SLOW_COLUMN_BEGAN).text));
    }
    layout_claim(&layout, FIELD_FIGURES + SLOW_COLUMN_ELAPSED, TIME_WIDTH + 1);
    layout_claim(&layout, FIELD_NAME, MIN(name, 16));
    layout_claim(&layout, FIELD_CAUSE, sizeof "(garbage collector)" - 1);
    layout_claim(&layout, FIELD_FIGURES + SLOW_COLUMN_CALL, number);
    layout_claim(&layout, FIELD_FIGURES + SLOW_COLUMN_BEGAN, began);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (slow_list_part_matters(&state->list, ui->model.wall, parts[i]))
            layout_claim(&layout, FIELD_FIGURES + SLOW_COLUMN_FIRST_PART + (int)parts[i],
                         TIME_WIDTH + 1);
    layout_claim(&layout, FIELD_NAME, MIN(name, 32));
    layout_claim(&layout, FIELD_CAUSE, 28);
    layout_claim(&layout, FIELD_POSITION, MIN(ui->widest.file_and_line, 32));
    layout_claim(&layout, FIELD_CAUSE, PEN_REST);
    return layout;
}

static void draw_row(struct ui *ui, const struct layout *layout, size_t row)
{
    const struct pen line = viewport_pen(ui->viewport, row);
    const struct slow_call *call = call_in_row(ui, row);
    struct pen cell = layout_cell(layout, line, FIELD_NAME);
    function_list_draw_name(ui, &cell, call->function);
    widget_position(layout_cell(layout, line, FIELD_POSITION),
                    &ui->model.wall->functions[call->function]);
    for (enum slow_column_id id = 0; id < SLOW_COLUMN_COUNT; id++) {
        cell = layout_cell(layout, line, FIELD_FIGURES + (int)id);
        pen_right(&cell, id == SLOW_COLUMN_ELAPSED ? STYLE_STRONG : STYLE_PLAIN,
                  slow_list_cell(call, id).text);
    }
    const struct slow_cause *cause = cause_in_row(ui, row);
    cell = layout_cell(layout, line, FIELD_CAUSE);
    if (cause)
        call_summary_draw_cause(&cell, ui->model.wall, *cause);
}

static void draw(struct ui *ui, struct area area)
{
    const struct slow_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    prepare(ui);
    if (state->subject == NO_FUNCTION) {
        viewport_follow(viewport, area, 0);
        function_list_draw_empty(ui, area);
        return;
    }
    draw_charts(ui, &area);
    draw_rule(ui, area_next_line(&area));
    struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, state->list.count);
    if (state->list.count == 0) {
        const char *which = *ui->model.filter                     ? " that matches the filter"
                            : ui->model.wall->slow_call_count > 0 ? " but the main chunk's"
                                                                  : "";
        pen_format(&titles, STYLE_FAINT, " No call%s has ended that took %s or more.", which,
                   units_format(UNIT_TIME, SHORTEST_SLOW_NS).text);
        return;
    }
    struct layout layout = fit_fields(ui);
    layout_finish(&layout, titles);
    for (size_t row = viewport->first; row < viewport->end; row++)
        draw_row(ui, &layout, row);
    function_list_draw_cursor(ui);
}

static void select_row(struct ui *ui, size_t row)
{
    struct slow_state *state = ui->view_state;
    const struct slow_call *call = call_in_row(ui, row);
    if (!call || state->version != ui->model.figures_version)
        return;
    state->picked.function = ui->model.chosen = call->function;
    state->picked.start_ns = call->start_ns;
    if (state->is_of_all)
        state->all_from = call->function;
}

static void enter(struct ui *ui)
{
    prepare(ui);
    const struct slow_call *call = call_in_row(ui, ui->viewport->cursor);
    const struct usual_index *index = call ? usual_index(ui) : NULL;
    if (!index)
        return;
    select_row(ui, ui->viewport->cursor);
    if (model_open_call(&ui->model, index, call))
        view_open(ui, VIEW_TREE);
}

static void toggle_all(struct ui *ui)
{
    struct slow_state *state = ui->view_state;
    prepare(ui);
    if (state->is_of_all) {
        select_row(ui, ui->viewport->cursor);
        state->all_from = NO_FUNCTION;
    } else {
        state->all_from = ui->model.chosen = state->subject;
        state->picked.function = NO_FUNCTION;
    }
}

static void free_state(void *memory)
{
    struct slow_state *state = memory;
    forget_causes(state);
    table_free(&state->list);
}

const struct view view_slow = {
    .title = "Slow",
    .enter_label = "Open",
    .click_enters = true,
    .needs = CONTENT_ELAPSED,
    .state_size = sizeof(struct slow_state),
    .draw = draw,
    .reopen = toggle_all,
    .select = select_row,
    .enter = enter,
    .free = free_state,
};
