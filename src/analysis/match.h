/* match.h - finds each function of one profile in another. */
#ifndef LUATOP_ANALYSIS_MATCH_H
#define LUATOP_ANALYSIS_MATCH_H

#include "profile/snapshot.h"

/* One function in both profiles. `base` is NULL for a new function, `now` for a vanished one. */
struct change {
    const struct function *base, *now;
};

/*
 * Pairs the rows of two profiles by file, which may have been renamed, and name. Functions of one
 * name in one file are told apart by their text, else their first line's text, else their order,
 * else their line number. C functions of one name are paired by their calls, or by their time when
 * sampled. A function that goes by a role, a metatable or a maker is also found where a profile has
 * it under a plainer name. The rest stay unpaired. The caller frees the result, which is NULL when
 * memory runs out.
 */
struct change *match_functions(const struct snapshot *base, const struct snapshot *now,
                               size_t *count);

#endif
