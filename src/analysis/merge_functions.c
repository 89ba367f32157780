#include "analysis/merge_functions.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/renames.h"
#include "base/array.h"

enum {
    MOST_KEYS = 2
};

/* A source or a function of the profile that is being added. */
struct merge_candidate {
    uint64_t exact;               /* this key is tried first */
    uint64_t sought[MOST_KEYS];   /* then these, for an entry that the profile does not have yet */
    uint64_t known_by[MOST_KEYS]; /* what others may seek it by; in both, 0 is no key */
    uint32_t entry;               /* 0 until it has one */
};

static bool find_known(struct merge_index *index, uint32_t profile,
                       struct merge_candidate *candidates, size_t count)
{
    if (!index->by_key.entries && !map_init(&index->by_key))
        return false;
    for (size_t round = 0; round <= MOST_KEYS; round++) {
        for (struct merge_candidate *next = candidates; next < candidates + count; next++) {
            const uint64_t key = round ? next->sought[round - 1] : next->exact;
            const uint32_t entry = key && !next->entry ? map_get(&index->by_key, key) : 0;
            if (entry && (round == 0 || index->last_profiles[entry] != profile)) {
                next->entry = entry;
                index->last_profiles[entry] = profile;
            }
        }
    }
    return true;
}

/* A key stays with the first entry that had it. */
static bool add_key(struct merge_index *index, uint64_t key, uint32_t entry)
{
    return !key || map_get(&index->by_key, key) || map_put(&index->by_key, key, entry);
}

static bool add_entry(struct merge_index *index, uint32_t profile,
                      struct merge_candidate *candidate, size_t entry)
{
    if (!array_reserve(index->last_profiles, index->capacity, entry + 1))
        return false;
    candidate->entry = (uint32_t)entry;
    index->last_profiles[entry] = profile;
    bool added = add_key(index, candidate->exact, candidate->entry);
    for (size_t i = 0; i < MOST_KEYS; i++)
        added = added && add_key(index, candidate->known_by[i], candidate->entry);
    return added;
}

static struct merge_candidate describe_source(const struct source *source)
{
    const uint64_t name = hash_text(renames_plain_name(source));
    const uint64_t without_text = hash_word(name, 1), with_any_text = hash_word(name, 2);
    if (!source->text)
        return (struct merge_candidate){ .exact = without_text, .sought = { with_any_text } };
    const char *slash = strrchr(source->file, '/');
    const uint64_t text = hash_bytes(0, source->text, source->length);
    const uint64_t in_any_folder =
        hash_word(hash_word(text, 3), hash_text(slash ? slash + 1 : source->file));
    return (struct merge_candidate){ .exact = hash_word(hash_word(text, 4), name),
                                     .sought = { in_any_folder, without_text },
                                     .known_by = { in_any_folder, with_any_text } };
}

static bool add_source(struct merge_functions *merge, const char *file)
{
    const size_t size = strlen(file) + 1;
    if (!array_reserve(merge->sources, merge->source_capacity, merge->source_count + 1))
        return false;
    struct source *source = malloc(sizeof *source + size);
    if (!source)
        return false;
    *source = (struct source){ .file = memcpy(source + 1, file, size) };
    merge->sources[merge->source_count++] = source;
    return true;
}

/* A source that had no text takes the first that comes, and from then on is known by that too. */
static bool place_source(struct merge_functions *merge, struct merge_candidate *candidate,
                         const struct source *source)
{
    struct merge_index *index = &merge->source_index;
    if (!candidate->entry)
        candidate->entry = map_get(&index->by_key, candidate->exact);
    if (!candidate->entry && !add_source(merge, source->file))
        return false;
    const size_t entry = candidate->entry ? candidate->entry : merge->source_count;
    struct source *own = merge->sources[entry - 1];
    if (candidate->entry && (own->text || !source->text))
        return true;
    own->text = source->text ? array_copy(source->text, source->length, 1) : NULL;
    own->length = source->length;
    return (own->text || !source->text) && add_entry(index, merge->profile_count, candidate, entry);
}

