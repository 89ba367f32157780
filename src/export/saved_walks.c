#include "export/saved_walks.h"

#include <stdlib.h>

#include "base/array.h"

static size_t count_items(const struct walk_tree *tree)
{
    return tree ? tree->holders.row_count + tree->holders.share_count : 0;
}

bool saved_walks_fit(const struct snapshot *snapshot)
{
    size_t items = 0;
    for (size_t i = 0; i < snapshot->walk_count; i++)
        items += count_items(snapshot->walks[i].latest) + count_items(snapshot->walks[i].earlier);
    return snapshot->walk_count <= SAVED_MOST_TRACKS && items <= SAVED_MOST_ITEMS;
}

/* Codes a list's length. Reading also allocates it, and gives it no items after a failure. */
static void *begin_items(struct coder *coder, void *items, size_t *count, size_t size, size_t most,
                         const char *name)
{
    if (coder->out) {
        byte_buffer_add_varint(coder->out, *count);
        return items;
    }
    const size_t wanted = coder_take_count(coder, most, name);
    items = calloc(wanted + 1, size);
    *count = items ? wanted : 0;
    if (!items)
        coder_fail(coder, "out of memory");
    return items;
}

static void code_labels(struct coder *coder, struct holders *holders)
{
    const char *labels = holders->labels;
    size_t size = holders->labels_size;
    coder_string(coder, &labels, &size);
    if (coder->out)
        return;
    holders->labels = array_copy(labels, size, 1);
    holders->labels_size = holders->labels ? size : 0;
    if (!holders->labels)
        coder_fail(coder, "out of memory");
}

static void code_share(struct coder *coder, struct holder_share *share)
{
    struct block_origin origin = origin_unpack(share->origin);
    CODE(coder, share->row);
    CODE_UP_TO(coder, origin.function, ORIGIN_LARGEST_FUNCTION);
    CODE_UP_TO(coder, origin.lua_function, ORIGIN_LARGEST_FUNCTION);
    CODE_UP_TO(coder, origin.line, ORIGIN_LARGEST_LINE);
    CODE(coder, share->bytes);
    if (!coder->out)
        share->origin = origin_pack(origin);
}

static void code_holders(struct coder *coder, struct holders *holders)
{
    code_labels(coder, holders);
    holders->rows = begin_items(coder, holders->rows, &holders->row_count, sizeof *holders->rows,
                                HOLDERS_MOST_ROWS, "holders");
    for (size_t i = 0; i < holders->row_count && !coder->failed; i++) {
        struct holder *row = &holders->rows[i];
        CODE(coder, row->parent);
        CODE(coder, row->label);
        CODE_UP_TO(coder, row->kind, HOLDER_KIND_COUNT - 1);
        CODE(coder, row->objects);
        CODE(coder, row->bytes);
    }
    holders->shares =
        begin_items(coder, holders->shares, &holders->share_count, sizeof *holders->shares,
                    HOLDERS_MOST_SHARES, "origins of holders");
    for (size_t i = 0; i < holders->share_count && !coder->failed; i++)
        code_share(coder, &holders->shares[i]);
}

/* A tree that is written is shared with other threads, so only a copy of its head is used. */
static void code_tree(struct coder *coder, struct walk_tree **tree, size_t *items)
{
    const bool is_written = *tree;
    struct holders holders = is_written ? (*tree)->holders : (struct holders){ 0 };
    code_holders(coder, &holders);
    if (is_written)
        return; /* NOLINT(clang-analyzer-unix.Malloc): only reading allocates */
    *tree = walk_tree_new(&holders);
    *items += count_items(*tree);
    if (!*tree)
        coder_fail(coder, "out of memory");
    if (*items > SAVED_MOST_ITEMS)
        coder_fail(coder, "it is too large: over %d holders and their origins", SAVED_MOST_ITEMS);
}

void saved_walks_code(struct coder *coder)
{
    struct snapshot *snapshot = coder->snapshot;
    size_t items = 0;
    snapshot->walks = begin_items(coder, snapshot->walks, &snapshot->walk_count,
                                  sizeof *snapshot->walks, SAVED_MOST_TRACKS, "trees of holders");
    for (size_t i = 0; i < snapshot->walk_count && !coder->failed; i++) {
        struct track_walk *walk = &snapshot->walks[i];
        CODE(coder, walk->track);
        CODE(coder, walk->age_ns);
        code_tree(coder, &walk->latest, &items);
        if (coder_number(coder, walk->earlier != NULL, true)) {
            CODE(coder, walk->interval_ns);
            code_tree(coder, &walk->earlier, &items);
        }
    }
}
