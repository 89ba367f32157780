/* heap_keys.h - the keys that ask the program for something about its heap, and its progress. */
#ifndef LUATOP_UI_HEAP_KEYS_H
#define LUATOP_UI_HEAP_KEYS_H

#include "ui/state.h"

/* Why the tracks on screen have no heap to look at; NULL if they have one. */
const char *heap_keys_obstacle(const struct ui *ui);

/* Leaves REQUEST_COLLECT_GARBAGE or REQUEST_WALK, or says why the program cannot answer it. */
void heap_keys_ask(struct ui *ui, int request);

/* Takes a line from the bottom of the area while a request is under way. */
void heap_keys_draw_progress(const struct ui *ui, struct area *area);

#endif
