#include "ui/sheet.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"

enum {
    EIGHTHS = 8,
    WHOLE_SHARE = 1000
};

int sheet_width(enum unit unit)
{
    return unit == UNIT_TIME    ? SHEET_TIME_WIDTH
           : unit == UNIT_BYTES ? SHEET_BYTES_WIDTH
                                : SHEET_COUNT_WIDTH;
}

void sheet_fit(struct field *fields, size_t field_count, const struct claim *claims,
               size_t claim_count, int width)
{
    /* Once a field has found no room, less important ones do not take its place. */
    bool full = false;
    int left = width;
    for (const struct claim *claim = claims; claim < claims + claim_count; claim++) {
        struct field *field = &fields[claim->field];
        const int least = MAX(claim->width, (int)strlen(field->title));
        if (field->is_absent)
            continue;
        if (field->width > 0) {
            const int more = MAX(0, MIN(claim->width - field->width, left));
            field->width += more;
            left -= more;
        } else if (claim == claims || (!full && claim->width > 0 && least < left)) {
            field->width = MAX(0, MIN(least, left - 1));
            left -= field->width + 1;
        } else {
            full |= claim->width > 0;
        }
    }
    int x = 0;
    for (struct field *field = fields; field < fields + field_count; field++) {
        field->x = x + 1;
        x += field->width ? field->width + 1 : 0;
    }
}

size_t sheet_field_at(const struct field *fields, size_t count, int x)
{
    size_t i = 0;
    while (i < count && (fields[i].width == 0 || x >= fields[i].x + fields[i].width))
        i++;
    return i;
}

struct pen sheet_cell(struct pen line, const struct field *field)
{
    return pen_part(line, field->x, field->width);
}

uint32_t sheet_sort_mark(bool is_text, bool reversed)
{
    return is_text == reversed ? U'▼' : U'▲';
}

void sheet_titles(struct pen line, const struct field *fields, size_t count)
{
    pen_restyle(line, STYLE_TITLE);
    for (const struct field *field = fields; field < fields + count; field++) {
        if (field->width == 0)
            continue;
        const int length = MIN((int)strlen(field->title), field->width);
        const int x = field->is_text ? field->x : field->x + field->width - length;
        struct pen title = pen_part(line, x - 1, length + 1);
        const enum style style = field->sort_mark ? STYLE_SORTED : STYLE_TITLE;
        pen_repeat(&title, style, field->sort_mark ? field->sort_mark : ' ', 1);
        pen_text(&title, style, field->title);
    }
}

void sheet_figure(struct pen cell, enum unit unit, uint64_t value)
{
    if (value == COLUMN_ABSENT) {
        pen_right(&cell, STYLE_FAINT, "-");
        return;
    }
    if (unit == UNIT_SHARE) {
        sheet_share(cell, value, WHOLE_SHARE);
        return;
    }
    struct figure figure = units_format(unit, value);
    if (unit == UNIT_COUNT && (int)strlen(figure.text) > pen_room(&cell))
        figure = units_format(UNIT_SHORT_COUNT, value);
    /* Times under a millisecond are faint, so that the large ones stand out. */
    const bool is_small = unit == UNIT_TIME && value < 999500;
    pen_right(&cell, is_small ? STYLE_FAINT : STYLE_PLAIN, figure.text);
}

void sheet_share(struct pen cell, uint64_t part, uint64_t whole)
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

void sheet_spark(struct pen *pen, unsigned level)
{
    pen_repeat(pen, STYLE_SPARK, level ? U'▁' + level - 1 : ' ', 1);
}

void sheet_name(struct pen *pen, const struct function *function)
{
    static const enum style styles[] = {
        [FUNCTION_LUA] = STYLE_PLAIN, [FUNCTION_C] = STYLE_ACCENT, [FUNCTION_MARKER] = STYLE_WARNING
    };
    pen_text(pen, styles[function->kind], function->name);
}

static const char *file_and_line(const char *position)
{
    const char *slash = strrchr(position, '/');
    return slash ? slash + 1 : position;
}

