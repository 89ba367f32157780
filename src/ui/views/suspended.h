/* suspended.h - the stack view's list of suspended coroutines, a row for each place. */
#ifndef LUATOP_UI_VIEWS_SUSPENDED_H
#define LUATOP_UI_VIEWS_SUSPENDED_H

#include "ui/state.h"

enum {
    SUSPENDED_HEAD_ROWS = 2
};

/* Places `list`, which has the cursor, beneath a head in the area, and draws both. */
void suspended_draw(struct ui *ui, struct area area, struct viewport *list);

#endif
