/* state.h - the screen's state and its views, for the files of this folder. */
#ifndef LUATOP_UI_STATE_H
#define LUATOP_UI_STATE_H

#include <limits.h>

#include "analysis/callers.h"
#include "analysis/compare.h"
#include "analysis/line_tables.h"
#include "ui/model.h"
#include "ui/sheet.h"
#include "ui/ui.h"

/* A view draws the model in an area and answers the keys whose meaning depends on it. */
struct view {
    const char *title;
    const char *enter_label; /* for the key bar; NULL if Enter does nothing */
    void (*draw)(struct ui *ui, struct area area);
    void (*move)(struct ui *ui, enum motion motion);
    /* The rest may be NULL. */
    void (*enter)(struct ui *ui);
    bool (*back)(struct ui *ui); /* false if there is nowhere to go back to within the view */
    /* Takes a sort key, for a column or with NULL for a neighbour; false leaves it to the table. */
    bool (*sort)(struct ui *ui, const struct column *column, int step);
    void (*click)(struct ui *ui, int x, int y);
    void (*free)(struct ui *ui);
};

enum view_id {
    VIEW_CHANGES,
    VIEW_FUNCTIONS,
    VIEW_TREE,
    VIEW_FLAME,
    VIEW_SOURCE,
    VIEW_OPCODES,
    VIEW_OUTPUT,
    /* These have no tab: they open over one, and Esc closes them. */
    VIEW_CALLERS,
    VIEW_STACK,
    VIEW_HELP,
    VIEW_COUNT,
    TAB_COUNT = VIEW_CALLERS,
};

extern const struct view view_changes, view_functions, view_tree, view_flame, view_source,
    view_opcodes, view_output, view_callers, view_stack, view_help;
extern const struct view *const views[VIEW_COUNT];

/* The function table has two columns of its own after those of the profile. */
enum {
    TABLE_SHARE = COLUMN_COUNT,
    TABLE_TREND,
    TABLE_FIELDS
};

struct screen_column {
    const char *name, *title, *help;
};

extern const struct screen_column screen_columns[TABLE_FIELDS - COLUMN_COUNT];

struct functions_state {
    struct window window;
    size_t cursor;
    struct field fields[TABLE_FIELDS];
};

struct changes_state {
    struct comparison comparison;
    const struct column *sort; /* the order that the rows are in */
    bool reversed;
    char filter[FILTER_SIZE]; /* the filter that `shown` has passed */
    uint32_t *shown;          /* indexes of rows */
    size_t count, cursor;
    const struct function *vanished; /* the selection, when the model cannot hold it */
    struct window window;
    struct field fields[COMPARE_COLUMN_COUNT];
};

struct visit {
    uint32_t function;
    enum side side; /* the list that it was picked from */
};

struct callers_state {
    struct visit *trail; /* the last is shown */
    size_t trail_length, trail_capacity;
    struct call_edge *lists[SIDE_COUNT];
    size_t counts[SIDE_COUNT];
    uint32_t listed; /* the function, and the model's version, that the lists are of */
    unsigned version;
    enum side side;
    size_t cursor;
    bool moved; /* the cursor is on the chosen function */
    struct window windows[SIDE_COUNT];
};

struct tree_state {
    uint8_t *flags; /* by node */
    size_t flag_count, flag_capacity;
    uint32_t *rows;
    size_t count, capacity, cursor;
    uint32_t unlisted; /* the node after the last row; TREE_NONE once all are listed */
    bool touched;      /* the user has moved or folded */
    unsigned version;
    uint32_t resets;
    char filter[FILTER_SIZE];
    struct window window;
};

struct flame_frame {
    uint32_t node;
    int x, width;
    double start; /* x before rounding */
};

struct flame_state {
    uint32_t zoom, resets;
    uint64_t matched; /* by the filter, at this version of the model */
    unsigned version;
    struct flame_frame *frames; /* those on screen, by row and then from the left */
    size_t count, capacity;
    struct window window;
};

