/* holders.h - the way from a function or a line into the view of holders. */
#ifndef LUATOP_UI_VIEWS_HOLDERS_H
#define LUATOP_UI_VIEWS_HOLDERS_H

#include "ui/state.h"

/* Opens the view on what the selected function, or the source's marked line, has allocated. */
void view_holders_open_focused(struct ui *ui, int unused);

#endif
