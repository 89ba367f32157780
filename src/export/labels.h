/*
 * labels.h - one text per function that no other has, for readers that merge equal names.
 *
 *     parse (src/lexer.lua:12)    <anonymous> (a.lua:3 #2)    string.rep [C]    (other paths)
 *
 * A label ends in a bracket, so flamegraph.pl never takes its end for a number.
 */
#ifndef LUATOP_EXPORT_LABELS_H
#define LUATOP_EXPORT_LABELS_H

#include "profile/snapshot.h"

struct label {
    char *text;
    uint32_t namesakes; /* how many earlier functions have the same name and position */
};

/* One label per function, or NULL when memory runs out. */
struct label *labels_build(const struct snapshot *snapshot);

void labels_free(struct label *labels);

/* The line that a reader should show for a function: 1 for a chunk, 0 where there is none. */
uint32_t labels_first_line(const struct function *function);

#endif
