#include "ui/ui.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ui/bindings.h"
#include "ui/call_summary.h"
#include "ui/footer.h"
#include "ui/header.h"
#include "ui/prompt.h"
#include "ui/view.h"

enum {
    WHEEL_ROWS = 3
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
    if (model_update(&ui->model, snapshot) && view_create_all(ui))
        return ui;
    ui_free(ui);
    return NULL;
}

void ui_free(struct ui *ui)
{
    if (!ui)
        return;
    view_free_all(ui);
    scrollback_free(&ui->scrollback);
    model_free(&ui->model);
    free(ui);
}

bool ui_compare(struct ui *ui, const struct snapshot *base, const struct snapshot *now)
{
    if (!model_compare(&ui->model, base, now))
        return false;
    view_open(ui, VIEW_CHANGES);
    return true;
}

void ui_set_clock(struct ui *ui, enum profile_clock clock)
{
    state_set_clock(ui, clock);
}

void ui_update(struct ui *ui, struct snapshot *snapshot)
{
    if (!snapshot || !model_update(&ui->model, snapshot))
        ui->model.out_of_memory = true;
}

void ui_set_run(struct ui *ui, const struct run *run)
{
    ui->run = *run;
    if (!state_script_is_alive(ui) && (ui->prompt == PROMPT_TYPING || ui->prompt == PROMPT_QUIT))
        ui->prompt = PROMPT_NONE;
}

struct scrollback *ui_scrollback(struct ui *ui)
{
    return &ui->scrollback;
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

const struct track_set *ui_tracks(const struct ui *ui)
{
    return &ui->model.narrowed_to;
}

struct report ui_report(const struct ui *ui)
{
    struct report report = state_report(ui);
    if (ui->request == REQUEST_SAVE && format_of_path(ui->path)->write == saved_write)
        report.snapshot = ui->model.all;
    return report;
}

const char *ui_path(const struct ui *ui)
{
    return ui->path;
}

static void draw_all(struct ui *ui, struct canvas *canvas)
{
    canvas_clear(canvas);
    ui->canvas = canvas;
    ui->button_count = 0;
    struct area area = { canvas, 0, canvas->height };
    footer_draw(ui, &area);
    header_draw(ui, &area);
    footer_draw_output(ui, &area);
    if (ui->model.call && ui->view == ui->tab)
        call_summary_draw(ui, &area);
    views[ui->view]->draw(ui, area);
}

void ui_draw(struct ui *ui, struct canvas *canvas)
{
    draw_all(ui, canvas);
    if (ui->model.out_of_memory) {
        ui_tell(ui, true, "out of memory: the screen is incomplete");
        draw_all(ui, canvas);
        ui->model.out_of_memory = false;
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
    ui->request = REQUEST_NONE;
    *ui->message = '\0';
    if (input.key == INPUT_CLICK) {
        ui->prompt = PROMPT_NONE;
        input.key = button_at(ui, input);
    }

    if (input.key == INPUT_CLICK) {
        view_click(ui, input.x, input.y);
    } else if (input.key == INPUT_WHEEL_UP || input.key == INPUT_WHEEL_DOWN) {
        for (int i = 0; i < WHEEL_ROWS; i++)
            view_move(ui, input.key == INPUT_WHEEL_UP ? MOVE_UP : MOVE_DOWN);
    } else if (!prompt_input(ui, input.key)) {
        binding_dispatch(ui, input.key);
    }
    if (ui->request == REQUEST_WRITE || ui->request == REQUEST_SAVE)
        model_name_narrowed(&ui->model);
    return ui->request;
}
