#include "ui/views/track_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/snapshot_tracks.h"
#include "ui/widgets.h"

enum {
    INDENT = 2
};

enum track_field {
    FIELD_RUN,
    FIELD_PID,
    FIELD_COMMAND,
    FIELD_LUA,
    FIELD_MODE,
    FIELD_ACTIVITY,
    FIELD_RATE,
    FIELD_CALLS,
    FIELD_TIME,
    FIELD_HEAP,
    FIELD_SHARE,
    FIELD_NOW,
    FIELD_COUNT,
};

static const struct {
    struct layout_field field;
    enum track_order order; /* TRACK_ORDER_COUNT if it does not sort */
} fields[FIELD_COUNT] = {
    { { .title = "RUN", .unit = UNIT_COUNT }, TRACK_ORDER_COUNT },
    { { .title = "PID" }, TRACK_ORDER_PID },
    { { .title = "COMMAND", .is_text = true }, TRACK_ORDER_COMMAND },
    { { .title = "LUA", .is_text = true }, TRACK_ORDER_COUNT },
    { { .title = "MODE", .is_text = true }, TRACK_ORDER_COUNT },
    { { .title = "ACTIVITY", .is_text = true }, TRACK_ORDER_COUNT },
    { { .title = "CALLS/S", .unit = UNIT_SHORT_COUNT }, TRACK_ORDER_RATE },
    { { .title = "CALLS", .unit = UNIT_COUNT }, TRACK_ORDER_CALLS },
    { { .title = "TIME", .unit = UNIT_TIME }, TRACK_ORDER_COUNT },
    { { .title = "HEAP", .unit = UNIT_BYTES }, TRACK_ORDER_HEAP },
    { { .title = "SHARE" }, TRACK_ORDER_TIME },
    { { .title = "NOW", .is_text = true }, TRACK_ORDER_COUNT },
};

/* The title says "Lua" already. */
static const char *lua_of(const struct track_node *node)
{
    return strncmp(node->lua, "Lua ", 4) == 0 ? node->lua + 4 : node->lua;
}

static const char *mode_of(const struct track_node *node)
{
    if (node->has_sampled)
        return node->has_traced ? "mixed" : "sample";
    const unsigned mode = node->newest->mode;
    return mode & CONTENT_OPCODES ? "opcodes" : mode & CONTENT_LINES ? "lines" : "calls";
}

/* Either part may be empty. */
struct node_label {
    struct track_name name;
    const char *command;
};

static struct node_label label_of(const struct track_node *node, bool is_leaf)
{
    const struct track_summary *track = node->newest;
    const bool is_folded = is_leaf && node->states > 1;
    struct node_label label = { .command = "" };
    if (node->kind == TRACK_SET_FINISHED)
        label.name = track_count_name(node->states, "finished", "finished");
    else if (is_folded && node->kind == TRACK_SET_STATE && track->pid)
        label.name = track_count_name(node->states, "other", "others");
    else if (is_folded)
        label = (struct node_label){
            track_count_name(node->states, "", *track->command ? "of " : "others"), track->command
        };
    else if (node->kind == TRACK_SET_PROCESS)
        label.command = track->command;
    else if (node->kind == TRACK_SET_THREAD)
        snprintf(label.name.text, sizeof label.name.text, "thread %" PRId32, track->tid);
    else
        snprintf(label.name.text, sizeof label.name.text, "state %" PRIu32, track->state);
    return label;
}

void track_table_measure(struct track_table *table, struct track_row row)
{
    const struct track_node *node = row.node;
    const struct node_label parts = label_of(node, row.is_leaf);
    const int label = (int)(strlen(parts.name.text) + text_width(parts.command));
    const int pid = snprintf(NULL, 0, "%" PRId32, node->newest->pid);
    const int lua = (int)text_width(lua_of(node));
    table->widest_command = MAX(table->widest_command, label + INDENT * ((int)node->depth + 1));
    table->widest_pid = MAX(table->widest_pid, pid);
    table->widest_lua = MAX(table->widest_lua, lua);
}

void track_table_draw_titles(struct track_table *table, struct pen titles, int width,
                             enum track_order order, bool reversed)
{
    struct layout *layout = &table->layout;
    *layout = (struct layout){ .room = width };
    int sorted = FIELD_SHARE;
    for (int id = 0; id < FIELD_COUNT; id++) {
        layout_add(layout, fields[id].field);
        sorted = fields[id].order == order ? id : sorted;
    }
    layout->fields[sorted].sort_mark = layout_sort_mark(sorted <= FIELD_COMMAND, reversed);
    layout->fields[FIELD_NOW].is_absent = !table->has_stacks;
    layout->fields[FIELD_RATE].is_absent = layout->fields[FIELD_CALLS].is_absent =
        !table->has_calls;

