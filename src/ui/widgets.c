#include "ui/widgets.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

enum {
    EIGHTHS = 8,
    WHOLE_SHARE = 1000
};

void widget_figure(struct pen cell, enum unit unit, uint64_t value)
{
    if (value == COLUMN_ABSENT) {
        pen_right(&cell, STYLE_FAINT, "-");
        return;
    }
    if (unit == UNIT_SHARE) {
        widget_share(cell, value, WHOLE_SHARE);
        return;
    }
    struct figure figure = units_format(unit, value);
    if (unit == UNIT_COUNT && (int)strlen(figure.text) > pen_room(&cell))
        figure = units_format(UNIT_SHORT_COUNT, value);
    /* Times under a millisecond are faint, so that the large ones stand out. */
    const bool is_small = unit == UNIT_TIME && value < 999500;
    pen_right(&cell, is_small ? STYLE_FAINT : STYLE_PLAIN, figure.text);
}

void widget_column(struct pen cell, const struct column *column, const struct function *function)
{
    const uint64_t bound_ns = column_bound(column, function);
    if (bound_ns == COLUMN_ABSENT)
        widget_figure(cell, column_unit(column), column_value(column, function));
    else
        pen_right(&cell, STYLE_FAINT, column_format_bound(bound_ns).text);
}

static int eighths_of(struct pen cell, uint64_t share)
{
    return (int)((MIN(share, WHOLE_SHARE) * (uint64_t)pen_room(&cell) * EIGHTHS + 500) /
                 WHOLE_SHARE);
}

/* The bar's end, from `running` to `share`, is shaded. A cell that is part of both has one look. */
static void draw_bar(struct pen cell, uint64_t share, uint64_t running)
{
    int eighths = eighths_of(cell, share);
    const int shaded_from =
        running < share ? cell.x + (eighths_of(cell, running) + EIGHTHS / 2) / EIGHTHS : cell.end;
    const bool is_mostly_waiting = running < share / 2;
    struct pen figure = cell;
    pen_right(&figure, share ? STYLE_PLAIN : STYLE_FAINT, units_format(UNIT_SHARE, share).text);
    for (; eighths > 0 && cell.x < cell.end; eighths -= EIGHTHS) {
        const bool is_half_full = eighths >= EIGHTHS / 2;
        const bool is_shaded = cell.x >= shaded_from && (is_half_full || is_mostly_waiting);
        if (cell.x < figure.end)
            pen_repeat(
                &cell, is_shaded ? STYLE_WAIT_BAR : STYLE_BAR,
                is_shaded && is_half_full ? U'░' : U'█' + (uint32_t)MAX(0, EIGHTHS - eighths), 1);
        else if (is_half_full)
            cell.row[cell.x++].style = is_shaded ? STYLE_ON_WAIT_BAR : STYLE_ON_BAR;
    }
}

void widget_share(struct pen cell, uint64_t part, uint64_t whole)
{
    widget_time_share(cell, part, 0, whole);
}

void widget_time_share(struct pen cell, uint64_t part, uint64_t waiting, uint64_t whole)
{
    draw_bar(cell, MIN(units_share(part, whole), WHOLE_SHARE),
             units_share(part - MIN(waiting, part), whole));
}

void widget_meter(struct pen *line, uint64_t share, int width)
{
    pen_text(line, STYLE_STRONG, "[");
    const struct pen bar = pen_part(*line, line->x, width);
    draw_bar(bar, share, share);
    line->x = bar.end;
    pen_text(line, STYLE_STRONG, "]");
}

void widget_header_figure(struct pen *line, const char *label, const char *figure,
                          const char *suffix)
{
    if ((int)(strlen(label) + strlen(figure) + strlen(suffix)) + 2 > pen_room(line)) {
        line->x = line->end;
        return;
    }
    pen_format(line, STYLE_ACCENT, " %s ", label);
    pen_format(line, STYLE_STRONG, "%s%s", figure, suffix);
    pen_repeat(line, STYLE_PLAIN, ' ', 1);
}

