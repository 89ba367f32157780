#include "ui/viewport.h"

#include <sys/param.h>

static size_t last_page(const struct viewport *viewport)
{
    return viewport->count - MIN(viewport->count, (size_t)viewport->area.height);
}

void viewport_place(struct viewport *viewport, struct area area, size_t count)
{
    viewport->area = area;
    viewport->count = count;
    viewport->first = MIN(viewport->first, last_page(viewport));
    viewport->end = MIN(viewport->first + (size_t)area.height, count);
}

void viewport_follow(struct viewport *viewport, struct area area, size_t count)
{
    const size_t height = (size_t)area.height;
    viewport->cursor = MIN(viewport->cursor, count ? count - 1 : 0);
    if (height > 0 && viewport->cursor >= viewport->first + height)
        viewport->first = viewport->cursor - height + 1;
    viewport->first = MIN(viewport->first, viewport->cursor);
    viewport_place(viewport, area, count);
}

size_t viewport_step(const struct viewport *viewport, size_t row, size_t count, enum motion motion)
{
    const size_t page = (size_t)MAX(1, viewport->area.height - 1), last = count ? count - 1 : 0;
    switch (motion) {
    case MOVE_UP:
        return row - MIN(row, 1);
    case MOVE_DOWN:
        return MIN(row + 1, last);
    case MOVE_PAGE_UP:
        return row - MIN(row, page);
    case MOVE_PAGE_DOWN:
        return MIN(row + page, last);
    case MOVE_HOME:
        return 0;
    case MOVE_END:
        return last;
    default:
        return row;
    }
}

void viewport_scroll(struct viewport *viewport, enum motion motion)
{
    viewport->first = viewport_step(viewport, viewport->first, last_page(viewport) + 1, motion);
}

struct pen viewport_pen(const struct viewport *viewport, size_t row)
{
    return area_pen(viewport->area, (int)(row - viewport->first));
}

size_t viewport_row_at(const struct viewport *viewport, int y)
{
    const int line = y - viewport->area.top;
    return line < 0 || line >= viewport->area.height ? SIZE_MAX : viewport->first + (size_t)line;
}
