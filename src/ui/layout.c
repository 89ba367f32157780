#include "ui/layout.h"

#include <string.h>
#include <sys/param.h>

#include "ui/widgets.h"

void layout_add(struct layout *layout, struct layout_field field)
{
    layout->fields[layout->count++] = field;
}

void layout_claim(struct layout *layout, int index, int width)
{
    struct layout_field *field = &layout->fields[index];
    const int least = MAX(width, (int)strlen(field->title));
    if (field->is_absent)
        return;
    if (field->width > 0) {
        const int more = MAX(0, MIN(width - field->width, layout->room));
        field->width += more;
        layout->room -= more;
    } else if (!layout->has_claims || (!layout->is_full && width > 0 && least < layout->room)) {
        field->width = MAX(0, MIN(least, layout->room - 1));
        layout->room -= field->width + 1;
    } else {
        layout->is_full |= width > 0;
    }
    layout->has_claims = true;
}

int layout_least_width(enum unit unit)
{
    return unit == UNIT_TIME ? TIME_WIDTH : unit == UNIT_BYTES ? BYTES_WIDTH : COUNT_WIDTH;
}

void layout_claim_figure(struct layout *layout, int index)
{
    layout_claim(layout, index, layout_least_width(layout->fields[index].unit));
}

int layout_finish(struct layout *layout, struct pen titles)
{
    pen_restyle(titles, STYLE_TITLE);
    int edge = layout->x;
    for (struct layout_field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        if (field->width == 0)
            continue;
        field->x = edge + 1;
        edge = field->x + field->width;
        const int length = MIN((int)strlen(field->title), field->width);
        struct pen title =
            pen_part(titles, (field->is_text ? field->x : edge - length) - 1, length + 1);
        const enum style style = field->sort_mark ? STYLE_SORTED : STYLE_TITLE;
        pen_repeat(&title, style, field->sort_mark ? field->sort_mark : ' ', 1);
        pen_text(&title, style, field->title);
    }
    return edge;
}

struct pen layout_cell(const struct layout *layout, struct pen line, int index)
{
    return pen_part(line, layout->fields[index].x, layout->fields[index].width);
}

void layout_draw_figure(const struct layout *layout, struct pen line, int index, uint64_t value)
{
    if (layout->fields[index].width > 0)
        widget_figure(layout_cell(layout, line, index), layout->fields[index].unit, value);
}

int layout_field_at(const struct layout *layout, int x)
{
    int index = 0;
    while (index < layout->count && x >= layout->fields[index].x + layout->fields[index].width)
        index++;
    return index;
}

uint32_t layout_sort_mark(bool is_text, bool reversed)
{
    return is_text == reversed ? U'▼' : U'▲';
}
