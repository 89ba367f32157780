/* holders.c - what holds the heap, as a foldable tree of paths with their retained bytes. */
#include "ui/views/holders.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "ui/heap_keys.h"
#include "ui/holder_list.h"
#include "ui/layout.h"
#include "ui/view.h"

enum {
    FIELD_PATH,
    FIELD_FOCUSED,
    FIELD_BYTES,
    FIELD_GROWTH,
    FIELD_OBJECTS,
    FIELD_SHARE,
    FIELD_ORIGIN,
};

enum {
    DETAIL_ROWS = 2,
    DETAIL_LEAST_HEIGHT = 8,
    DETAIL_ORIGINS = 3,
    PATH_ROOM = 16, /* cells that indentation leaves to a path */
};

struct holders_state {
    struct holder_list list;
    enum view_id focused_from; /* where Esc leads while there is a focus */
    struct layout layout;
};

static struct holder_list *list_of(const struct ui *ui)
{
    return &((struct holders_state *)ui->view_states[VIEW_HOLDERS])->list;
}

/* "render:9", where the line is known. Every file has a main chunk, so that goes by the file. */
static void draw_origin(const struct ui *ui, struct pen *pen, struct block_origin origin)
{
    const uint32_t function = origin.lua_function ? origin.lua_function : origin.function;
    if (!function) {
        pen_text(pen, STYLE_FAINT, "(not seen)");
        return;
    }
    char line[16] = "";
    if (origin.line)
        snprintf(line, sizeof line, ":%" PRIu32, origin.line);
    struct pen name = pen_part(*pen, pen->x, pen_room(pen) - (int)strlen(line));
    const struct function *named = &ui->model.shown->functions[function];
    if (origin.line && named->line == 0)
        pen_tail(&name, STYLE_PLAIN, widget_file_and_line(named->source->file));
    else
        widget_name(&name, named);
    pen->x = name.x;
    pen_text(pen, STYLE_FAINT, line);
}

static void draw_times(const struct ui *ui, struct pen *line)
{
    const struct snapshot *snapshot = ui->model.shown;
    uint64_t age_ns = 0, interval_ns = 0;
    for (size_t i = 0; i < snapshot->walk_count; i++) {
        age_ns = MAX(age_ns, snapshot->walks[i].age_ns);
        interval_ns = MAX(interval_ns, snapshot->walks[i].interval_ns);
    }
    const uint64_t age_s = age_ns / NS_PER_SECOND;
    if (state_script_is_alive(ui) || age_s > 0)
        pen_format(line, STYLE_PLAIN, ", %" PRIu64 " s %s", age_s,
                   state_script_is_alive(ui) ? "ago" : "before the end");
    if (list_of(ui)->growth)
        pen_format(line, STYLE_PLAIN, "; grown over %s", units_format(UNIT_TIME, interval_ns).text);
    const char *hint = list_of(ui)->growth ? "9 looks again " : "9 again shows what grew ";
    if (state_script_is_alive(ui) && (int)strlen(hint) < pen_room(line))
        pen_right(line, STYLE_FAINT, hint);
}

static void draw_summary(const struct ui *ui, struct pen line)
{
    const struct holder_list *list = list_of(ui);
    const struct holder *all = &list->holders.rows[0];
    if (holder_list_has_focus(list)) {
        pen_format(&line, STYLE_STRONG, " %s",
                   units_format(UNIT_BYTES, list->focused_bytes[0]).text);
        pen_text(&line, STYLE_PLAIN, " from ");
        draw_origin(ui, &line, list->focus);
    } else {
        pen_format(&line, STYLE_STRONG, " %s", units_format(UNIT_BYTES, all->bytes).text);
        pen_format(&line, STYLE_PLAIN, " in %s objects",
                   units_format(UNIT_COUNT, all->objects).text);
    }
    draw_times(ui, &line);
}

static void add_figure_field(struct layout *layout, const char *title, enum unit unit,
                             bool is_present, bool is_sorted)
{
    layout_add(layout, (struct layout_field){
                           .title = title,
                           .unit = unit,
                           .is_absent = !is_present,
                           .sort_mark = is_sorted ? layout_sort_mark(false, false) : 0,
                       });
}

