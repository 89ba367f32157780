#include "profile/match.h"

#include <stdlib.h>
#include <string.h>

#include "profile/sort.h"
#include "util/array.h"
#include "util/map.h"

/* What may tell namesakes apart, the most telling first. */
enum clue {
    CLUE_TEXT,
    CLUE_FIRST_LINE,
    CLUE_NONE, /* leaves only their order */
    CLUE_LINE_NUMBER,
    CLUE_COUNT,
};

struct candidate {
    const struct function *function;
    bool in_base;
    uint64_t clues[CLUE_COUNT];
};

/* sums[n] is the sum of the hashes of the first n lines, so any range costs one subtraction. */
struct line_hashes {
    uint64_t *sums;
    size_t lines, capacity;
};

/* Blanks count for nothing, so indentation, empty lines and CRLF do not break a match. */
static bool hash_lines(struct line_hashes *hashes, const struct source *source)
{
    size_t offset = 0, length;
    hashes->lines = 0;
    for (const char *line; (line = source_next_line(source, &offset, &length)); hashes->lines++) {
        if (!array_reserve(hashes->sums, hashes->capacity, hashes->lines + 2))
            return false;
        uint64_t hash = 0;
        for (size_t i = 0; i < length; i++)
            if ((unsigned char)line[i] > ' ')
                hash = hash_word(hash, (unsigned char)line[i]);
        hashes->sums[0] = 0;
        hashes->sums[hashes->lines + 1] = hashes->sums[hashes->lines] + hash;
    }
    return true;
}

static uint64_t hash_range(const struct line_hashes *hashes, uint32_t first, uint32_t last)
{
    const bool known = first >= 1 && first <= last && last <= hashes->lines;
    return known ? hashes->sums[last] - hashes->sums[first - 1] : 0;
}

static int compare_sources(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return sort_compare((uintptr_t)a->function->source, (uintptr_t)b->function->source);
}

static bool gather_clues(struct candidate *candidates, size_t count)
{
    qsort(candidates, count, sizeof *candidates, compare_sources);
    struct line_hashes hashes = { 0 };
    size_t i = 0;
    for (const struct source *hashed = NULL; i < count; i++) {
        const struct function *function = candidates[i].function;
        if ((i == 0 || function->source != hashed) && !hash_lines(&hashes, function->source))
            break;
        hashed = function->source;
        candidates[i].clues[CLUE_TEXT] = hash_range(&hashes, function->line, function->last_line);
        candidates[i].clues[CLUE_FIRST_LINE] = hash_range(&hashes, function->line, function->line);
        candidates[i].clues[CLUE_LINE_NUMBER] = function->line;
    }
    free(hashes.sums);
    return i == count;
}

/* `luatop ./main.lua` and `luatop main.lua` run the same file. */
static const char *file_of(const struct function *function)
{
    const char *file = function->source->file;
    return strncmp(file, "./", 2) == 0 ? file + 2 : file;
}

static int compare_groups(const struct candidate *a, const struct candidate *b, enum clue clue)
{
    int result = sort_compare(a->clues[clue], b->clues[clue]);
    if (!result)
        result = strcmp(a->function->name, b->function->name);
    if (!result && a->function->source != b->function->source)
        result = strcmp(file_of(a->function), file_of(b->function));
    return result;
}

/* Within a group: the base's functions, then the others, each in the order of their lines. */
static int compare_candidates(const void *left, const void *right, void *clue)
{
    const struct candidate *a = left, *b = right;
    int result = compare_groups(a, b, *(enum clue *)clue);
    if (!result)
        result = b->in_base - a->in_base;
    if (!result)
        result = sort_compare(a->function->line, b->function->line);
    return result ? result : (a->function > b->function) - (a->function < b->function);
}

/* Pairs off each group that has as many on one side as on the other; returns how many are left. */
static size_t pair_off(struct candidate *candidates, size_t count, enum clue clue,
                       struct change **next)
{
    qsort_r(candidates, count, sizeof *candidates, compare_candidates, &clue);
    size_t left = 0;
    for (size_t start = 0, size; start < count; start += size) {
        const struct candidate *group = &candidates[start];
        size_t in_base = group->in_base;
        for (size = 1; start + size < count && !compare_groups(group, group + size, clue); size++)
            in_base += group[size].in_base;
        if (in_base * 2 == size) {
            for (size_t i = 0; i < in_base; i++)
                *(*next)++ = (struct change){ group[i].function, group[in_base + i].function };
        } else {
            memmove(&candidates[left], group, size * sizeof *group);
            left += size;
        }
    }
    return left;
}

static size_t list_rows(struct candidate *out, const struct snapshot *snapshot, bool in_base)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        if (function_has_row(&snapshot->functions[i]))
            out[count++] = (struct candidate){ &snapshot->functions[i], in_base, { 0 } };
    return count;
}

struct change *match_functions(const struct snapshot *base, const struct snapshot *now,
                               size_t *count)
{
    const size_t most = base->function_count + now->function_count;
    struct candidate *candidates = calloc(most, sizeof *candidates);
    if (!candidates)
        return NULL;
    size_t left = list_rows(candidates, base, true);
    left += list_rows(candidates + left, now, false);

    struct change *changes = gather_clues(candidates, left) ? calloc(most, sizeof *changes) : NULL;
    if (changes) {
        struct change *next = changes;
        for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
            left = pair_off(candidates, left, clue, &next);
        for (size_t i = 0; i < left; i++)
            *next++ = candidates[i].in_base ? (struct change){ .base = candidates[i].function }
                                            : (struct change){ .now = candidates[i].function };
        *count = (size_t)(next - changes);
    }
    free(candidates);
    return changes;
}
