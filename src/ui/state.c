#include "ui/state.h"

#include <stdarg.h>

#include "profile/cpu_clock.h"

bool state_script_is_alive(const struct ui *ui)
{
    return ui->run.state == RUN_RUNNING || ui->run.state == RUN_STOPPED;
}

bool state_has_column(const struct ui *ui, const struct column *column)
{
    return ui->tab == VIEW_CHANGES ? compare_has(&ui->model.compared.comparison, column)
                                   : column_is_shown(column, ui->model.shown->contents);
}

const struct track_summary *state_stack_track(const struct ui *ui)
{
    const struct model *model = &ui->model;
    const bool has_selected =
        ui->tab == VIEW_STATES && model->selected_tracks.kind != TRACK_SET_ALL;
    if (model->all->track_count <= 1)
        return NULL;
    return track_stats_busiest(&model->track_stats, model->all,
                               has_selected ? &model->selected_tracks : &model->narrowed_to);
}

struct call_stack state_stack(const struct ui *ui)
{
    const struct snapshot *shown = ui->model.shown;
    if (ui->model.all->track_count <= 1)
        return (struct call_stack){ shown->stack, shown->stack_depth };
    return track_stack(ui->model.all, state_stack_track(ui));
}

void state_set_clock(struct ui *ui, enum profile_clock clock)
{
    const struct snapshot *base = ui->model.compared.base;
    struct error error;
    if (!clock_check(clock, ui->model.wall, "this profile", &error) ||
        (base && !clock_check(clock, base, "the base profile", &error)))
        state_tell(ui, false, "%s", error.text);
    else if (clock != ui->model.clock)
        model_set_clock(&ui->model, clock);
}

struct report state_report(const struct ui *ui)
{
    return (struct report){ .snapshot = ui->model.wall,
                            .clock = ui->model.clock,
                            .sort = ui->model.sort,
                            .reversed = ui->model.reversed,
                            .max_rows = SIZE_MAX,
                            .base = ui->tab == VIEW_CHANGES ? ui->model.compared.base : NULL };
}

void state_add_button(struct ui *ui, const struct pen *pen, int x, int key)
{
    if (ui->button_count < MOST_BUTTONS && x < pen->x)
        ui->buttons[ui->button_count++] = (struct button){ pen->row, x, pen->x, key };
}

void state_tell(struct ui *ui, bool is_error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ui->message, sizeof ui->message, format, arguments);
    va_end(arguments);
    ui->message_is_error = is_error;
}
