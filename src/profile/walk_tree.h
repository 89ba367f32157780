/*
 * walk_tree.h - the holders that one walk of one state's heap has found.
 *
 * A tree is large and never changes, so snapshots share it and count their references.
 */
#ifndef LUATOP_PROFILE_WALK_TREE_H
#define LUATOP_PROFILE_WALK_TREE_H

#include <stdatomic.h>

#include "holders/holders.h"

struct walk_tree {
    atomic_size_t references;
    uint64_t serial; /* no other tree in this process has had it */
    struct holders holders;
};

/* It takes the holders over, also when it gives NULL for lack of memory. */
struct walk_tree *walk_tree_new(struct holders *holders);

/* Any thread may call these two. They ignore NULL. */
struct walk_tree *walk_tree_retain(struct walk_tree *tree);
void walk_tree_release(struct walk_tree *tree);

/* Who allocated a block. All are 0 if that is not known. */
struct block_origin {
    uint32_t function;
    /* The Lua line that ran or had called the C function. Failing that, `function` and line 0. */
    uint32_t lua_function, line;
};

/* How that is packed into the `origin` of a holder_share. */
enum {
    ORIGIN_LINE_BITS = 22,
    ORIGIN_FUNCTION_BITS = 21,
    ORIGIN_LARGEST_LINE = (1 << ORIGIN_LINE_BITS) - 1,
    ORIGIN_LARGEST_FUNCTION = (1 << ORIGIN_FUNCTION_BITS) - 1,
};

/* A part that does not fit is left unknown. */
uint64_t origin_pack(struct block_origin origin);
struct block_origin origin_unpack(uint64_t packed);

/* The bits of a packed origin that hold the parts which are not 0 in `parts`. */
uint64_t origin_mask(struct block_origin parts);

#endif