    layout_claim(layout, FIELD_COMMAND, MIN(table->widest_command, 16));
    layout_claim(layout, FIELD_PID, table->widest_pid);
    layout_claim(layout, FIELD_RUN, table->has_runs);
    layout_claim(layout, FIELD_SHARE, SHARE_WIDTH);
    if (sorted > FIELD_COMMAND)
        layout_claim_figure(layout, sorted);
    if (table->has_both_modes)
        layout_claim(layout, FIELD_MODE, (int)strlen("sample"));
    layout_claim(layout, FIELD_ACTIVITY, 1);
    layout_claim(layout, FIELD_NOW, 12);
    layout_claim_figure(layout, FIELD_RATE);
    layout_claim_figure(layout, FIELD_HEAP);
    layout_claim(layout, FIELD_LUA, MAX(1, MIN(table->widest_lua, 6)));
    layout_claim(layout, FIELD_COMMAND, MIN(table->widest_command, 24));
    layout_claim(layout, FIELD_NOW, 20);
    layout_claim_figure(layout, FIELD_TIME);
    layout_claim_figure(layout, FIELD_CALLS);
    layout_claim(layout, FIELD_COMMAND, MIN(table->widest_command, 40));
    layout_claim(layout, FIELD_NOW, 30);
    layout_claim(layout, FIELD_LUA, table->widest_lua);
    layout_claim(layout, FIELD_MODE, (int)strlen("opcodes"));
    layout_claim(layout, FIELD_SHARE, 12);
    layout_claim(layout, FIELD_COMMAND, MIN(table->widest_command, 60));
    layout_claim(layout, FIELD_NOW, PEN_REST);
    layout_claim(layout, FIELD_COMMAND, PEN_REST);
    layout_finish(layout, titles);
}

static void draw_text(const struct layout *layout, struct pen line, enum track_field field,
                      enum style style, const char *text)
{
    struct pen cell = layout_cell(layout, line, field);
    pen_text(&cell, style, text);
}

static void draw_identity(const struct track_table *table, const struct track_set *narrowed,
                          struct pen line, struct track_row row)
{
    const struct track_node *node = row.node;
    struct pen mark = line;
    if (node->kind == narrowed->kind && track_set_has(narrowed, node->newest))
        pen_repeat(&mark, STYLE_GOOD, U'●', 1);

    if (node->kind != TRACK_SET_FINISHED)
        layout_draw_figure(&table->layout, line, FIELD_RUN, node->newest->run);
    char pid[16];
    snprintf(pid, sizeof pid, "%" PRId32, node->newest->pid);
    struct pen cell = layout_cell(&table->layout, line, FIELD_PID);
    if (node->kind != TRACK_SET_FINISHED && node->newest->pid)
        pen_right(&cell, node->kind == TRACK_SET_PROCESS ? STYLE_PLAIN : STYLE_FAINT, pid);

    cell = layout_cell(&table->layout, line, FIELD_COMMAND);
    pen_repeat(&cell, STYLE_PLAIN, ' ', INDENT * (int)node->depth);
    pen_text(&cell, STYLE_ACCENT, row.is_leaf ? "  " : row.is_open ? "▾ " : "▸ ");
    const struct node_label label = label_of(node, row.is_leaf);
    pen_text(&cell, STYLE_PLAIN, label.name.text);
    widget_command(&cell, STYLE_PLAIN, label.command);
}

void track_table_draw_row(const struct track_table *table, const struct model *model,
                          struct pen line, struct track_row row)
{
    static const struct {
        const char *text;
        enum style style;
    } activities[] = {
        [TRACK_IDLE] = { "idle", STYLE_FAINT },
        [TRACK_RUNNING] = { "running", STYLE_GOOD },
        [TRACK_WAITING] = { "waiting", STYLE_PLAIN },
        [TRACK_STOPPED] = { "stopped", STYLE_WARNING },
        [TRACK_PAUSED] = { "paused", STYLE_WARNING },
        [TRACK_FINISHED] = { "finished", STYLE_FAINT },
    };
    const struct layout *layout = &table->layout;
    const struct track_node *node = row.node;
    draw_identity(table, &model->narrowed_to, line, row);
    draw_text(layout, line, FIELD_LUA, STYLE_PLAIN, lua_of(node));
    draw_text(layout, line, FIELD_MODE, STYLE_PLAIN, mode_of(node));
    draw_text(layout, line, FIELD_ACTIVITY, activities[node->activity].style,
              activities[node->activity].text);
    layout_draw_figure(layout, line, FIELD_RATE,
                       node->has_sampled ? COLUMN_ABSENT : node->calls_per_second);
    layout_draw_figure(layout, line, FIELD_CALLS, node->has_sampled ? COLUMN_ABSENT : node->calls);
    layout_draw_figure(layout, line, FIELD_TIME, node->time_ns);
    /* The heaps that states ended with, one after the other, add up to nothing that ever was. */
    const bool has_heap = node->activity != TRACK_FINISHED || node->states == 1;
    layout_draw_figure(layout, line, FIELD_HEAP, has_heap ? node->heap_bytes : COLUMN_ABSENT);
    widget_time_share(layout_cell(layout, line, FIELD_SHARE), node->time_ns, node->wait_ns,
                      table->total_ns);
    widget_stack(layout_cell(layout, line, FIELD_NOW), model->all,
                 track_stack(model->all, node->busiest));
}

enum track_order track_table_next_order(const struct track_table *table, enum track_order order,
                                        int step)
{
    int id = 0;
    while (fields[id].order != order)
        id++;
    do
        id = (id + FIELD_COUNT + step) % FIELD_COUNT;
    while (fields[id].order == TRACK_ORDER_COUNT || table->layout.fields[id].is_absent);
    return fields[id].order;
}

enum track_order track_table_order_at(const struct track_table *table, int x)
{
    const int id = layout_field_at(&table->layout, x);
    if (id >= FIELD_COUNT)
        return TRACK_ORDER_COUNT;
    return fields[id == FIELD_TIME ? FIELD_SHARE : id == FIELD_RUN ? FIELD_PID : id].order;
}
