/* footer.h - the lines below a view. Each function cuts its lines off the bottom of the area. */
#ifndef LUATOP_UI_FOOTER_H
#define LUATOP_UI_FOOTER_H

#include "ui/state.h"

/* The key bar or the prompt, and the message above it. */
void footer_draw(struct ui *ui, struct area *area);

/* The script's latest output, if there is any and there is room. */
void footer_draw_output(struct ui *ui, struct area *area);

#endif
