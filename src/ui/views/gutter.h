/*
 * gutter.h - the figures to the left of the source: those of each line where lines were counted.
 * Otherwise it has those of each function, on the line that defines it, and the time of each line's
 * calls.
 */
#ifndef LUATOP_UI_VIEWS_GUTTER_H
#define LUATOP_UI_VIEWS_GUTTER_H

#include "ui/state.h"

/* Draws them for the rows of ui->viewport, and returns their width. */
int gutter_draw(struct ui *ui, const struct source *source, struct pen titles);

#endif
