/* bindings.h - the keys. Dispatch, the help and the key bar all read this one table. */
#ifndef LUATOP_UI_BINDINGS_H
#define LUATOP_UI_BINDINGS_H

#include <stdbool.h>

#include "ui/input.h"
#include "ui/view_table.h"

struct ui;

enum {
    BINDING_CLOCK_KEY = 'C'
};

enum need {
    NEED_NOTHING,
    NEED_LINES,
    NEED_MEMORY,
    NEED_RUN,    /* not a saved profile */
    NEED_SCRIPT, /* a script that has not ended */
};

/* A key that opens a view or sorts by a column also has the needs of that view or column. */
struct binding {
    int keys[2]; /* the second may be 0 */
    void (*run)(struct ui *ui, int argument);
    int argument;
    enum need need;
    const char *label; /* for the key bar, which shows the first that fit; may be NULL */
    const char *help;  /* NULL shares the line of the binding before */
};

/* The last entry has no `run`. */
extern const struct binding bindings[];

struct key_name {
    char text[12];
};

struct key_name key_name(int key);

/* Whether the key can ever do something on this screen. */
bool binding_applies(const struct binding *binding, const struct ui *ui);

/* What the key bar says for it now; NULL to leave it out. */
const char *binding_label(const struct binding *binding, const struct ui *ui);

/* The first key that opens a view. */
int binding_key_of_view(enum view_id view);

void binding_dispatch(struct ui *ui, int key);

#endif
