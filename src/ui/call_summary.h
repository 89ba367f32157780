/* call_summary.h - the lines above the tree or the flame graph of one slow call. */
#ifndef LUATOP_UI_CALL_SUMMARY_H
#define LUATOP_UI_CALL_SUMMARY_H

#include "ui/state.h"

/* Which call it is, and its parts beside a usual call's, cut off the top of the area. */
void call_summary_draw(const struct ui *ui, struct area *area);

/* The name of the function to blame, or "(preempted)". */
void call_summary_draw_cause(struct pen *pen, const struct snapshot *snapshot,
                             struct slow_cause cause);

#endif
