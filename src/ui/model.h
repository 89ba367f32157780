/*
 * model.h - what every view shares: the snapshot, the order, the filter and the selection.
 *
 * Whatever follows from these is worked out when a view first asks for it, and kept until they
 * change. When memory runs out for that, the answer is empty and `out_of_memory` is set.
 */
#ifndef LUATOP_UI_MODEL_H
#define LUATOP_UI_MODEL_H

#include "analysis/history.h"
#include "analysis/table.h"
#include "analysis/tree.h"
#include "profile/inclusive.h"
#include "ui/compared.h"
#include "ui/open_call.h"
#include "ui/track_stats.h"

enum {
    FILTER_SIZE = 128,
    NO_FUNCTION = FUNCTION_ROOT
};

/* A narrowed snapshot's command, which files that are still being written may share. */
struct narrowed_command {
    struct narrowed_command *earlier;
    char text[SNAPSHOT_FILE_SIZE];
};

struct model {
    struct history history;
    struct snapshot *recent;      /* NULL while totals are shown */
    const struct snapshot *all;   /* `recent`, or the history's latest */
    struct snapshot *narrowed;    /* the part of `all` in `narrowed_to`; NULL if that is all */
    const struct snapshot *wall;  /* `narrowed` or `all` */
    struct snapshot *cpu;         /* `wall` on the CPU clock; NULL until that is asked for */
    const struct snapshot *shown; /* `wall` or `cpu` */
    enum profile_clock clock;     /* the user's choice; `shown` differs only if memory ran out */
    struct compared compared;     /* all zeros without --base */
    size_t row_count;             /* in `shown`, before the filter */
    bool waits_matter;            /* enough of the time is waiting to be given room on screen */
    bool base_waits_matter;       /* likewise in the base profile */
    const struct column *sort;
    bool reversed;
    const struct column *weight; /* of shares, the tree and the flame graph; it follows `sort` */
    uint64_t total_weight;
    char filter[FILTER_SIZE];

    struct track_stats track_stats; /* of the history's latest, whose tracks `all` has too */
    struct track_set narrowed_to;
    /* Of the tracks in `narrowed_to` since the last reset, also while recent figures are shown. */
    struct snapshot totals;            /* only its own figures are valid, not its lists */
    uint64_t resident_bytes;           /* as snapshot_resident_bytes gives them */
    uint64_t calls_per_second;         /* in the last interval */
    struct track_set selected_tracks;  /* in the view of states; all until the user picks some */
    struct narrowed_command *commands; /* the latest first */

    /* While a slow call is open, its paths take the place of the profile's in model_tree. */
    struct open_call *call;
    unsigned numbering; /* counts the changes after which a node's index means another path */

    uint32_t chosen; /* NO_FUNCTION until the user picks one: the top row is selected meanwhile */
    uint32_t node;   /* the selected call path, if it is known */
    struct {
        uint32_t function, line;
    } mark;           /* the line that is highlighted in the source; line 0 for none */
    unsigned version; /* counts changes of the snapshot, the clock, the filter and the weight */
    unsigned figures_version; /* the same, but for the filter */
    bool out_of_memory;

    /* Caches, to be read through the functions below. */
    struct table sorted, rows;
    bool *matches;
    size_t match_count;
    struct inclusive path_weights;
    struct tree_node *tree, *wait_tree;
    uint64_t *line_heats;
};

/* Takes over the snapshot. False, with the model unchanged, when memory runs out. */
bool model_update(struct model *model, struct snapshot *snapshot);
void model_free(struct model *model);

/* Both snapshots must outlive the model. False when memory runs out. */
bool model_compare(struct model *model, const struct snapshot *base, const struct snapshot *now);

/* calloc, which sets `out_of_memory` if it fails. */
void *model_allocate(struct model *model, size_t count, size_t size);

void model_show_recent(struct model *model, bool recent);

/* Leaves only these tracks in every figure, until it is called with the set of all. */
void model_narrow(struct model *model, const struct track_set *tracks);

/* Makes a narrowed snapshot's command say what it is narrowed to, for a file to be written. */
void model_name_narrowed(struct model *model);

static inline bool model_is_narrowed(const struct model *model)
{
    return model->narrowed_to.kind != TRACK_SET_ALL;
}

void model_set_clock(struct model *model, enum profile_clock clock);
void model_set_filter(struct model *model, const char *filter);

/* Sorting by the present column again reverses the order. */
void model_sort(struct model *model, const struct column *column);

/* Whether the text contains the filter, ignoring case. True if the filter is empty. */
bool model_filter_is_in(const struct model *model, const char *text);

/* Whether the filter is in a function's name or file. */
bool model_matches(struct model *model, uint32_t function);

/* The rows that match, in order. */
const struct table *model_rows(struct model *model);

/* Opens a slow call and selects its cause. False when memory runs out. */
bool model_open_call(struct model *model, const struct usual_index *index,
                     const struct slow_call *call);

/* With `reselects`, the selection goes back to the call's function. */
void model_close_call(struct model *model, bool reselects);

/* The call paths that model_tree is made of, and the column that weighs it. */
struct call_paths {
    const struct node *nodes;
    uint32_t count;
    const struct column *weight;
};

struct call_paths model_paths(const struct model *model);

/* NULL when memory runs out. */
const struct inclusive *model_path_weights(struct model *model);
const struct tree_node *model_tree(struct model *model);
const uint64_t *model_line_heats(struct model *model); /* in the order of the snapshot's lines */

/* Whether the bars show times of which a part may be waiting. */
bool model_weighs_waits(const struct model *model);

/* The waiting part of a node's `total` in model_tree; 0 unless waits matter and are weighed. In an
 * open call it includes suspensions. */
uint64_t model_node_wait(struct model *model, uint32_t node);

/* NO_FUNCTION if there is none to select. */
uint32_t model_selected(struct model *model);

/* The selected path, or else the selected function's heaviest; TREE_NONE in an empty tree. */
uint32_t model_selected_node(struct model *model);
void model_choose_node(struct model *model, uint32_t node);

const struct function *model_node_function(const struct model *model, uint32_t node);

#endif
