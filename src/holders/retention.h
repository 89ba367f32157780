/* retention.h - what each object of a graph retains: itself, and all that it dominates. */
#ifndef LUATOP_HOLDERS_RETENTION_H
#define LUATOP_HOLDERS_RETENTION_H

#include "holders/graph_state.h"

/* The arrays are by object. */
struct retention {
    const struct graph *graph;
    uint32_t *dominators;
    uint64_t *bytes;
    uint8_t *heights; /* of its part of the dominator tree, up to UINT8_MAX */
};

/* False when memory runs out. Call retention_free in any case. */
bool retention_find(struct retention *retention, const struct graph *graph);
void retention_free(struct retention *retention);

/*
 * Where a table has many fields whose values are of one type, turns those into elements without a
 * name, but for any that retain far more than the others.
 */
void retention_fold_fields(const struct retention *retention);

/* Whether one of `count` things, which have `all` bytes, is too large to be folded with the rest.
 */
bool retention_stands_out(uint64_t bytes, uint64_t all, size_t count);

/* The same for two objects with the same fields or upvalues. */
uint32_t retention_shape(const struct retention *retention, uint32_t object);

/*
 * For a step that a path has taken before, from an object of `earlier_shape`: whether it is a link
 * of a chain, and not a coincidence of names. It is if it starts at such an object again, or ends
 * at one like its start.
 */
bool retention_is_link(const struct retention *retention, uint32_t source, uint32_t target,
                       uint32_t earlier_shape);

#endif