static struct layout fit_fields(const struct ui *ui)
{
    const struct holder_list *list = list_of(ui);
    const bool has_focus = holder_list_has_focus(list);
    const bool by_growth = list->order == HOLDER_ORDER_GROWTH && list->growth;
    const bool by_objects = list->order == HOLDER_ORDER_OBJECTS;
    const bool by_bytes = !by_growth && !by_objects;
    struct layout layout = { .room = ui->canvas->width };
    layout_add(&layout, (struct layout_field){ .title = "HOLDER", .is_text = true });
    add_figure_field(&layout, "FROM IT", UNIT_BYTES, has_focus, by_bytes);
    add_figure_field(&layout, "RETAINED", UNIT_BYTES, true, by_bytes && !has_focus);
    add_figure_field(&layout, "GROWN", UNIT_BYTES, list->growth, by_growth);
    add_figure_field(&layout, "OBJECTS", UNIT_COUNT, true, by_objects);
    add_figure_field(&layout, "SHARE", UNIT_SHARE, true, false);
    layout_add(&layout, (struct layout_field){ .title = "ALLOCATED BY", .is_text = true });
    layout_claim(&layout, FIELD_PATH, 20);
    layout_claim_figure(&layout, FIELD_FOCUSED);
    layout_claim_figure(&layout, FIELD_BYTES);
    layout_claim(&layout, FIELD_GROWTH, BYTES_WIDTH + 1);
    layout_claim_figure(&layout, FIELD_OBJECTS);
    layout_claim(&layout, FIELD_SHARE, SHARE_WIDTH);
    layout_claim(&layout, FIELD_PATH, 27);
    layout_claim(&layout, FIELD_ORIGIN, 15);
    layout_claim(&layout, FIELD_PATH, 36);
    layout_claim(&layout, FIELD_ORIGIN, 24);
    layout_claim(&layout, FIELD_PATH, 50);
    layout_claim(&layout, FIELD_OBJECTS, 10);
    layout_claim(&layout, FIELD_SHARE, 20);
    layout_claim(&layout, FIELD_ORIGIN, 36);
    layout_claim(&layout, FIELD_PATH, PEN_REST);
    return layout;
}

/* The part of the path that the parent's row has too is faint, and is the first to be cut. */
static void draw_path(const struct holder_list *list, struct pen cell, uint32_t row)
{
    const struct listed_holder *item = &list->items[row];
    for (int level = 1; level < item->depth && pen_room(&cell) > PATH_ROOM; level++)
        pen_text(&cell, STYLE_FAINT, " ");
    pen_text(&cell, STYLE_ACCENT, !item->first_child ? "  " : item->is_open ? "▾ " : "▸ ");
    char path[HOLDERS_PATH_SIZE];
    holders_path(&list->holders, row, path);
    const char *label = holders_label(&list->holders, row);
    const size_t length = strlen(path), start = length - MIN(length, strlen(label));
    const int room = pen_room(&cell) - (int)text_width(path + start);
    if (start > 0 && room > 1) {
        struct pen outer = pen_part(cell, cell.x, room);
        const char first = path[start];
        path[start] = '\0';
        pen_tail(&outer, STYLE_FAINT, path);
        path[start] = first;
        cell.x = outer.x;
    }
    pen_text(&cell, STYLE_PLAIN, path + start);
}

static void draw_growth(struct pen cell, int64_t growth)
{
    const struct difference difference = { growth < 0 ? (uint64_t)-growth : 0,
                                           growth > 0 ? (uint64_t)growth : 0 };
    pen_right(&cell,
              growth > 0   ? STYLE_WARNING
              : growth < 0 ? STYLE_GOOD
                           : STYLE_FAINT,
              difference_format(difference, UNIT_BYTES).text);
}

static void draw_row(const struct ui *ui, const struct layout *layout, struct pen line,
                     uint32_t row)
{
    struct holder_list *list = list_of(ui);
    const struct holder *rows = list->holders.rows;
    const bool has_focus = holder_list_has_focus(list);
    draw_path(list, layout_cell(layout, line, FIELD_PATH), row);
    layout_draw_figure(layout, line, FIELD_FOCUSED, list->focused_bytes[row]);
    layout_draw_figure(layout, line, FIELD_BYTES, rows[row].bytes);
    if (list->growth)
        draw_growth(layout_cell(layout, line, FIELD_GROWTH), list->growth[row]);
    layout_draw_figure(layout, line, FIELD_OBJECTS, rows[row].objects);
    widget_share(layout_cell(layout, line, FIELD_SHARE),
                 has_focus ? list->focused_bytes[row] : rows[row].bytes,
                 has_focus ? list->focused_bytes[0] : rows[0].bytes);
    struct pen origin = layout_cell(layout, line, FIELD_ORIGIN);
    if (pen_room(&origin) > 0)
        draw_origin(ui, &origin, holder_list_origin(list, row));
}

