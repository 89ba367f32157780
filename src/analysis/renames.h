/* renames.h - finds the files that two profiles know by different names, such as copies. */
#ifndef LUATOP_ANALYSIS_RENAMES_H
#define LUATOP_ANALYSIS_RENAMES_H

#include "profile/snapshot.h"

struct renames {
    struct rename *items; /* in the order of their old names */
    size_t count;
};

/*
 * Pairs files that only one of the profiles has: those with the same text, else the same last two
 * parts of their paths, else the same last part, else the only two left. A pair must be the only
 * one of its kind, and have half its lines in common. False when memory runs out; call renames_free
 * either way.
 */
bool renames_find(struct renames *renames, const struct snapshot *base, const struct snapshot *now);
void renames_free(struct renames *renames);

/* Without "./", since `luatop ./main.lua` and `luatop main.lua` run the same file. */
const char *renames_plain_name(const struct source *source);

/* A name that is the same for one file in both profiles. */
const char *renames_common_name(const struct renames *renames, const struct source *source);

/* Blanks count for nothing, so indentation and CRLF do not break a match. 0 for a blank line. */
uint64_t renames_hash_line(const char *line, size_t length);

#endif
