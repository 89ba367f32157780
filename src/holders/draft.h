/* draft.h - a tree of holders while it is being made, of any size. It starts as zeros. */
#ifndef LUATOP_HOLDERS_DRAFT_H
#define LUATOP_HOLDERS_DRAFT_H

#include "base/map.h"
#include "holders/holders.h"

struct tree_draft {
    /* A row's figures leave out its children's, and no label has the mark of a shared row. */
    struct holders tree;
    size_t row_capacity, share_capacity, labels_capacity;
    struct map rows_by_key, shares_by_key;
};

/* What a row is known by: its parent, and its label without the mark of a shared row. */
uint64_t draft_key(uint32_t parent, const char *label);

/* These return false when memory runs out. */

/* Finds or adds a row. The first must be the root, with the parent 0 and an empty label. */
bool draft_row(struct tree_draft *draft, uint32_t parent, const char *label, enum holder_kind kind,
               uint32_t *row);

bool draft_add_share(struct tree_draft *draft, struct holder_share share);

/* Makes the tree, within the limits; it is empty on failure. Only draft_free may follow. */
bool draft_finish(struct tree_draft *draft, struct holders *holders);

void draft_free(struct tree_draft *draft);

#endif