struct source_state {
    const struct source *source;
    size_t *starts; /* the offset of each line */
    size_t line_count, capacity;
    uint32_t function;
    uint32_t marked; /* a line that a key led to; 0 for none */
    bool placed;     /* the window is on the function or the marked line */
    int indent;      /* columns scrolled off the left */
    struct window window;
};

enum {
    OPCODE_TABLES = 2
};

struct opcodes_state {
    struct opcode_table {
        struct line_table line_table;
        const struct line_table_column *sort;
        bool reversed;
        struct field fields[LINE_TABLE_MOST_COLUMNS];
        int x, width;
        struct window window;
        size_t cursor;
    } tables[OPCODE_TABLES];
    size_t active;
    bool of_selection;
    uint32_t function; /* what the line tables are of, with the model's version */
    unsigned version;
};

struct output_state {
    struct scrollback scrollback;
    struct window window;
    bool scrolled; /* away from the end, which it otherwise follows */
};

struct stack_state {
    struct window window;
    size_t cursor; /* 0 is the innermost frame */
};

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

struct ui {
    struct model model;
    struct run run;
    uint64_t delay_ns;
    bool frozen;
    enum view_id view, tab, under_help;
    enum prompt prompt;
    enum request request;
    char typed[PATH_MAX], path[PATH_MAX];
    char message[sizeof((struct error *)0)->text];
    bool message_is_error;

    const struct canvas *canvas; /* the one drawn last */
    struct button buttons[MOST_BUTTONS];
    size_t button_count;
    struct wants wants;

    struct changes_state changes;
    struct functions_state functions;
    struct callers_state callers;
    struct tree_state tree;
    struct flame_state flame;
    struct source_state source;
    struct opcodes_state opcodes;
    struct output_state output;
    struct stack_state stack;
    struct window help;
};

bool ui_script_is_alive(const struct ui *ui);
bool ui_has_view(const struct ui *ui, enum view_id view);
bool ui_has_column(const struct ui *ui, const struct column *column);
void ui_open(struct ui *ui, enum view_id view);

/* Makes the cells from `x` up to the pen a button. */
void ui_add_button(struct ui *ui, const struct pen *pen, int x, int key);

/* A function's name, highlighted if a filter is set and it matches. */
void ui_draw_name(struct ui *ui, struct pen *pen, uint32_t function);

/* Says why a view has no rows. */
void ui_draw_empty(struct ui *ui, struct area area);

/* A title between rules. */
void ui_draw_rule(struct pen line, const char *title, const char *hint);

/* A column of the function table as a field, not yet placed. */
struct field ui_field(const struct ui *ui, enum column_id column);

/* For a view whose widths follow the weight: a key that picks another weight stays in it. */
bool ui_sort_weight(struct ui *ui, const struct column *column, int step);

uint32_t ui_sort_mark(const struct ui *ui, const struct column *column);

/* Cuts the header off the top of the area. */
void header_draw(struct ui *ui, struct area *area);

/* Cuts the latest output off the bottom, if there is any and there is room. */
void output_draw_pane(struct ui *ui, struct area *area);

/* Opens the callers and callees of a function. */
void callers_open(struct ui *ui, uint32_t function);

/* Opens the source of a function at one of its lines. */
void source_open(struct ui *ui, uint32_t function, uint32_t line);

/* Goes to the next cooler line of the program, or with a step of -1 the next hotter. */
void hot_lines_step(struct ui *ui, int step);

/* Draws the figures to the left of the source's rows, which stop at `end`; returns their width. */
int margin_draw(struct ui *ui, struct pen titles, size_t end);

/* A prompt has the last line and the keys. */
void prompt_open(struct ui *ui, enum prompt prompt);
void prompt_draw(struct ui *ui, struct pen line);

/* False if the key is not the prompt's, and should act as usual. */
bool prompt_input(struct ui *ui, int key);

#endif
