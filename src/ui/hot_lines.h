/* hot_lines.h - steps through the program's lines from the hottest down, without sorting them. */
#ifndef LUATOP_UI_HOT_LINES_H
#define LUATOP_UI_HOT_LINES_H

#include "ui/state.h"

/* Shows the source at the next cooler line, or with a step of -1 at the next hotter. */
void hot_lines_step(struct ui *ui, int step);

#endif
