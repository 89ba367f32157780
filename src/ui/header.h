/* header.h - the lines above every view: the run, its figures, the stack, notices and the tabs. */
#ifndef LUATOP_UI_HEADER_H
#define LUATOP_UI_HEADER_H

#include "ui/state.h"

/* Cuts them off the top of the area. */
void header_draw(struct ui *ui, struct area *area);

#endif
