/* compare.h - matches the rows of two trees of holders by their paths, or adds the trees up. */
#ifndef LUATOP_HOLDERS_COMPARE_H
#define LUATOP_HOLDERS_COMPARE_H

#include "holders/holders.h"

/*
 * Gives, for each row of `holders`, the row of `earlier` with the same path, or HOLDERS_NO_ROW.
 * False when memory runs out.
 */
bool holders_match(const struct holders *holders, const struct holders *earlier, uint32_t *rows);

/* Gives, for each row of `holders`, by how many bytes it has grown. False when memory runs out. */
bool holders_growth(const struct holders *holders, const struct holders *earlier, int64_t *growth);

/*
 * Adds a tree to `sum`, which may be all zeros. Past the limit on rows, the smallest count only in
 * their parents. False, with `sum` unchanged, when memory runs out or the sum would overflow.
 */
bool holders_add(struct holders *sum, const struct holders *holders);

#endif