void widget_spark(struct pen *pen, unsigned level)
{
    pen_repeat(pen, STYLE_SPARK, level ? U'▁' + level - 1 : ' ', 1);
}

void widget_styled_name(struct pen *pen, enum style style, const struct function *function)
{
    static const char mark[] = " " INLINED_MARK;
    const int mark_width = (int)strlen(mark);
    if (!function_has_inlined_calls(function) || pen_room(pen) <= mark_width) {
        pen_text(pen, style, function->name);
        return;
    }
    struct pen name = pen_part(*pen, pen->x, pen_room(pen) - mark_width);
    pen_text(&name, style, function->name);
    pen->x = name.x;
    pen_text(pen, STYLE_WARNING, mark);
}

void widget_name(struct pen *pen, const struct function *function)
{
    static const enum style styles[] = {
        [FUNCTION_LUA] = STYLE_PLAIN, [FUNCTION_C] = STYLE_ACCENT, [FUNCTION_MARKER] = STYLE_WARNING
    };
    widget_styled_name(pen, styles[function->kind], function);
}

const char *widget_file_and_line(const char *position)
{
    const char *slash = strrchr(position, '/');
    return slash ? slash + 1 : position;
}

const char *widget_label(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (function->kind != FUNCTION_LUA || function->name[0] != '<')
        return function->name;
    char position[SNAPSHOT_POSITION_SIZE];
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s %.*s", function->name, SNAPSHOT_NAME_SIZE,
             widget_file_and_line(function_position(function, position)));
    return buffer;
}

void widget_position(struct pen cell, const struct function *function)
{
    char position[SNAPSHOT_POSITION_SIZE];
    function_position(function, position);
    const char *end = widget_file_and_line(position);
    const int spare = pen_room(&cell) - (int)text_width(end);
    const char *folders = strchr(position, '/');
    while (folders && (int)text_width(folders) >= pen_room(&cell))
        folders = strchr(folders + 1, '/');
    if ((int)text_width(position) <= pen_room(&cell)) {
        end = position;
    } else if (folders && (folders + 1 < end || *position == '/')) {
        pen_text(&cell, STYLE_FAINT, "…");
        end = folders;
    } else if (spare >= 2) {
        struct pen start = pen_part(cell, cell.x, spare - 1);
        pen_text(&start, STYLE_FAINT, position);
        cell.x = start.x;
        end--;
    }
    pen_tail(&cell, STYLE_FAINT, end);
}

void widget_command(struct pen *pen, enum style style, const char *command)
{
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    const bool is_long = text_width(command) > (size_t)pen_room(pen);
    pen_elide(pen, style, is_long && slash ? slash + 1 : command);
}

/* How many frames in a row, from `end` downwards, are of the same function. */
static size_t count_repeats(const uint32_t *stack, size_t end)
{
    size_t start = end - 1;
    while (start > 0 && stack[start - 1] == stack[end - 1])
        start--;
    return end - start;
}

void widget_stack(struct pen line, const struct snapshot *snapshot, struct call_stack stack)
{
    char text[4096] = "", *start = text + sizeof text - 1;
    size_t width = 0;
    for (size_t end = stack.depth, frames; end > 0 && width <= (size_t)pen_room(&line);
         end -= frames) {
        frames = count_repeats(stack.functions, end);
        const struct function *function = &snapshot->functions[stack.functions[end - 1]];
        char count[24] = "", label[SNAPSHOT_POSITION_SIZE], piece[sizeof label + 32];
        if (frames > 1)
            snprintf(count, sizeof count, " (%zu)", frames);
        const int length =
            snprintf(piece, sizeof piece, "%s%s%s", end > frames ? " › " : "",
                     function->line ? widget_label(function, label) : function->name, count);
        if (length > start - text)
            break;
        start = memcpy(start - length, piece, (size_t)length);
        width += text_width(piece);
    }
    pen_tail(&line, STYLE_PLAIN, start);
}

void widget_paragraph(struct area area, enum style style, const char *text)
{
    while (*text && area.height > 0) {
        struct pen line = pen_part(area_next_line(&area), 1, PEN_REST);
        const size_t length = area.height == 0 ? strlen(text) : text_fitting(text, pen_room(&line));
        pen_bytes(&line, style, text, length);
        text += length;
    }
}

