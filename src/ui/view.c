#include "ui/view.h"

#include <stdlib.h>

#define VIEW_ADDRESS(id, name) [id] = &(name),
const struct view *const views[VIEW_COUNT] = { VIEW_TABLE(VIEW_ADDRESS) };

bool view_create_all(struct ui *ui)
{
    for (size_t id = 0; id < VIEW_COUNT; id++) {
        ui->view_states[id] = calloc(1, views[id]->state_size + 1);
        if (!ui->view_states[id])
            return false;
    }
    view_open(ui, VIEW_FUNCTIONS);
    return true;
}

void view_free_all(struct ui *ui)
{
    for (size_t id = 0; id < VIEW_COUNT && ui->view_states[id]; id++) {
        if (views[id]->free)
            views[id]->free(ui->view_states[id]);
        free(ui->view_states[id]);
    }
}

bool view_exists(const struct ui *ui, enum view_id id)
{
    const struct view *view = views[id];
    return !(view->needs & ~ui->model.shown->contents) && (!view->exists || view->exists(ui));
}

bool view_has_tab(const struct ui *ui, enum view_id id)
{
    return !views[id]->is_overlay && view_exists(ui, id);
}

void view_open(struct ui *ui, enum view_id id)
{
    if (id == VIEW_HELP)
        ui->under_help = ui->view;
    if (!views[id]->is_overlay)
        ui->tab = id;
    if (ui->model.call && ui->tab != VIEW_TREE && ui->tab != VIEW_FLAME)
        model_close_call(&ui->model, ui->tab == VIEW_SLOW);
    ui->view = id;
    ui->view_state = ui->view_states[id];
    ui->viewport = &ui->viewports[id];
}

void view_open_at(struct ui *ui, enum view_id id, uint32_t function)
{
    if (function == NO_FUNCTION)
        return;
    ui->model.chosen = function;
    view_open(ui, id);
    if (views[id]->restart)
        views[id]->restart(ui);
}

static void select_row(struct ui *ui, size_t row)
{
    if (views[ui->view]->select && row < ui->viewport->count) {
        ui->viewport->cursor = row;
        views[ui->view]->select(ui, row);
    }
}

void view_move(struct ui *ui, enum motion motion)
{
    struct viewport *viewport = ui->viewport;
    if (views[ui->view]->move)
        views[ui->view]->move(ui, motion);
    else if (views[ui->view]->select)
        select_row(ui, viewport_step(viewport, viewport->cursor, viewport->count, motion));
    else
        viewport_scroll(viewport, motion);
}

void view_click(struct ui *ui, int x, int y)
{
    const struct view *view = views[ui->view];
    const size_t row = viewport_row_at(ui->viewport, y);
    if (view->click)
        view->click(ui, x, y);
    else if (view->click_title && y == ui->viewport->area.top - 1)
        view->click_title(ui, x);
    else if (view->click_enters && row == ui->viewport->cursor)
        view->enter(ui);
    else
        select_row(ui, row);
}

void view_open_callers(struct ui *ui)
{
    view_open_at(ui, VIEW_CALLERS, model_selected(&ui->model));
}

bool view_sort_by_weight(struct ui *ui, const struct column *column, int step)
{
    (void)step;
    const unsigned contents = ui->model.shown->contents;
    if (!column || ui->model.call || !(contents & (CONTENT_MEMORY | CONTENT_JIT)) ||
        column_weight(column, contents) != column)
        return false;
    if (column != ui->model.sort)
        model_sort(&ui->model, column);
    return true;
}
