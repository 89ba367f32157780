/*
 * merge_functions.h - one table for the functions of several profiles.
 *
 * Unlike a comparison (match.h), a sum adds up lines too, so it takes two functions for one only if
 * their code is the same. As within a run, a file that was edited is another source.
 *
 *   - Sources are the same if their names and texts are. One that is left over is also found under
 *     another folder by its text, or by its name alone if either text is unknown.
 *   - Functions of one source are the same if their lines and names are, and of several such the
 *     nth goes with the nth. One that is left over and spans several lines may have another name.
 */
#ifndef LUATOP_ANALYSIS_MERGE_FUNCTIONS_H
#define LUATOP_ANALYSIS_MERGE_FUNCTIONS_H

#include "base/map.h"
#include "profile/snapshot.h"

/* Keys to entries, and for each entry the last profile that had it. Both count from 1. */
struct merge_index {
    struct map by_key;
    uint32_t *last_profiles;
    size_t capacity;
};

/* Zeroed, it is empty. It owns the names and sources of the functions that it adds. */
struct merge_functions {
    uint32_t profile_count;
    struct merge_index source_index, function_index;
    struct source **sources;
    size_t source_count, source_capacity;
    char **names;
    size_t name_count, name_capacity, function_capacity;
};

/*
 * Gives each function of `profile` a place of its own in the table of `sum`, and adds those that
 * are new without their figures. The caller frees the places, which are NULL when memory runs out.
 */
uint32_t *merge_functions_add(struct merge_functions *merge, struct snapshot *sum,
                              const struct snapshot *profile);

void merge_functions_free(struct merge_functions *merge);

#endif