/* Replaces each function's number from snapshot_number_sources by the index of its source here. */
static bool place_sources(struct merge_functions *merge, const struct snapshot *profile,
                          uint32_t *numbers, struct merge_candidate *candidates)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->function_count; i++)
        if (numbers[i] == count)
            candidates[count++] = describe_source(profile->functions[i].source);
    bool placed = find_known(&merge->source_index, merge->profile_count, candidates, count);
    for (size_t i = 0; placed && i < profile->function_count; i++) {
        placed = place_source(merge, &candidates[numbers[i]], profile->functions[i].source);
        numbers[i] = candidates[numbers[i]].entry - 1;
    }
    return placed;
}

/* `repeats` counts the functions of this profile that have had each identity. */
static bool describe_function(struct merge_candidate *candidate, const struct function *function,
                              uint32_t source, struct map *repeats)
{
    const uint64_t extent = hash_word(hash_word(0, (uint64_t)source << 32 | function->kind),
                                      (uint64_t)function->line << 32 | function->last_line);
    const uint64_t identity = hash_word(extent, hash_text(function->name));
    const uint32_t before = map_get(repeats, identity);
    const uint64_t by_any_name = function->last_line > function->line ? extent : 0;
    *candidate = (struct merge_candidate){ .exact = hash_word(identity, before),
                                           .sought = { by_any_name },
                                           .known_by = { by_any_name } };
    return map_put(repeats, identity, before + 1);
}

static bool add_function(struct merge_functions *merge, struct snapshot *sum,
                         const struct function *function, uint32_t source)
{
    if (!array_reserve(merge->names, merge->name_capacity, merge->name_count + 1) ||
        !array_reserve(sum->functions, merge->function_capacity, sum->function_count + 1))
        return false;
    char *name = merge->names[merge->name_count++] = strdup(function->name);
    sum->functions[sum->function_count++] = (struct function){
        .name = name,
        .source = merge->sources[source],
        .line = function->line,
        .last_line = function->last_line,
        .kind = function->kind,
    };
    return name != NULL;
}

/* Replaces the index of each function's source by the function's own. */
static bool place_functions(struct merge_functions *merge, struct snapshot *sum,
                            const struct snapshot *profile, uint32_t *places,
                            struct merge_candidate *candidates)
{
    struct merge_index *index = &merge->function_index;
    const size_t count = profile->function_count;
    struct map repeats;
    bool placed = map_init(&repeats);
    for (size_t i = 0; i < FUNCTION_FIRST_REAL; i++)
        candidates[i] = (struct merge_candidate){ .exact = i + 1 };
    for (size_t i = FUNCTION_FIRST_REAL; placed && i < count; i++)
        placed = describe_function(&candidates[i], &profile->functions[i], places[i], &repeats);
    map_free(&repeats);
    placed = placed && find_known(index, merge->profile_count, candidates, count);
    for (size_t i = 0; placed && i < count; i++) {
        placed = candidates[i].entry ||
                 (add_function(merge, sum, &profile->functions[i], places[i]) &&
                  add_entry(index, merge->profile_count, &candidates[i], sum->function_count));
        places[i] = candidates[i].entry - 1;
    }
    return placed;
}

uint32_t *merge_functions_add(struct merge_functions *merge, struct snapshot *sum,
                              const struct snapshot *profile)
{
    merge->profile_count++;
    uint32_t *places = snapshot_number_sources(profile);
    struct merge_candidate *candidates = calloc(profile->function_count, sizeof *candidates);
    const bool placed = places && candidates && place_sources(merge, profile, places, candidates) &&
                        place_functions(merge, sum, profile, places, candidates);
    free(candidates);
    if (placed)
        return places;
    free(places);
    return NULL;
}

static void free_index(struct merge_index *index)
{
    map_free(&index->by_key);
    free(index->last_profiles);
}

void merge_functions_free(struct merge_functions *merge)
{
    for (size_t i = 0; i < merge->source_count; i++) {
        free((char *)merge->sources[i]->text);
        free(merge->sources[i]);
    }
    for (size_t i = 0; i < merge->name_count; i++)
        free(merge->names[i]);
    free(merge->sources);
    free(merge->names);
    free_index(&merge->source_index);
    free_index(&merge->function_index);
}
