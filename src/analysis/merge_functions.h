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

/* Zeroed, it is empty. It owns the names and sources of the functions that it adds. */
struct merge_functions {
    bool has_shared_sources;                 /* others are reading them, so they cannot change */
    struct map source_index, function_index; /* from keys to entries, which count from 1 */
    struct source **sources;
    size_t source_count, source_capacity;
    char **names;
    size_t name_count, name_capacity, function_capacity;
};

/* Where the functions of one profile are in the table. Zeroed, it has none yet. */
struct merge_places {
    uint32_t *functions;
    size_t count, capacity;
    struct map sources;                        /* from their addresses to their entries */
    struct map repeats;                        /* how many functions have had each identity */
    struct map taken_sources, taken_functions; /* the entries that the profile has */
};

/*
 * Gives each function of `profile` a place of its own in the table of `sum`, and adds those that
 * are new without their figures. A later snapshot of the same run keeps the places that it is
 * given, and takes time only for its further functions. False when memory runs out.
 */
bool merge_functions_add(struct merge_functions *merge, struct snapshot *sum,
                         const struct snapshot *profile, struct merge_places *places);

void merge_places_free(struct merge_places *places);
void merge_functions_free(struct merge_functions *merge);

#endif
