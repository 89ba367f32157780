/* call_charts.h - how long a function's calls took: a histogram, and a strip over the run. */
#ifndef LUATOP_UI_CALL_CHARTS_H
#define LUATOP_UI_CALL_CHARTS_H

#include "profile/snapshot.h"
#include "ui/canvas.h"

enum {
    CALL_CHARTS_LEAST_HEIGHT = 3 /* a title, a row of bars and the axis */
};

/* Whether the function has a call that is long enough to be drawn. */
bool call_charts_exist(const struct snapshot *snapshot, uint32_t function);

/* Fills the area with both, side by side. The bars of `marked`, which may be NULL, stand out. */
void call_charts_draw(struct area area, const struct snapshot *snapshot, uint32_t function,
                      const struct slow_call *marked);

#endif
