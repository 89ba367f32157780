/*
 * holders.h - the tree of what holds a heap's objects, as plain data.
 *
 * A row stands for the objects at one path, and counts all that would be freed without them. Row 0
 * is the whole heap, and has an empty label. Every other row comes after its parent, and has a
 * label that none of its siblings has. The children of a row add up to no more than the row.
 */
#ifndef LUATOP_HOLDERS_HOLDERS_H
#define LUATOP_HOLDERS_HOLDERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HOLDERS_MOST_ROWS = 20000,
    HOLDERS_MOST_SHARES = 100000,
    HOLDERS_MOST_DEPTH = 32,  /* of a row; the children of row 0 have 1 */
    HOLDERS_LABEL_SIZE = 256, /* with the terminator */
    HOLDERS_PATH_SIZE = HOLDERS_MOST_DEPTH * HOLDERS_LABEL_SIZE,
};

#define HOLDERS_NO_ROW UINT32_MAX

/*
 * Of the objects at one path, some may be held only that way and others in another way too. Those
 * are then in a row nearer to the root, whose label ends in this.
 */
#define HOLDERS_SHARED_MARK " (shared)"

/* What the last step of a row's path is. Saved files have these numbers. */
enum holder_kind {
    HOLDER_OTHER, /* its label says it, as in "(metatable)" */
    HOLDER_GLOBAL,
    HOLDER_MODULE,
    HOLDER_LOCAL,
    HOLDER_UPVALUE,
    HOLDER_FIELD,
    HOLDER_ELEMENTS, /* like elements of a table, or the links of a chain */
    HOLDER_KIND_COUNT,
};

struct holder {
    uint64_t bytes, objects; /* with those of its children */
    uint32_t parent;         /* row 0 has 0 */
    uint32_t label;          /* an offset in `labels` */
    uint8_t kind;            /* enum holder_kind */
};

/* The bytes from one origin that are in a row and in none of its children. */
struct holder_share {
    uint64_t origin; /* as graph_block_function gave it; a caller may renumber these */
    uint64_t bytes;
    uint32_t row;
};

/* All zeros is no tree. */
struct holders {
    struct holder *rows;
    struct holder_share *shares; /* in any order; past the limit, the smallest are left out */
    char *labels;                /* clean text (base/text.h), each with a terminator */
    size_t row_count, share_count, labels_size;
};

/* Leaves all zeros. */
void holders_free(struct holders *holders);

/* False, with `copy` empty, when memory runs out. */
bool holders_copy(struct holders *copy, const struct holders *holders);

/*
 * For a tree from a file: finds whether the functions here can use it, and its figures add up.
 * False when memory runs out.
 */
bool holders_verify(const struct holders *holders, bool *is_valid);

/* The row's part of its path, such as `listeners`, `[*]` or `["a key"]`. */
static inline const char *holders_label(const struct holders *holders, uint32_t row)
{
    return holders->labels + holders->rows[row].label;
}

/* Adds a label to the path from `start` to `end`, with any dot, and returns its terminator. */
char *holders_append_step(const char *start, char *end, const char *label);

/* Such as `Bus.listeners[*]`. */
void holders_path(const struct holders *holders, uint32_t row, char path[HOLDERS_PATH_SIZE]);

/* "global", "local" and so on; empty for HOLDER_OTHER. */
const char *holders_kind_name(enum holder_kind kind);

/*
 * Gives each row's bytes, with its children's, from the origins that equal `origin` in the bits of
 * `mask`. `bytes` has room for all rows.
 */
void holders_bytes_from(const struct holders *holders, uint64_t origin, uint64_t mask,
                        uint64_t *bytes);

/*
 * Gives the origins of a row's bytes, with its children's, the largest first, and returns how many:
 * at most `most`, and none when memory runs out. Only the bits of `mask` tell origins apart.
 */
size_t holders_origins(const struct holders *holders, uint32_t row, uint64_t mask,
                       struct holder_share *origins, size_t most);

#endif