/* The selected row's whole path, and the lines that allocated most of it. */
static void draw_details(const struct ui *ui, struct area area, uint32_t row)
{
    const struct holders *holders = &list_of(ui)->holders;
    const char *kind = holders_kind_name((enum holder_kind)holders->rows[row].kind);
    char path[HOLDERS_PATH_SIZE];
    holders_path(holders, row, path);
    struct pen line = area_next_line(&area);
    pen_format(&line, STYLE_FAINT, "%s%s ", *kind ? " " : "", kind);
    pen_elide(&line, STYLE_STRONG, path);

    struct holder_share shares[DETAIL_ORIGINS];
    const size_t count = holders_origins(holders, row, UINT64_MAX, shares, DETAIL_ORIGINS);
    line = area_next_line(&area);
    for (size_t i = 0; i < count && (i == 0 || pen_room(&line) > PATH_ROOM); i++) {
        const struct block_origin origin = origin_unpack(shares[i].origin);
        const uint64_t share = units_share(shares[i].bytes, holders->rows[row].bytes);
        pen_format(&line, STYLE_PLAIN, "%s %s ", i ? "," : "",
                   units_format(UNIT_SHARE, share).text);
        draw_origin(ui, &line, origin);
        if (origin.lua_function && origin.function != origin.lua_function)
            pen_format(&line, STYLE_FAINT, " (%s)",
                       ui->model.shown->functions[origin.function].name);
    }
}

static const char *why_no_holders(const struct ui *ui)
{
    if (ui->run.state == RUN_SAVED)
        return "No heap was walked for this profile. Add -o FILE.holders.csv when it is made.";
    if (!state_script_is_alive(ui))
        return "The script has ended. With -o FILE.holders.csv its heap is walked at the end.";
    return heap_status_is_busy(&ui->run.heap) ? "" : "9 walks the heap, to find what holds it.";
}

static void find_cursor(struct ui *ui)
{
    const struct holder_list *list = list_of(ui);
    ui->viewport->cursor = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->rows[i] == list->selected)
            ui->viewport->cursor = i;
}

static void draw(struct ui *ui, struct area area)
{
    struct holders_state *state = ui->view_state;
    struct holder_list *list = &state->list;
    struct viewport *viewport = ui->viewport;
    holder_list_update(list, &ui->model);
    if (!list->items) {
        struct pen note = area_pen(area, area.height > 1);
        pen_format(&note, STYLE_FAINT, " %s", why_no_holders(ui));
        viewport_place(viewport, area, 0);
        return;
    }
    find_cursor(ui);
    if (area.height >= DETAIL_LEAST_HEIGHT && list->count > 0)
        draw_details(ui, area_take_bottom(&area, DETAIL_ROWS), list->rows[viewport->cursor]);
    draw_summary(ui, area_next_line(&area));
    state->layout = fit_fields(ui);
    layout_finish(&state->layout, area_next_line(&area));
    viewport_follow(viewport, area, list->count);
    for (size_t i = viewport->first; i < viewport->end; i++)
        draw_row(ui, &state->layout, viewport_pen(viewport, i), list->rows[i]);
    struct pen note = area_pen(area, area.height > 1);
    if (list->count > 0)
        widget_highlight(viewport_pen(viewport, viewport->cursor));
    else
        pen_text(&note, STYLE_FAINT,
                 *ui->model.filter ? " No holder matches the filter; Esc clears it."
                                   : " Nothing that it allocated was held at that time.");
}

static void select_row(struct ui *ui, size_t row)
{
    struct holder_list *list = list_of(ui);
    list->selected = list->rows[row];
    list->is_touched = true;
}

static void move(struct ui *ui, enum motion motion)
{
    struct holder_list *list = list_of(ui);
    struct viewport *viewport = ui->viewport;
    if (list->count == 0)
        return;
    const uint32_t row = list->rows[viewport->cursor], parent = list->holders.rows[row].parent;
    const struct listed_holder *item = &list->items[row];
    select_row(ui, viewport->cursor);
    if (item->first_child && motion == (item->is_open ? MOVE_LEFT : MOVE_RIGHT))
        holder_list_toggle_fold(list, row);
    else if (motion == MOVE_LEFT)
        list->selected = parent ? parent : row;
    else if (motion == MOVE_RIGHT)
        list->selected = item->first_child ? item->first_child : row;
    else
        select_row(ui, viewport_step(viewport, viewport->cursor, list->count, motion));
    find_cursor(ui);
}

