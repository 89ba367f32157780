/*
 * layout.h - fits a table's columns, here called fields, to the width of the screen.
 *
 * A view adds its fields from left to right, and then claims room for them, the most important
 * first. So what it claims last is what a narrow screen loses first.
 */
#ifndef LUATOP_UI_LAYOUT_H
#define LUATOP_UI_LAYOUT_H

#include "base/units.h"
#include "ui/canvas.h"

enum {
    TIME_WIDTH = 7,
    COUNT_WIDTH = 6,
    SHARE_WIDTH = 7,
    BYTES_WIDTH = 8,
    LAYOUT_MOST_FIELDS = 64,
};

/* Each field has one blank cell before it. */
struct layout_field {
    const char *title;
    enum unit unit;
    bool is_text;       /* it is aligned left */
    bool is_absent;     /* the profile has no such figures, so its claims are ignored */
    uint32_t sort_mark; /* 0 unless the rows are sorted by it */
    int x, width;       /* the width is 0 if there was no room for it */
};

/* It starts as zeros, but for `x` and `room`. */
struct layout {
    int x, room; /* the left edge, and the cells that are not yet claimed */
    bool has_claims, is_full;
    int count;
    struct layout_field fields[LAYOUT_MOST_FIELDS];
};

void layout_add(struct layout *layout, struct layout_field field);

/*
 * A field's first claim is met in full or not at all, and once one has failed no other field
 * appears. Later claims widen it as far as there is room. The very first claim always succeeds.
 */
void layout_claim(struct layout *layout, int index, int width);

int layout_least_width(enum unit unit);

/* Claims the least width for a figure of the field's unit. */
void layout_claim_figure(struct layout *layout, int index);

/* Places the fields, which ends the claims, and draws their titles. Returns the right edge. */
int layout_finish(struct layout *layout, struct pen titles);

struct pen layout_cell(const struct layout *layout, struct pen line, int index);
void layout_draw_figure(const struct layout *layout, struct pen line, int index, uint64_t value);

/* The field at a screen column; `count` if there is none. */
int layout_field_at(const struct layout *layout, int x);

/* The arrow for a sorted column: figures are sorted downwards and text upwards, unless reversed. */
uint32_t layout_sort_mark(bool is_text, bool reversed);

#endif
