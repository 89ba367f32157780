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
    const struct source *source;  /* if it is one */
};

static bool prepare_map(struct map *map)
{
    return map->entries || map_init(map);
}

/* `may_share`: an exact key finds even an entry that the profile has taken. */
static bool find_known(const struct map *index, struct map *taken, bool may_share,
                       struct merge_candidate *candidates, size_t count)
{
    for (size_t round = 0; round <= MOST_KEYS; round++) {
        for (struct merge_candidate *next = candidates; next < candidates + count; next++) {
            const uint64_t key = round ? next->sought[round - 1] : next->exact;
            const uint32_t entry = key && !next->entry ? map_get(index, key) : 0;
            if (!entry || (map_get(taken, entry) && !(may_share && round == 0)))
                continue;
            next->entry = entry;
            if (!map_put(taken, entry, true))
                return false;
        }
    }
    return true;
}

/* A key stays with the first entry that had it. */
static bool add_key(struct map *index, uint64_t key, uint32_t entry)
{
    return !key || map_get(index, key) || map_put(index, key, entry);
}

static bool add_entry(struct map *index, struct map *taken, struct merge_candidate *candidate,
                      size_t entry)
{
    candidate->entry = (uint32_t)entry;
    bool added = map_put(taken, entry, true) && add_key(index, candidate->exact, candidate->entry);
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
static bool place_source(struct merge_functions *merge, struct merge_places *places,
                         struct merge_candidate *candidate)
{
    const struct source *source = candidate->source;
    if (!candidate->entry)
        candidate->entry = map_get(&merge->source_index, candidate->exact);
    if (!candidate->entry && !add_source(merge, source->file))
        return false;
    const size_t entry = candidate->entry ? candidate->entry : merge->source_count;
    struct source *own = merge->sources[entry - 1];
    if (candidate->entry && (own->text || !source->text || merge->has_shared_sources))
        return true;
    own->text = source->text ? array_copy(source->text, source->length, 1) : NULL;
    own->length = source->length;
    return (own->text || !source->text) &&
           add_entry(&merge->source_index, &places->taken_sources, candidate, entry);
}

static bool place_sources(struct merge_functions *merge, const struct snapshot *profile,
                          struct merge_places *places, struct merge_candidate *candidates)
{
    const uint32_t not_placed = UINT32_MAX;
    size_t count = 0;
    for (size_t i = places->count; i < profile->function_count; i++) {
        const struct source *source = profile->functions[i].source;
        if (map_get(&places->sources, (uintptr_t)source))
            continue;
        if (!map_put(&places->sources, (uintptr_t)source, not_placed))
            return false;
        candidates[count] = describe_source(source);
        candidates[count++].source = source;
    }
    bool placed = find_known(&merge->source_index, &places->taken_sources, true, candidates, count);
    for (struct merge_candidate *next = candidates; placed && next < candidates + count; next++)
        placed = place_source(merge, places, next) &&
                 map_put(&places->sources, (uintptr_t)next->source, next->entry);
    return placed;
}

static uint32_t source_of(const struct merge_places *places, const struct function *function)
{
    return map_get(&places->sources, (uintptr_t)function->source) - 1;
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

static bool place_functions(struct merge_functions *merge, struct snapshot *sum,
                            const struct snapshot *profile, struct merge_places *places,
                            struct merge_candidate *candidates)
{
    struct map *index = &merge->function_index, *taken = &places->taken_functions;
    const size_t first = places->count, count = profile->function_count - first;
    const struct function *functions = profile->functions + first;
    for (size_t i = 0; i < count; i++) {
        if (first + i < FUNCTION_FIRST_REAL)
            candidates[i] = (struct merge_candidate){ .exact = first + i + 1 };
        else if (!describe_function(&candidates[i], &functions[i], source_of(places, &functions[i]),
                                    &places->repeats))
            return false;
    }
    bool placed = find_known(index, taken, false, candidates, count);
    for (size_t i = 0; placed && i < count; i++) {
        placed = candidates[i].entry ||
                 (add_function(merge, sum, &functions[i], source_of(places, &functions[i])) &&
                  add_entry(index, taken, &candidates[i], sum->function_count));
        places->functions[places->count++] = candidates[i].entry - 1;
    }
    return placed;
}

bool merge_functions_add(struct merge_functions *merge, struct snapshot *sum,
                         const struct snapshot *profile, struct merge_places *places)
{
    if (profile->function_count <= places->count)
        return true;
    struct merge_candidate *candidates =
        calloc(profile->function_count - places->count, sizeof *candidates);
    const bool placed =
        candidates && prepare_map(&merge->source_index) && prepare_map(&merge->function_index) &&
        prepare_map(&places->sources) && prepare_map(&places->repeats) &&
        prepare_map(&places->taken_sources) && prepare_map(&places->taken_functions) &&
        array_reserve(places->functions, places->capacity, profile->function_count) &&
        place_sources(merge, profile, places, candidates) &&
        place_functions(merge, sum, profile, places, candidates);
    free(candidates);
    return placed;
}

void merge_places_free(struct merge_places *places)
{
    free(places->functions);
    map_free(&places->sources);
    map_free(&places->repeats);
    map_free(&places->taken_sources);
    map_free(&places->taken_functions);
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
    map_free(&merge->source_index);
    map_free(&merge->function_index);
}