static void open_source(struct ui *ui)
{
    struct holder_list *list = list_of(ui);
    if (list->count == 0)
        return;
    select_row(ui, ui->viewport->cursor);
    const struct block_origin origin = holder_list_origin(list, list->selected);
    if (!origin.lua_function) {
        state_tell(ui, false, "most of that was allocated while luatop was not collecting");
        return;
    }
    ui->model.mark.function = origin.lua_function;
    ui->model.mark.line = origin.line;
    view_open_at(ui, VIEW_SOURCE, origin.lua_function);
}

static void set_order(struct holder_list *list, enum holder_order order)
{
    list->order = order;
    list->is_touched = false;
    holder_list_rearrange(list);
}

static bool sort(struct ui *ui, const struct column *column, int step)
{
    struct holder_list *list = list_of(ui);
    enum holder_order order = list->order;
    if (!column) {
        do
            order =
                (enum holder_order)(((int)order + HOLDER_ORDER_COUNT + step) % HOLDER_ORDER_COUNT);
        while (order == HOLDER_ORDER_GROWTH && !list->growth);
    } else if (column == &columns[COLUMN_GROWTH]) {
        order = HOLDER_ORDER_GROWTH;
    } else if (column == &columns[COLUMN_LIVE]) {
        order = HOLDER_ORDER_BYTES;
    } else {
        return false;
    }
    if (order == HOLDER_ORDER_GROWTH && !list->growth)
        state_tell(ui, false, "growth is from one walk to the next; 9 looks again");
    set_order(list, order);
    return true;
}

static void click_title(struct ui *ui, int x)
{
    struct holders_state *state = ui->view_state;
    const int field = layout_field_at(&state->layout, x);
    set_order(&state->list, field == FIELD_GROWTH    ? HOLDER_ORDER_GROWTH
                            : field == FIELD_OBJECTS ? HOLDER_ORDER_OBJECTS
                                                     : HOLDER_ORDER_BYTES);
}

static void set_focus(struct holder_list *list, struct block_origin focus)
{
    if (origin_pack(focus) == origin_pack(list->focus))
        return;
    list->focus = focus;
    set_order(list, list->order);
}

static bool back(struct ui *ui)
{
    struct holders_state *state = ui->view_state;
    if (!holder_list_has_focus(&state->list) || *ui->model.filter)
        return false;
    set_focus(&state->list, (struct block_origin){ 0 });
    view_open(ui, state->focused_from);
    return true;
}

static void look_again(struct ui *ui)
{
    heap_keys_ask(ui, REQUEST_WALK);
}

/* Coming back to the view does not walk, so that growth stays measured from where it was. */
static void walk_at_first(struct ui *ui)
{
    if (ui->model.shown->walk_count == 0 && state_script_is_alive(ui))
        look_again(ui);
}

static void open_whole(struct ui *ui)
{
    set_focus(list_of(ui), (struct block_origin){ 0 });
    walk_at_first(ui);
}

void view_holders_open_focused(struct ui *ui, int unused)
{
    (void)unused;
    struct holders_state *state = ui->view_states[VIEW_HOLDERS];
    const uint32_t function = model_selected(&ui->model);
    if (function == NO_FUNCTION || ui->tab == VIEW_HOLDERS) {
        state_tell(ui, false, "select a function in another view first");
        return;
    }
    const bool has_line = ui->view == VIEW_SOURCE && ui->model.mark.function == function;
    struct block_origin focus = { .lua_function = function,
                                  .line = has_line ? ui->model.mark.line : 0 };
    if (ui->model.shown->functions[function].kind != FUNCTION_LUA)
        focus = (struct block_origin){ .function = function };
    ui->model.chosen = function;
    if (*ui->model.filter)
        model_set_filter(&ui->model, ""); /* it was for finding the function */
    state->focused_from = ui->tab;
    set_focus(&state->list, focus);
    view_open(ui, VIEW_HOLDERS);
    walk_at_first(ui);
}

static void free_state(void *memory)
{
    holder_list_free(&((struct holders_state *)memory)->list);
}

const struct view view_holders = {
    .title = "Holders",
    .enter_label = "Source",
    .needs = CONTENT_MEMORY,
    .state_size = sizeof(struct holders_state),
    .draw = draw,
    .open = open_whole,
    .reopen = look_again,
    .select = select_row,
    .enter = open_source,
    .back = back,
    .sort = sort,
    .click_title = click_title,
    .move = move,
    .free = free_state,
};
