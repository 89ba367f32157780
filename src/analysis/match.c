#include "analysis/match.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/renames.h"
#include "base/array.h"
#include "base/sort.h"
#include "vm/roles.h"

/* What may tell apart functions of one name in one file, the strongest first. */
enum clue {
    CLUE_TEXT,
    CLUE_FIRST_LINE,
    CLUE_NONE, /* leaves only their order */
    CLUE_LINE_NUMBER,
    CLUE_COUNT,
};

struct candidate {
    const struct function *function;
    const char *file; /* its name after any rename, so the same in both profiles */
    const char *name; /* what its partner must share; the function's own in the first round */
    bool in_base;
    uint64_t clues[CLUE_COUNT];
};

/* sums[n] is the sum of the hashes of the first n lines, so any range costs one subtraction. */
struct line_hashes {
    uint64_t *sums;
    size_t lines, capacity;
};

static bool hash_lines(struct line_hashes *hashes, const struct source *source)
{
    size_t offset = 0, length;
    hashes->lines = 0;
    for (const char *line; (line = source_next_line(source, &offset, &length)); hashes->lines++) {
        if (!array_reserve(hashes->sums, hashes->capacity, hashes->lines + 2))
            return false;
        hashes->sums[0] = 0;
        hashes->sums[hashes->lines + 1] =
            hashes->sums[hashes->lines] + renames_hash_line(line, length);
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

static int compare_groups(const struct candidate *a, const struct candidate *b, enum clue clue)
{
    int result = sort_compare(a->clues[clue], b->clues[clue]);
    if (!result)
        result = strcmp(a->name, b->name);
    if (!result && a->file != b->file)
        result = strcmp(a->file, b->file);
    return result;
}

/* C functions have no lines, so they can be matched only by their figures. */
static uint64_t weight_of(const struct function *function)
{
    return function->metrics[METRIC_CALLS] ? function->metrics[METRIC_CALLS]
                                           : function->metrics[METRIC_INCL];
}

/* Within a group: the base's functions, then the others, each by line or else by weight. */
static int compare_candidates(const void *left, const void *right, void *clue)
{
    const struct candidate *a = left, *b = right;
    int result = compare_groups(a, b, *(enum clue *)clue);
    if (!result)
        result = b->in_base - a->in_base;
    if (!result)
        result = sort_compare(a->function->line, b->function->line);
    if (!result && !a->function->line)
        result = sort_compare(weight_of(a->function), weight_of(b->function));
    return result ? result : (a->function > b->function) - (a->function < b->function);
}

static double ratio_of(const struct candidate *a, const struct candidate *b)
{
    const double ratio =
        ((double)weight_of(a->function) + 1) / ((double)weight_of(b->function) + 1);
    return MAX(ratio, 1 / ratio);
}

static struct change change_of(const struct candidate *one, const struct candidate *other)
{
    const struct function *partner = other ? other->function : NULL;
    return one->in_base ? (struct change){ one->function, partner }
                        : (struct change){ partner, one->function };
}

/* Pairs a group in order. The larger side leaves unpaired those whose weights fit worst. */
static void pair_in_order(const struct candidate *group, size_t size, size_t in_base,
                          struct change **next)
{
    const size_t pairs = MIN(in_base, size - in_base);
    const struct candidate *few = pairs == in_base ? group : group + in_base;
    const struct candidate *many = pairs == in_base ? group + in_base : group;
    size_t singles = size - 2 * pairs;
    for (const struct candidate *end = few + pairs; few < end || singles > 0; many++) {
        const bool is_single =
            singles > 0 && (few == end || ratio_of(few, many + 1) <= ratio_of(few, many));
        singles -= is_single;
        *(*next)++ = change_of(many, is_single ? NULL : few++);
    }
}

typedef bool group_test(const struct candidate *group, size_t size, size_t in_base, enum clue clue);

static bool is_balanced(const struct candidate *group, size_t size, size_t in_base, enum clue clue)
{
    (void)clue;
    return group->function->kind == FUNCTION_C ? in_base > 0 && in_base < size
                                               : in_base * 2 == size;
}

/* What a call site says of a C function: `write` for file:write, `add` for lpeg-pattern.__add. */
static const char *call_site_name(const char *name)
{
    const char *colon = strrchr(name, ':'), *metamethod = strstr(name, ".__");
    if (vm_is_iterator(name))
        return VM_LOOP_ITERATOR;
    return colon ? colon + 1 : metamethod ? metamethod + strlen(".__") : name;
}

static bool has_no_own_name(const struct function *function)
{
    return vm_is_role(function->name) || strcmp(function->name, "<anonymous>") == 0;
}

/* Whether the two sides of a group are the same functions, although their names differ. */
static bool is_renamed(const struct candidate *group, size_t size, size_t in_base, enum clue clue)
{
    if (!is_balanced(group, size, in_base, clue))
        return false;
    if (group->function->kind == FUNCTION_C) {
        /* One side must have only the plain name, or tcp:close would match file:close. */
        size_t plain[2] = { 0 };
        for (size_t i = 0; i < size; i++)
            plain[i >= in_base] += strcmp(group[i].name, group[i].function->name) == 0;
        return plain[0] == in_base || plain[1] == size - in_base;
    }
    for (size_t i = 0; i < in_base; i++) {
        const struct candidate *old = &group[i], *new = &group[in_base + i];
        const bool has_text = old->clues[CLUE_TEXT] && new->clues[CLUE_TEXT];
        const bool is_in_place = !has_text && old->function->last_line == new->function->last_line;
        if (!(has_no_own_name(old->function) || has_no_own_name(new->function)) ||
            !(clue == CLUE_LINE_NUMBER ? is_in_place : has_text && clue != CLUE_NONE))
            return false;
    }
    return true;
}

static const char *field_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot : name;
}

/* A library may offer one C function in two modules: mime.b64 is mime.core.b64, and uv.run _uv.run.
 */
static bool is_in_one_library(const struct candidate *group, size_t size, size_t in_base,
                              enum clue clue)
{
    if (size != 2 || group->function->kind != FUNCTION_C ||
        !is_balanced(group, size, in_base, clue))
        return false;
    const char *one = group[0].function->name, *other = group[1].function->name;
    one += strspn(one, "_");
    other += strspn(other, "_");
    return strncmp(one, other, strcspn(one, ".") + 1) == 0;
}

/* Pairs off each group that passes the test; returns how many are left. */
static size_t pair_off(struct candidate *candidates, size_t count, enum clue clue,
                       group_test *can_pair, struct change **next)
{
    qsort_r(candidates, count, sizeof *candidates, compare_candidates, &clue);
    size_t left = 0;
    for (size_t start = 0, size; start < count; start += size) {
        const struct candidate *group = &candidates[start];
        size_t in_base = group->in_base;
        for (size = 1; start + size < count && !compare_groups(group, group + size, clue); size++)
            in_base += group[size].in_base;
        if (can_pair(group, size, in_base, clue)) {
            pair_in_order(group, size, in_base, next);
        } else {
            memmove(&candidates[left], group, size * sizeof *group);
            left += size;
        }
    }
    return left;
}

static bool has_maker_of(const struct snapshot *snapshot, const struct function *closure)
{
    for (size_t i = 0; i < snapshot->function_count; i++)
        if (snapshot->functions[i].kind == FUNCTION_C &&
            function_has_row(&snapshot->functions[i]) &&
            vm_is_closure_of(closure->name, snapshot->functions[i].name))
            return true;
    return false;
}

/*
 * A base may have a C function under no name at all, or have `coroutine.wrap closure` under that of
 * any variable. The one such row with as many calls is taken for it. Returns how many are left.
 */
static size_t pair_by_calls(struct candidate *candidates, size_t count, const struct snapshot *base,
                            struct change **next)
{
    for (size_t i = 0; i < count; i++) {
        const struct function *function = candidates[i].function;
        if (!function || candidates[i].in_base || function->kind != FUNCTION_C ||
            !function->metrics[METRIC_CALLS])
            continue;
        const bool takes_any_name = vm_is_role(function->name) && has_maker_of(base, function);
        size_t partner = 0, partners = 0;
        for (size_t j = 0; j < count; j++) {
            const struct function *other = candidates[j].function;
            if (other && candidates[j].in_base && other->kind == FUNCTION_C &&
                other->metrics[METRIC_CALLS] == function->metrics[METRIC_CALLS] &&
                (takes_any_name || strcmp(other->name, "<anonymous>") == 0 ||
                 strcmp(other->name, VM_LOOP_ITERATOR) == 0)) {
                partner = j;
                partners++;
            }
        }
        if (partners == 1) {
            *(*next)++ = change_of(&candidates[i], &candidates[partner]);
            candidates[i].function = candidates[partner].function = NULL;
        }
    }
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (candidates[i].function)
            candidates[left++] = candidates[i];
    return left;
}

static size_t list_rows(struct candidate *out, const struct snapshot *snapshot, bool in_base,
                        const struct renames *renames)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function_has_row(function))
            out[count++] = (struct candidate){ function,
                                               renames_common_name(renames, function->source),
                                               function->name,
                                               in_base,
                                               { 0 } };
    }
    return count;
}