const char *sheet_label(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (function->kind != FUNCTION_LUA || function->name[0] != '<')
        return function->name;
    char position[SNAPSHOT_POSITION_SIZE];
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s %.*s", function->name, SNAPSHOT_NAME_SIZE,
             file_and_line(function_position(function, position)));
    return buffer;
}

void sheet_position(struct pen cell, const struct function *function)
{
    char position[SNAPSHOT_POSITION_SIZE];
    function_position(function, position);
    const char *end = file_and_line(position);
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

void sheet_running_mark(struct pen line, const struct function *function)
{
    if (function->on_stack)
        pen_repeat(&line, STYLE_GOOD, U'●', 1);
}

void sheet_select(struct pen line)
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

void sheet_heading(struct pen line, const struct function *function)
{
    sheet_running_mark(line, function);
    line = pen_part(line, 1, SHEET_ALL);
    pen_format(&line, STYLE_STRONG, "%s  ", function->name);
    sheet_position(line, function);
}

void sheet_labelled(struct pen *line, const char *label, enum unit unit, uint64_t value,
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

void sheet_summary(struct area *area, const struct snapshot *snapshot, uint32_t index)
{
    static const enum column_id order[] = { COLUMN_CALLS, COLUMN_SAMPLES,  COLUMN_EXCL,
                                            COLUMN_INCL,  COLUMN_ALLOC,    COLUMN_LIVE,
                                            COLUMN_MAX,   COLUMN_AVG_EXCL, COLUMN_AVG_INCL,
                                            COLUMN_ALLOCS };
    const struct function *function = &snapshot->functions[index];
    sheet_heading(area_next_line(area), function);
    struct pen line = pen_part(area_next_line(area), 1, SHEET_ALL);
    for (size_t i = 0; i < ARRAY_LENGTH(order); i++) {
        const struct column *column = &columns[order[i]];
        const bool has_share = order[i] == COLUMN_EXCL || order[i] == COLUMN_INCL;
        if (column_is_shown(column, snapshot->contents))
            sheet_labelled(&line, column->name, column->unit, column->value(function),
                           has_share ? snapshot->total_ns : 0);
    }
}

static void want(int *width, const char *text)
{
    const int needed = (int)text_width(text);
    *width = MAX(*width, needed);
}

void sheet_measure(struct wants *wants, const struct function *function)
{
    char position[SNAPSHOT_POSITION_SIZE];
    want(&wants->name, function->name);
    want(&wants->position, function_position(function, position));
    want(&wants->file_and_line, file_and_line(position));
    want(&wants->calls, units_format(UNIT_COUNT, function->metrics[METRIC_CALLS]).text);
}

size_t window_step(const struct window *window, size_t cursor, size_t count, enum motion motion)
{
    const size_t page = (size_t)MAX(1, window->area.height - 1), last = count ? count - 1 : 0;
    switch (motion) {
    case MOVE_UP:
        return cursor - MIN(cursor, 1);
    case MOVE_DOWN:
        return MIN(cursor + 1, last);
    case MOVE_PAGE_UP:
        return cursor - MIN(cursor, page);
    case MOVE_PAGE_DOWN:
        return MIN(cursor + page, last);
    case MOVE_HOME:
        return 0;
    case MOVE_END:
        return last;
    default:
        return cursor;
    }
}

static size_t last_page(const struct window *window, size_t count)
{
    return count - MIN(count, (size_t)window->area.height);
}

size_t window_follow(struct window *window, struct area area, size_t cursor, size_t count)
{
    const size_t height = (size_t)area.height;
    window->area = area;
    if (height > 0 && cursor >= window->first + height)
        window->first = cursor - height + 1;
    window->first = MIN(MIN(window->first, cursor), last_page(window, count));
    return MIN(window->first + height, count);
}

void window_scroll(struct window *window, size_t count, enum motion motion)
{
    window->first = window_step(window, window->first, last_page(window, count) + 1, motion);
}

struct pen window_pen(const struct window *window, size_t row)
{
    return area_pen(window->area, (int)(row - window->first));
}

size_t window_row_at(const struct window *window, int y, size_t count)
{
    if (y < window->area.top || y >= window->area.top + window->area.height)
        return count;
    return MIN(window->first + (size_t)(y - window->area.top), count);
}
