#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ui/bindings.h"
#include "ui/state.h"

enum {
    WHEEL_ROWS = 3,
    KEY_BAR_LEAST_HEIGHT = 4
};

const struct view *const views[VIEW_COUNT] = {
    [VIEW_CHANGES] = &view_changes, [VIEW_FUNCTIONS] = &view_functions,
    [VIEW_TREE] = &view_tree,       [VIEW_FLAME] = &view_flame,
    [VIEW_SOURCE] = &view_source,   [VIEW_OPCODES] = &view_opcodes,
    [VIEW_OUTPUT] = &view_output,   [VIEW_CALLERS] = &view_callers,
    [VIEW_STACK] = &view_stack,     [VIEW_HELP] = &view_help,
};

struct ui *ui_new(struct snapshot *snapshot, const struct column *sort, uint64_t delay_ns)
{
    struct ui *ui = snapshot ? calloc(1, sizeof *ui) : NULL;
    if (!ui) {
        snapshot_free(snapshot);
        return NULL;
    }
    ui->model.sort = sort;
    ui->delay_ns = delay_ns;
    ui->view = ui->tab = VIEW_FUNCTIONS;
    if (model_update(&ui->model, snapshot))
        return ui;
    ui_free(ui);
    return NULL;
}

void ui_free(struct ui *ui)
{
    if (!ui)
        return;
    for (size_t i = 0; i < VIEW_COUNT; i++)
        if (views[i]->free)
            views[i]->free(ui);
    model_free(&ui->model);
    free(ui);
}

void ui_update(struct ui *ui, struct snapshot *snapshot)
{
    if (!snapshot || !model_update(&ui->model, snapshot))
        ui->model.starved = true;
}

bool ui_script_is_alive(const struct ui *ui)
{
    return ui->run.state == RUN_RUNNING || ui->run.state == RUN_STOPPED;
}

void ui_set_run(struct ui *ui, const struct run *run)
{
    ui->run = *run;
    if (!ui_script_is_alive(ui) && (ui->prompt == PROMPT_TYPING || ui->prompt == PROMPT_QUIT))
        ui->prompt = PROMPT_NONE;
}

struct scrollback *ui_scrollback(struct ui *ui)
{
    return &ui->output.scrollback;
}

void ui_tell(struct ui *ui, bool is_error, const char *text)
{
    if (text) {
        text_clean(ui->message, sizeof ui->message, text, strlen(text));
        ui->message_is_error = is_error;
    } else if (!ui->message_is_error) {
        *ui->message = '\0';
    }
}

bool ui_is_frozen(const struct ui *ui)
{
    return ui->frozen;
}

uint64_t ui_delay_ns(const struct ui *ui)
{
    return ui->delay_ns;
}

struct report ui_report(const struct ui *ui)
{
    return (struct report){ .snapshot = ui->model.shown,
                            .sort = ui->model.sort,
                            .reversed = ui->model.reversed,
                            .max_rows = SIZE_MAX,
                            .base = ui->tab == VIEW_CHANGES ? ui->changes.comparison.base : NULL };
}

const char *ui_path(const struct ui *ui)
{
    return ui->path;
}

bool ui_has_view(const struct ui *ui, enum view_id view)
{
    switch (view) {
    case VIEW_CHANGES:
        return ui->changes.comparison.base != NULL;
    case VIEW_OPCODES:
        return ui->model.shown->contents & CONTENT_OPCODES;
    case VIEW_OUTPUT:
        return ui->run.state != RUN_SAVED && !ui->run.attached;
    case VIEW_STACK:
        return ui->run.state != RUN_SAVED;
    default:
        return true;
    }
}

bool ui_has_column(const struct ui *ui, const struct column *column)
{
    return ui->tab == VIEW_CHANGES ? compare_has(&ui->changes.comparison, column)
                                   : column_is_shown(column, ui->model.shown->contents);
}

void ui_open(struct ui *ui, enum view_id view)
{
    if (view == VIEW_HELP)
        ui->under_help = ui->view;
    ui->view = view;
    if (view < TAB_COUNT)
        ui->tab = view;
}

void ui_add_button(struct ui *ui, const struct pen *pen, int x, int key)
{
    if (ui->button_count < MOST_BUTTONS && x < pen->x)
        ui->buttons[ui->button_count++] = (struct button){ pen->row, x, pen->x, key };
}

void ui_draw_name(struct ui *ui, struct pen *pen, uint32_t function)
{
    const struct function *shown = &ui->model.shown->functions[function];
    if (*ui->model.filter && model_matches(&ui->model, function))
        pen_text(pen, STYLE_MATCH, shown->name);
    else
        sheet_name(pen, shown);
}

void ui_draw_empty(struct ui *ui, struct area area)
{
    const char *reason = "No function has run.";
    if (*ui->model.filter)
        reason = "No function matches the filter. Esc clears it.";
    else if (ui_script_is_alive(ui) && !ui->run.collecting)
        reason = "Collection is suspended. P starts it.";
    struct pen line = pen_part(area_pen(area, area.height > 1), 1, SHEET_ALL);
    pen_text(&line, STYLE_FAINT, reason);
}

