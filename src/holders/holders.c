#include "holders/holders.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"

void holders_free(struct holders *holders)
{
    free(holders->rows);
    free(holders->shares);
    free(holders->labels);
    *holders = (struct holders){ 0 };
}

bool holders_copy(struct holders *copy, const struct holders *holders)
{
    *copy = (struct holders){ 0 };
    if (holders->row_count == 0)
        return true;
    *copy = *holders;
    copy->rows = array_copy(holders->rows, holders->row_count, sizeof *holders->rows);
    copy->shares = array_copy(holders->shares, holders->share_count, sizeof *holders->shares);
    copy->labels = array_copy(holders->labels, holders->labels_size, 1);
    if (copy->rows && copy->shares && copy->labels)
        return true;
    holders_free(copy);
    return false;
}

static bool has_valid_label(const struct holders *holders, uint32_t row)
{
    if (holders->rows[row].label >= holders->labels_size)
        return false;
    char clean[HOLDERS_LABEL_SIZE];
    const char *label = holders_label(holders, row);
    const size_t length = strnlen(label, sizeof clean);
    text_clean(clean, sizeof clean, label, length);
    return (length == 0) == (row == 0) && strcmp(clean, label) == 0;
}

/* What a row has beyond the children and the shares that have been taken from it. */
struct row_remainder {
    uint64_t bytes, objects;
    unsigned depth;
};

static bool take(uint64_t *from, uint64_t amount)
{
    return !__builtin_sub_overflow(*from, amount, from);
}

static bool adds_up(const struct holders *holders, struct row_remainder *left)
{
    for (uint32_t row = 0; row < holders->row_count; row++) {
        const struct holder *holder = &holders->rows[row];
        if (holder->parent >= MAX(row, 1) || holder->kind >= HOLDER_KIND_COUNT ||
            !has_valid_label(holders, row))
            return false;
        struct row_remainder *parent = &left[holder->parent];
        if (row > 0 &&
            (!take(&parent->bytes, holder->bytes) || !take(&parent->objects, holder->objects) ||
             parent->depth == HOLDERS_MOST_DEPTH))
            return false;
        left[row] =
            (struct row_remainder){ holder->bytes, holder->objects, parent->depth + (row > 0) };
    }
    for (size_t i = 0; i < holders->share_count; i++) {
        const struct holder_share *share = &holders->shares[i];
        if (share->row >= holders->row_count || !take(&left[share->row].bytes, share->bytes))
            return false;
    }
    return true;
}

bool holders_verify(const struct holders *holders, bool *is_valid)
{
    *is_valid = false;
    if (holders->row_count == 0 || holders->row_count > HOLDERS_MOST_ROWS ||
        holders->share_count > HOLDERS_MOST_SHARES || holders->labels_size == 0 ||
        holders->labels[holders->labels_size - 1] != '\0' || holders->rows[0].bytes > INT64_MAX ||
        holders->rows[0].objects > INT64_MAX)
        return true;
    struct row_remainder *left = calloc(holders->row_count, sizeof *left);
    if (!left)
        return false;
    *is_valid = adds_up(holders, left);
    free(left);
    return true;
}

char *holders_append_step(const char *start, char *end, const char *label)
{
    if (end > start && *label != '[')
        *end++ = '.';
    return stpcpy(end, label);
}

void holders_path(const struct holders *holders, uint32_t row, char path[HOLDERS_PATH_SIZE])
{
    uint32_t rows[HOLDERS_MOST_DEPTH];
    size_t depth = 0;
    for (; row != 0; row = holders->rows[row].parent)
        rows[depth++] = row;
    *path = '\0';
    for (char *end = path; depth > 0;)
        end = holders_append_step(path, end, holders_label(holders, rows[--depth]));
}

const char *holders_kind_name(enum holder_kind kind)
{
    static const char *const names[HOLDER_KIND_COUNT] = {
        [HOLDER_OTHER] = "",
        [HOLDER_GLOBAL] = "global",
        [HOLDER_MODULE] = "module",
        [HOLDER_LOCAL] = "local",
        [HOLDER_UPVALUE] = "upvalue",
        [HOLDER_FIELD] = "field",
        [HOLDER_ELEMENTS] = "elements",
    };
    return names[kind];
}

void holders_bytes_from(const struct holders *holders, uint64_t origin, uint64_t mask,
                        uint64_t *bytes)
{
    for (size_t row = 0; row < holders->row_count; row++)
        bytes[row] = 0;
    for (size_t i = 0; i < holders->share_count; i++)
        if (((holders->shares[i].origin ^ origin) & mask) == 0)
            bytes[holders->shares[i].row] += holders->shares[i].bytes;
    for (size_t row = holders->row_count; row-- > 1;)
        bytes[holders->rows[row].parent] += bytes[row];
}

static bool is_within(const struct holders *holders, uint32_t row, uint32_t ancestor)
{
    while (row > ancestor)
        row = holders->rows[row].parent;
    return row == ancestor;
}

static int compare_origins(const void *a, const void *b)
{
    const struct holder_share *first = a, *second = b;
    return first->bytes != second->bytes ? sort_compare(second->bytes, first->bytes)
                                         : sort_compare(first->origin, second->origin);
}

size_t holders_origins(const struct holders *holders, uint32_t row, uint64_t mask,
                       struct holder_share *origins, size_t most)
{
    struct holder_share *sums = calloc(holders->share_count + 1, sizeof *sums);
    struct map numbers = { 0 };
    bool has_memory = sums != NULL;
    for (size_t i = 0; has_memory && i < holders->share_count; i++) {
        const struct holder_share *share = &holders->shares[i];
        uint32_t number;
        if (!is_within(holders, share->row, row))
            continue;
        has_memory = map_number(&numbers, hash_word(0, share->origin & mask), &number);
        if (has_memory)
            sums[number] = (struct holder_share){ share->origin & mask,
                                                  sums[number].bytes + share->bytes, row };
    }
    const size_t count = has_memory ? MIN(most, numbers.count) : 0;
    if (count > 0) {
        qsort(sums, numbers.count, sizeof *sums, compare_origins);
        memcpy(origins, sums, count * sizeof *sums);
    }
    map_free(&numbers);
    free(sums);
    return count;
}