int widget_paragraph_rows(struct area area, const char *text)
{
    int rows = 0;
    for (; *text && rows < area.height; rows++)
        text += text_fitting(text, area.canvas->width - 1);
    return rows;
}

void widget_running_mark(struct pen line, const struct function *function)
{
    if (function->on_stack)
        pen_repeat(&line, STYLE_GOOD, U'●', 1);
}

void widget_highlight(struct pen line)
{
    for (; line.x < line.end; line.x++) {
        enum style *style = &line.row[line.x].style;
        if (*style == STYLE_BAR)
            *style = STYLE_SELECTED_BAR;
        else if (*style == STYLE_SPARK || *style == STYLE_WAIT_BAR)
            *style = STYLE_SELECTED_SPARK;
        else if (*style != STYLE_ON_BAR && *style != STYLE_ON_WAIT_BAR)
            *style = STYLE_SELECTED;
    }
}

void widget_heading(struct pen line, const struct function *function)
{
    widget_running_mark(line, function);
    line = pen_part(line, 1, PEN_REST);
    widget_styled_name(&line, STYLE_STRONG, function);
    pen_repeat(&line, STYLE_STRONG, ' ', 2);
    widget_position(line, function);
}

static void draw_labelled(struct pen *line, const char *label, const char *text)
{
    if ((int)(strlen(label) + 1 + strlen(text)) > pen_room(line)) {
        line->x = line->end;
        return;
    }
    pen_format(line, STYLE_ACCENT, "%s ", label);
    pen_text(line, STYLE_PLAIN, text);
    pen_repeat(line, STYLE_PLAIN, ' ', 2);
}

void widget_labelled(struct pen *line, const char *label, enum unit unit, uint64_t value,
                     uint64_t whole)
{
    char text[80];
    const int length = snprintf(text, sizeof text, "%s",
                                value == COLUMN_ABSENT ? "-" : units_format(unit, value).text);
    if (whole)
        snprintf(text + length, sizeof text - (size_t)length, " (%s)",
                 units_format(UNIT_SHARE, units_share(value, whole)).text);
    draw_labelled(line, label, text);
}

static void add_to_summary(struct pen *line, const struct snapshot *snapshot,
                           const struct function *function, enum column_id id)
{
    const struct column *column = &columns[id];
    if (column->text || !column_is_shown(column, snapshot->contents))
        return;
    char buffer[SNAPSHOT_POSITION_SIZE];
    const uint64_t value = column_value(column, function);
    if (id == COLUMN_EXCL || id == COLUMN_INCL)
        widget_labelled(line, column->name, column_unit(column), value, snapshot->total_ns);
    else if (column_is_elapsed(column) ? value != COLUMN_ABSENT : !column->is_part || value > 0)
        draw_labelled(line, column->name, column_cell(column, function, buffer));
}

void widget_summary(struct area *area, const struct snapshot *snapshot, uint32_t index)
{
    /* The columns that are not named here follow in their own order. */
    static const enum column_id first[] = { COLUMN_CALLS, COLUMN_SAMPLES, COLUMN_EXCL,
                                            COLUMN_INCL,  COLUMN_WAIT,    COLUMN_ALLOC,
                                            COLUMN_LIVE,  COLUMN_GROWTH,  COLUMN_MAX };
    const struct function *function = &snapshot->functions[index];
    widget_heading(area_next_line(area), function);
    struct pen line = pen_part(area_next_line(area), 1, PEN_REST);
    bool is_done[COLUMN_COUNT] = { false };
    for (size_t i = 0; i < ARRAY_LENGTH(first) + COLUMN_COUNT; i++) {
        const enum column_id id =
            i < ARRAY_LENGTH(first) ? first[i] : (enum column_id)(i - ARRAY_LENGTH(first));
        if (!is_done[id])
            add_to_summary(&line, snapshot, function, id);
        is_done[id] = true;
    }
}

void widget_rule(struct pen line, const char *title, const char *hint)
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