static struct change *match_rows(const struct snapshot *base, const struct snapshot *now,
                                 const struct renames *renames, size_t *count)
{
    const size_t most = base->function_count + now->function_count;
    struct candidate *candidates = calloc(most, sizeof *candidates);
    if (!candidates)
        return NULL;
    size_t left = list_rows(candidates, base, true, renames);
    left += list_rows(candidates + left, now, false, renames);

    struct change *changes = gather_clues(candidates, left) ? calloc(most, sizeof *changes) : NULL;
    if (changes) {
        struct change *next = changes;
        for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
            left = pair_off(candidates, left, clue, is_balanced, &next);
        for (struct candidate *single = candidates; single < candidates + left; single++)
            single->name = single->function->kind == FUNCTION_C ? call_site_name(single->name) : "";
        for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
            left = pair_off(candidates, left, clue, is_renamed, &next);
        for (struct candidate *single = candidates; single < candidates + left; single++)
            single->name = field_name(single->function->name);
        left = pair_off(candidates, left, CLUE_NONE, is_in_one_library, &next);
        left = pair_by_calls(candidates, left, base, &next);
        for (size_t i = 0; i < left; i++)
            *next++ = change_of(&candidates[i], NULL);
        *count = (size_t)(next - changes);
    }
    free(candidates);
    return changes;
}

struct change *match_functions(const struct snapshot *base, const struct snapshot *now,
                               size_t *count)
{
    struct renames renames;
    struct change *changes =
        renames_find(&renames, base, now) ? match_rows(base, now, &renames, count) : NULL;
    renames_free(&renames);
    return changes;
}
