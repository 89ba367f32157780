/* widgets.h - how figures and functions are drawn, the same in every view. */
#ifndef LUATOP_UI_WIDGETS_H
#define LUATOP_UI_WIDGETS_H

#include "analysis/columns.h"
#include "ui/canvas.h"
#include "ui/track_set.h"

enum {
    SPARK_LEVELS = 8
};

/* A count is exact where it fits and rounded where it does not; a share gets its bar. */
void widget_figure(struct pen cell, enum unit unit, uint64_t value);

/* A function's figure in a column without `text`, or the bound that stands for it. */
void widget_column(struct pen cell, const struct column *column, const struct function *function);

/* A percentage, drawn over a bar that fills that share of the cell. */
void widget_share(struct pen cell, uint64_t part, uint64_t whole);

/* The same, with the end of the bar shaded for `waiting`, which is a part of `part`. */
void widget_time_share(struct pen cell, uint64_t part, uint64_t waiting, uint64_t whole);

/* A bar of `width` cells between brackets. Its figure may exceed 100%. */
void widget_meter(struct pen *line, uint64_t share, int width);

/* A label and a figure in the header. If they do not fit, nothing more is drawn on the line. */
void widget_header_figure(struct pen *line, const char *label, const char *figure,
                          const char *suffix);

/* Level 0 is blank, and SPARK_LEVELS the full height. */
void widget_spark(struct pen *pen, unsigned level);

/* The name, followed by the file and line if it is like <anonymous>. It may be in `buffer`. */
const char *widget_label(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);

/* A function's name. One that does not fit is cut, and still has its INLINED_MARK. */
void widget_styled_name(struct pen *pen, enum style style, const struct function *function);

/* The same, in the style of its kind. */
void widget_name(struct pen *pen, const struct function *function);

/* A position without its folders. */
const char *widget_file_and_line(const char *position);

/*
 * A long path loses its first folders, or else its middle. The file's name and line are cut last.
 */
void widget_position(struct pen cell, const struct function *function);

/* A command that does not fit loses its program's folders, and then its middle. */
void widget_command(struct pen *pen, enum style style, const char *command);

/* "outer › inner (3)", where 3 counts recursive frames. The outer end is cut first. */
void widget_stack(struct pen line, const struct snapshot *snapshot, struct call_stack stack);

/* Clean text, broken into the area's rows. */
void widget_paragraph(struct area area, enum style style, const char *text);
int widget_paragraph_rows(struct area area, const char *text);

/* Marks the row of a function that is on the stack. */
void widget_running_mark(struct pen line, const struct function *function);

void widget_highlight(struct pen line);

/* A function's name and position. */
void widget_heading(struct pen line, const struct function *function);

/* "incl 1.20 ms (45.6%)", with no share if `whole` is 0. It fills the line if it does not fit. */
void widget_labelled(struct pen *line, const char *label, enum unit unit, uint64_t value,
                     uint64_t whole);

/* The heading and a line of figures, cut off the top of the area. */
void widget_summary(struct area *area, const struct snapshot *snapshot, uint32_t index);

/* A horizontal line with a title on the left and, if there is room, a hint on the right. */
void widget_rule(struct pen line, const char *title, const char *hint);

#endif
