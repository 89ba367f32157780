/*
 * view.h - what a view provides, and how views are opened and given their keys.
 *
 * Each view is one file in views/ and one row of view_table.h. Only the open view is called. It
 * finds its own struct at ui->view_state, and its rows' place on screen at ui->viewport.
 */
#ifndef LUATOP_UI_VIEW_H
#define LUATOP_UI_VIEW_H

#include "ui/state.h"
#include "ui/widgets.h"

struct view {
    const char *title;
    const char *enter_label; /* for the key bar; NULL if Enter does nothing */
    bool is_overlay;         /* it has no tab: it opens over one, and Esc closes it */
    bool click_enters;       /* a click on the cursor's row acts as Enter */
    bool follows_weight;     /* its shares are of the model's weight */
    unsigned needs;          /* what a snapshot must contain to have the view */
    size_t state_size;       /* of its own struct, which starts as zeros */
    void (*draw)(struct ui *ui, struct area area);

    /* The rest may be NULL. */
    bool (*exists)(const struct ui *ui); /* a further condition beside `needs` */
    void (*restart)(struct ui *ui);      /* view_open_at has opened it on the chosen function */
    void (*open)(struct ui *ui);         /* its key has opened it */
    void (*reopen)(struct ui *ui);       /* its key was pressed while it was open */
    void (*select)(struct ui *ui, size_t row); /* the viewport's cursor has moved to that row */
    void (*enter)(struct ui *ui);
    bool (*back)(struct ui *ui); /* false if there is nowhere to go back to within the view */
    /* Sorts by a column or, with NULL, by the next in direction `step`. False declines the key. */
    bool (*sort)(struct ui *ui, const struct column *column, int step);
    void (*click_title)(struct ui *ui, int x); /* on the line above the viewport */
    /* Without these two, keys and clicks move the cursor, or scroll if there is no `select`. */
    void (*move)(struct ui *ui, enum motion motion);
    void (*click)(struct ui *ui, int x, int y);
    void (*free)(void *state); /* frees what its own struct points to */
};

#define VIEW_DECLARATION(id, name) extern const struct view name;
VIEW_TABLE(VIEW_DECLARATION)

extern const struct view *const views[VIEW_COUNT];

/* Allocates each view's struct and opens the function table. False when memory runs out. */
bool view_create_all(struct ui *ui);
void view_free_all(struct ui *ui);

bool view_exists(const struct ui *ui, enum view_id id);
bool view_has_tab(const struct ui *ui, enum view_id id);

/* Opens a view as it was left. An open call is closed by any tab but the tree and the flame graph.
 */
void view_open(struct ui *ui, enum view_id id);

/* Chooses a function and opens a view on it; with NO_FUNCTION it does nothing. */
void view_open_at(struct ui *ui, enum view_id id, uint32_t function);

void view_move(struct ui *ui, enum motion motion);
void view_click(struct ui *ui, int x, int y);

/* The `enter` of a view that leads to the selected function's callers. */
void view_open_callers(struct ui *ui);

/* The `sort` of the tree and the flame graph: a key that picks a weight does not leave the view. */
bool view_sort_by_weight(struct ui *ui, const struct column *column, int step);

#endif
