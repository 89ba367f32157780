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

void widget_share(struct pen cell, uint64_t part, uint64_t whole)
{
    const uint64_t share = MIN(units_share(part, whole), WHOLE_SHARE);
    int eighths = (int)((share * (uint64_t)pen_room(&cell) * EIGHTHS + 500) / WHOLE_SHARE);
    struct pen figure = cell;
    pen_right(&figure, share ? STYLE_PLAIN : STYLE_FAINT, units_format(UNIT_SHARE, share).text);
    for (; eighths > 0 && cell.x < cell.end; eighths -= EIGHTHS) {
        if (cell.x < figure.end)
            pen_repeat(&cell, STYLE_BAR, U'█' + (uint32_t)MAX(0, EIGHTHS - eighths), 1);
        else if (eighths >= EIGHTHS / 2)
            cell.row[cell.x++].style = STYLE_ON_BAR;
    }
}

void widget_spark(struct pen *pen, unsigned level)
{
    pen_repeat(pen, STYLE_SPARK, level ? U'▁' + level - 1 : ' ', 1);
}

void widget_name(struct pen *pen, const struct function *function)
{
    static const enum style styles[] = {
        [FUNCTION_LUA] = STYLE_PLAIN, [FUNCTION_C] = STYLE_ACCENT, [FUNCTION_MARKER] = STYLE_WARNING
    };
    pen_text(pen, styles[function->kind], function->name);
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
        else if (*style == STYLE_SPARK)
            *style = STYLE_SELECTED_SPARK;
        else if (*style != STYLE_ON_BAR)
            *style = STYLE_SELECTED;
    }
}

void widget_heading(struct pen line, const struct function *function)
{
    widget_running_mark(line, function);
    line = pen_part(line, 1, PEN_REST);
    pen_format(&line, STYLE_STRONG, "%s  ", function->name);
    widget_position(line, function);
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
    if ((int)(strlen(label) + 1 + strlen(text)) > pen_room(line)) {
        line->x = line->end;
        return;
    }
    pen_format(line, STYLE_ACCENT, "%s ", label);
    pen_text(line, STYLE_PLAIN, text);
    pen_repeat(line, STYLE_PLAIN, ' ', 2);
}

void widget_summary(struct area *area, const struct snapshot *snapshot, uint32_t index)
{
    /* The columns that are not named here follow in their own order. */
    static const enum column_id first[] = { COLUMN_CALLS, COLUMN_SAMPLES, COLUMN_EXCL, COLUMN_INCL,
                                            COLUMN_ALLOC, COLUMN_LIVE,    COLUMN_MAX };
    const struct function *function = &snapshot->functions[index];
    widget_heading(area_next_line(area), function);
    struct pen line = pen_part(area_next_line(area), 1, PEN_REST);
    bool is_done[COLUMN_COUNT] = { false };
    for (size_t i = 0; i < ARRAY_LENGTH(first) + COLUMN_COUNT; i++) {
        const size_t id = i < ARRAY_LENGTH(first) ? first[i] : i - ARRAY_LENGTH(first);
        const struct column *column = &columns[id];
        if (!is_done[id] && !column->text && column_is_shown(column, snapshot->contents))
            widget_labelled(&line, column->name, column_unit(column),
                            column_value(column, function),
                            id == COLUMN_EXCL || id == COLUMN_INCL ? snapshot->total_ns : 0);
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
