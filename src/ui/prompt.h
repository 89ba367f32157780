/* prompt.h - the last line while it asks for text or an answer, and takes the keys. */
#ifndef LUATOP_UI_PROMPT_H
#define LUATOP_UI_PROMPT_H

#include "ui/state.h"

void prompt_open(struct ui *ui, enum prompt prompt);
void prompt_draw(struct ui *ui, struct pen line);

/* False if no prompt is open or the key is not for it, so that the key should act as usual. */
bool prompt_input(struct ui *ui, int key);

#endif
