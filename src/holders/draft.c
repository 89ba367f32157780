#include "holders/draft.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/sort.h"

static const char mark[] = HOLDERS_SHARED_MARK;

static size_t unmarked_length(const char *label)
{
    const size_t length = strlen(label), shorter = length - strlen(mark);
    return length > strlen(mark) && strcmp(label + shorter, mark) == 0 ? shorter : length;
}

uint64_t draft_key(uint32_t parent, const char *label)
{
    return hash_bytes(hash_word(0, parent), label, unmarked_length(label));
}

static bool add_label(struct tree_draft *draft, const char *text, size_t length, const char *ending)
{
    struct holders *tree = &draft->tree;
    const size_t size = tree->labels_size + length + strlen(ending) + 1;
    if (size > UINT32_MAX || !array_reserve(tree->labels, draft->labels_capacity, size))
        return false;
    stpcpy(mempcpy(tree->labels + tree->labels_size, text, length), ending);
    tree->labels_size = size;
    return true;
}

bool draft_row(struct tree_draft *draft, uint32_t parent, const char *label, enum holder_kind kind,
               uint32_t *row)
{
    struct holders *tree = &draft->tree;
    if (!array_reserve(tree->rows, draft->row_capacity, tree->row_count + 1) ||
        !map_number(&draft->rows_by_key, draft_key(parent, label), row))
        return false;
    if (*row < tree->row_count)
        return true;
    tree->rows[tree->row_count++] =
        (struct holder){ .parent = parent, .label = (uint32_t)tree->labels_size, .kind = kind };
    return add_label(draft, label, unmarked_length(label), "");
}

bool draft_add_share(struct tree_draft *draft, struct holder_share share)
{
    struct holders *tree = &draft->tree;
    uint32_t index;
    if (!array_reserve(tree->shares, draft->share_capacity, tree->share_count + 1) ||
        !map_number(&draft->shares_by_key, hash_word(share.row * MAP_MULTIPLIER, share.origin),
                    &index))
        return false;
    if (index == tree->share_count)
        tree->shares[tree->share_count++] = share;
    else
        tree->shares[index].bytes += share.bytes;
    return true;
}

void draft_free(struct tree_draft *draft)
{
    holders_free(&draft->tree);
    map_free(&draft->rows_by_key);
    map_free(&draft->shares_by_key);
}

/* Hashes each path byte by byte, so that it does not matter where its labels divide it. */
static uint64_t hash_path(uint64_t parent_hash, bool is_first, const char *label)
{
    char text[1 + HOLDERS_LABEL_SIZE + 1] = "x";
    const char *end = holders_append_step(text + is_first, text + 1, label);
    for (const char *byte = text + 1; byte < end; byte++)
        parent_hash = hash_word(parent_hash, (unsigned char)*byte);
    return parent_hash ? parent_hash : 1;
}

/* Of two rows with one path, the one with the longer label begins nearer to the root. */
static bool mark_shared_rows(struct tree_draft *draft)
{
    struct holders *tree = &draft->tree;
    uint64_t *hashes = calloc(tree->row_count, sizeof *hashes);
    bool *is_shared = calloc(tree->row_count, sizeof *is_shared);
    struct map rows_by_path = { 0 };
    bool is_done = hashes && is_shared && map_init(&rows_by_path);
    for (uint32_t row = 1; is_done && row < tree->row_count; row++) {
        const uint32_t parent = tree->rows[row].parent;
        hashes[row] = hash_path(hashes[parent], parent == 0, holders_label(tree, row));
        const uint32_t other = map_get(&rows_by_path, hashes[row]);
        const size_t length = strlen(holders_label(tree, row)),
                     other_length = strlen(holders_label(tree, other));
        if (other && length != other_length)
            is_shared[length > other_length ? row : other] = true;
        if (!other || length < other_length)
            is_done = map_put(&rows_by_path, hashes[row], row);
    }
    for (uint32_t row = 1; is_done && row < tree->row_count; row++) {
        char label[HOLDERS_LABEL_SIZE];
        const size_t length = (size_t)(stpcpy(label, holders_label(tree, row)) - label);
        if (is_shared[row] && length + sizeof mark <= sizeof label) {
            tree->rows[row].label = (uint32_t)tree->labels_size;
            is_done = add_label(draft, label, length, mark);
        }
    }
    map_free(&rows_by_path);
    free(hashes);
    free(is_shared);
    return is_done;
}

/*
 * Copies the largest rows, and gives for each row the one that it counts in. A parent is no smaller
 * than its child and comes before it, so it does in the sorted order too.
 */
static bool copy_largest_rows(struct tree_draft *kept, const struct holders *tree,
                              uint32_t *new_rows)
{
    struct keyed *order = sort_allocate(tree->row_count);
    if (!order)
        return false;
    for (uint32_t row = 0; row < tree->row_count; row++)
        order[row] = (struct keyed){ ~tree->rows[row].bytes, row };
    sort_keyed(order, tree->row_count, order + tree->row_count);
    bool is_done = true;
    for (size_t i = 0; is_done && i < tree->row_count; i++) {
        const uint32_t row = order[i].index;
        const struct holder *old = &tree->rows[row];
        new_rows[row] = new_rows[old->parent];
        if (i >= HOLDERS_MOST_ROWS)
            continue;
        is_done =
            draft_row(kept, new_rows[row], holders_label(tree, row), old->kind, &new_rows[row]);
        if (is_done) {
            kept->tree.rows[new_rows[row]].bytes = old->bytes;
            kept->tree.rows[new_rows[row]].objects = old->objects;
        }
    }
    free(order);
    return is_done;
}

static int compare_shares(const void *a, const void *b)
{
    const struct holder_share *first = a, *second = b;
    return sort_compare(second->bytes, first->bytes);
}

static bool copy_largest_shares(struct tree_draft *kept, const struct holders *tree,
                                const uint32_t *new_rows)
{
    for (size_t i = 0; i < tree->share_count; i++) {
        struct holder_share share = tree->shares[i];
        share.row = new_rows[share.row];
        if (share.bytes > 0 && !draft_add_share(kept, share))
            return false;
    }
    if (kept->tree.share_count > HOLDERS_MOST_SHARES) {
        qsort(kept->tree.shares, kept->tree.share_count, sizeof *tree->shares, compare_shares);
        kept->tree.share_count = HOLDERS_MOST_SHARES;
    }
    return true;
}

bool draft_finish(struct tree_draft *draft, struct holders *holders)
{
    const struct holders *tree = &draft->tree;
    for (size_t row = tree->row_count - 1; row > 0; row--) {
        tree->rows[tree->rows[row].parent].bytes += tree->rows[row].bytes;
        tree->rows[tree->rows[row].parent].objects += tree->rows[row].objects;
    }
    struct tree_draft kept = { 0 };
    uint32_t *new_rows = calloc(tree->row_count, sizeof *new_rows);
    *holders = (struct holders){ 0 };
    const bool is_done = new_rows && copy_largest_rows(&kept, tree, new_rows) &&
                         copy_largest_shares(&kept, tree, new_rows) && mark_shared_rows(&kept) &&
                         holders_copy(holders, &kept.tree);
    free(new_rows);
    draft_free(&kept);
    return is_done;
}
