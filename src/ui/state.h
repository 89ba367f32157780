/* state.h - what the views, the keys and the lines around a view all share. */
#ifndef LUATOP_UI_STATE_H
#define LUATOP_UI_STATE_H

#include <limits.h>

#include "export/export.h"
#include "ui/model.h"
#include "ui/run.h"
#include "ui/scrollback.h"
#include "ui/view_table.h"
#include "ui/viewport.h"

enum prompt {
    PROMPT_NONE,
    PROMPT_FILTER,
    PROMPT_SAVE,
    PROMPT_OVERWRITE,
    PROMPT_QUIT,
    PROMPT_TYPING,
};

/* A place where a click acts as a key. */
struct button {
    const struct cell *row;
    int x, end, key;
};

enum {
    MOST_BUTTONS = 32
};

/* The widest texts among the rows seen so far. They only grow, so that columns keep still. */
struct text_widths {
    int name, file_and_line, position, calls;
};

struct ui {
    struct model model;
    struct run run;
    struct scrollback scrollback;
    uint64_t delay_ns;
    bool frozen;
    enum prompt prompt;
    enum request request;
    char typed[PATH_MAX], path[PATH_MAX];
    char message[sizeof((struct error *)0)->text];
    bool message_is_error;

    enum view_id view, tab, under_help; /* `view` is `tab`, or an overlay on it */
    void *view_state;                   /* of the open view, which alone knows its type */
    struct viewport *viewport;          /* of the open view */
    void *view_states[VIEW_COUNT];
    struct viewport viewports[VIEW_COUNT];

    const struct canvas *canvas; /* the one drawn last */
    struct button buttons[MOST_BUTTONS];
    size_t button_count;
    struct text_widths widest;
};

bool state_script_is_alive(const struct ui *ui);

/* Whether the open tab has that column's figures. */
bool state_has_column(const struct ui *ui, const struct column *column);

/*
 * The track whose stack is shown: the busiest of those selected in the view of states, or else of
 * those on screen. NULL if there is none, or if the run has had only one, which needs no name.
 */
const struct track_summary *state_stack_track(const struct ui *ui);
struct call_stack state_stack(const struct ui *ui);

/* Shows the figures on that clock, or says why it cannot. */
void state_set_clock(struct ui *ui, enum profile_clock clock);

/* All rows of what is on screen, in its order. */
struct report state_report(const struct ui *ui);

/* Shows a line until the next key. The text must be clean (text_clean). */
void state_tell(struct ui *ui, bool is_error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Makes the cells from `x` up to the pen a button. */
void state_add_button(struct ui *ui, const struct pen *pen, int x, int key);

#endif