void ui_draw_rule(struct pen line, const char *title, const char *hint)
{
    pen_repeat(&line, STYLE_FAINT, U'─', 1);
    pen_format(&line, STYLE_STRONG, " %s ", title);
    const int hint_width = (int)text_width(hint) + 3;
    if (*hint && hint_width < pen_room(&line)) {
        pen_repeat(&line, STYLE_FAINT, U'─', pen_room(&line) - hint_width);
        pen_format(&line, STYLE_FAINT, " %s ", hint);
    }
    pen_repeat(&line, STYLE_FAINT, U'─', pen_room(&line));
}

struct field ui_field(const struct ui *ui, enum column_id column)
{
    return (struct field){ .title = columns[column].title,
                           .is_text = columns[column].text != NULL,
                           .is_absent =
                               !column_is_shown(&columns[column], ui->model.shown->contents) };
}

bool ui_sort_weight(struct ui *ui, const struct column *column, int step)
{
    (void)step;
    const unsigned contents = ui->model.shown->contents;
    if (!column || !(contents & CONTENT_MEMORY) || column_weight(column, contents) != column)
        return false;
    if (column != ui->model.sort)
        model_sort(&ui->model, column);
    return true;
}

uint32_t ui_sort_mark(const struct ui *ui, const struct column *column)
{
    return column == ui->model.sort ? sheet_sort_mark(!column->value, ui->model.reversed) : 0;
}

static void draw_key_bar(struct ui *ui, struct pen line)
{
    for (const struct binding *binding = bindings; binding->run; binding++) {
        const char *label = binding_label(binding, ui);
        if (!label)
            continue;
        const struct key_name key = key_name(binding->keys[0]);
        if ((int)(strlen(key.text) + strlen(label)) + 2 > pen_room(&line))
            break;
        const int x = line.x;
        pen_format(&line, STYLE_STRONG, " %s", key.text);
        pen_repeat(&line, STYLE_PLAIN, ' ', 1);
        pen_text(&line, STYLE_ACCENT, label);
        ui_add_button(ui, &line, x, binding->keys[0]);
        pen_repeat(&line, STYLE_PLAIN, ' ', 1);
    }
}

static void draw_message(const struct ui *ui, struct area *area)
{
    if (!*ui->message)
        return;
    struct pen line = pen_part(area_pen(area_take_bottom(area, 1), 0), 1, SHEET_ALL);
    pen_elide(&line, ui->message_is_error ? STYLE_ERROR : STYLE_GOOD, ui->message);
}

static void draw_all(struct ui *ui, struct canvas *canvas)
{
    canvas_clear(canvas);
    ui->canvas = canvas;
    ui->button_count = 0;
    struct area area = { canvas, 0, canvas->height };
    if (ui->prompt != PROMPT_NONE)
        prompt_draw(ui, area_pen(area_take_bottom(&area, 1), 0));
    else if (canvas->height >= KEY_BAR_LEAST_HEIGHT)
        draw_key_bar(ui, area_pen(area_take_bottom(&area, 1), 0));
    draw_message(ui, &area);
    header_draw(ui, &area);
    if (ui->view != VIEW_OUTPUT && ui->view != VIEW_HELP)
        output_draw_pane(ui, &area);
    views[ui->view]->draw(ui, area);
}

void ui_draw(struct ui *ui, struct canvas *canvas)
{
    draw_all(ui, canvas);
    if (ui->model.starved) {
        ui_tell(ui, true, "out of memory: the screen is incomplete");
        draw_all(ui, canvas);
        ui->model.starved = false;
    }
}

static int button_at(const struct ui *ui, struct input input)
{
    const struct canvas *canvas = ui->canvas;
    for (const struct button *button = ui->buttons; button < ui->buttons + ui->button_count;
         button++)
        if (button->row - canvas->cells == (ptrdiff_t)input.y * canvas->width &&
            input.x >= button->x && input.x < button->end)
            return button->key;
    return INPUT_CLICK;
}

enum request ui_input(struct ui *ui, struct input input)
{
    const struct view *view = views[ui->view];
    ui->request = REQUEST_NONE;
    *ui->message = '\0';
    if (input.key == INPUT_CLICK) {
        ui->prompt = PROMPT_NONE;
        input.key = button_at(ui, input);
    }

    if (input.key == INPUT_CLICK) {
        if (view->click)
            view->click(ui, input.x, input.y);
    } else if (input.key == INPUT_WHEEL_UP || input.key == INPUT_WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_ROWS; i++)
            view->move(ui, input.key == INPUT_WHEEL_UP ? MOVE_UP : MOVE_DOWN);
    } else if (ui->prompt == PROMPT_NONE || !prompt_input(ui, input.key)) {
        binding_dispatch(ui, input.key);
    }
    return ui->request;
}
