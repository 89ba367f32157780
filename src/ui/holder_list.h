/*
 * holder_list.h - the holders of the tracks on screen, as the rows of a foldable tree.
 *
 * The trees of several tracks are added up only when one of them changes. Folds and the selection
 * go by path, so they outlast a new walk.
 */
#ifndef LUATOP_UI_HOLDER_LIST_H
#define LUATOP_UI_HOLDER_LIST_H

#include "ui/model.h"

enum holder_order {
    HOLDER_ORDER_BYTES, /* with a focus, the bytes from that */
    HOLDER_ORDER_GROWTH,
    HOLDER_ORDER_OBJECTS,
    HOLDER_ORDER_COUNT,
};

/* What the list knows of a row of its holders. */
struct listed_holder {
    uint32_t first_child, next_sibling; /* of those that are shown, in order; 0 for none */
    uint8_t depth;
    bool is_open;
    bool has_origin; /* `origin` has been worked out */
    struct block_origin origin;
};

/* It starts as zeros. */
struct holder_list {
    /* After changing one of these three, call holder_list_rearrange. */
    enum holder_order order;
    struct block_origin focus; /* only what these parts allocated is shown; all zeros for all */
    bool is_touched;           /* the user has moved or folded, so folds are left as they are */

    struct holders holders; /* empty if no heap has been walked */
    int64_t *growth;        /* by row; NULL unless some track has been walked twice */
    uint64_t *focused_bytes;
    struct listed_holder *items;
    uint32_t *rows; /* those that are listed, from the top */
    size_t count;
    uint32_t selected;

    uint64_t trees; /* a hash of the walks that `holders` is the sum of */
    char filter[FILTER_SIZE];
    bool is_arranged;
};

void holder_list_free(struct holder_list *list);

/* Follows the model's snapshot and filter. When memory runs out, the list is empty. */
void holder_list_update(struct holder_list *list, struct model *model);

static inline void holder_list_rearrange(struct holder_list *list)
{
    list->is_arranged = false;
}

static inline bool holder_list_has_focus(const struct holder_list *list)
{
    return list->focus.function || list->focus.lua_function;
}

void holder_list_toggle_fold(struct holder_list *list, uint32_t row);

/* The Lua function and line that allocated most of a row; with a focus, of the bytes from that. */
struct block_origin holder_list_origin(struct holder_list *list, uint32_t row);

#endif
