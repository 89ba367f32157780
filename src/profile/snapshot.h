/*
 * snapshot.h - the profile at one moment, as plain data.
 *
 * Every view and format reads a snapshot and nothing else. Costs are nanoseconds, with the hook's
 * own cost already subtracted. These hold in every snapshot:
 *
 *   - the exclusive costs of the functions add up to total_ns, and so do those of the nodes;
 *   - excl_ns <= incl_ns <= total_ns for every function;
 *   - unless NOTICE_TREE_FULL is set, the nodes of a function add up to its calls and costs;
 *   - names, files and the command are cleaned (text_clean) and never empty.
 *
 * Between snapshots of one run, function indexes are stable. So are node indexes, for as long as
 * `resets` stays the same.
 */
#ifndef LUATOP_PROFILE_SNAPSHOT_H
#define LUATOP_PROFILE_SNAPSHOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/metrics.h"

enum {
    SNAPSHOT_NAME_SIZE = 256,  /* bytes in a function's name, with the terminator */
    SNAPSHOT_FILE_SIZE = 4096, /* likewise in a file's name or the command */
    SNAPSHOT_POSITION_SIZE = SNAPSHOT_FILE_SIZE + 16,
};

/* A chunk of Lua, or "[C]". Two sources may have one name, as when a file changed between loads. */
struct source {
    const char *file;
    const char *text; /* raw bytes, not cleaned; NULL when the text could not be had */
    size_t length;
};

enum function_kind {
    FUNCTION_LUA, /* a chunk's line is 0 */
    FUNCTION_C,
    FUNCTION_MARKER, /* no real function: it has no line, and its name is in parentheses */
};

/* The markers come first in every snapshot. They have rows only when they have costs. */
enum {
    FUNCTION_ROOT,            /* the tree's root; it has no cost of its own */
    FUNCTION_OTHER_PATHS,     /* in the tree only: what a node called once the tree was full */
    FUNCTION_OTHER_FUNCTIONS, /* all functions past the limit */
    FUNCTION_FIRST_REAL,
};

/* What a snapshot holds besides costs. */
enum content {
    CONTENT_LINES = 1 << 0,
    CONTENT_OPCODES = 1 << 1,
    CONTENT_MEMORY = 1 << 2,
    CONTENT_SAMPLES = 1 << 3, /* costs are estimates; calls and longest calls are unknown, and 0 */
};

/* What a function or a call path allocated itself, in Lua's heap. */
struct memory {
    uint64_t alloc_bytes; /* a block that grows counts by its growth */
    uint64_t allocs;
    uint64_t live_bytes; /* not yet freed */
};

static inline void memory_add(struct memory *sum, const struct memory *more)
{
    sum->alloc_bytes += more->alloc_bytes;
    sum->allocs += more->allocs;
    sum->live_bytes += more->live_bytes;
}

struct function {
    const char *name; /* not unique, not even together with the position */
    const struct source *source;
    uint32_t line, last_line;
    enum function_kind kind;
    bool on_stack;
    uint64_t metrics[METRIC_COUNT];
};

static inline void function_add_memory(struct function *function, const struct memory *more)
{
    function->metrics[METRIC_ALLOC] += more->alloc_bytes;
    function->metrics[METRIC_ALLOCS] += more->allocs;
    function->metrics[METRIC_LIVE] += more->live_bytes;
}

/* One call path. Node 0 is the root, and every other node comes after its parent. */
struct node {
    uint32_t parent;
    uint32_t function;
    uint64_t calls; /* 0 with a cost also where a coroutine was resumed beneath a new caller */
    uint64_t excl_ns;
};

/* `node` ran from the end of the previous span, or from 0, on the clock that total_ns reads. */
struct span {
    uint64_t end_ns;
    uint32_t node;
};

/* A line of one function. A function's lines add up to at most its exclusive cost. */
struct line {
    uint32_t function, line;
    uint64_t hits; /* Lua's line events */
    uint64_t excl_ns;
    uint64_t fallbacks; /* instructions that called a metamethod */
    uint64_t c_calls;
};

/* The same time, split by call path. A node's lines add up to at most its exclusive cost. */
struct path_line {
    uint32_t node, line;
    uint64_t excl_ns;
};

enum {
    SNAPSHOT_OPCODES = 83, /* numbered as in Lua 5.4 */
};

/* An opcode in one function. Its time does not include the functions that it calls. */
struct opcode {
    uint32_t function, opcode;
    uint64_t count, excl_ns;
};

/* Two opcodes that ran one after the other. Across a call or return, `function` is the second's. */
struct opcode_pair {
    uint32_t function;
    uint16_t first, second;
    uint64_t count;
};

/* What the reader of the numbers must be told. */
enum notice {
    NOTICE_FUNCTIONS_FULL = 1 << 0,
    NOTICE_TREE_FULL = 1 << 1,
    NOTICE_HOOK_LOST = 1 << 2,
    NOTICE_DAMAGED = 1 << 3,
    NOTICE_NO_MEMORY = 1 << 4,
    NOTICE_CODE_FULL = 1 << 5,
    NOTICE_UNCOVERED = 1 << 6,
    NOTICE_NO_LUA = 1 << 7,
    NOTICE_UNSUPPORTED_LUA = 1 << 8,
    NOTICE_MANY_DISCARDED = 1 << 9,
    NOTICE_THREADS_MISSED = 1 << 10,
    NOTICE_END = 1 << 11,
};

struct snapshot {
    const char *command;
    int64_t started_at;   /* seconds since the epoch */
    uint64_t elapsed_ns;  /* wall time since the start or the last reset */
    uint64_t total_ns;    /* the part of it charged to functions */
    uint64_t overhead_ns; /* the part that luatop caused and subtracted */
    uint64_t calls;
    uint64_t heap_bytes;
    uint32_t resets;
    unsigned notices;

    struct function *functions;
    size_t function_count;
    struct node *nodes;
    size_t node_count;
    uint32_t *stack; /* the functions now running, outermost first */
    size_t stack_depth;
    struct span *timeline; /* exact for a short run, thinned evenly for a long one */
    size_t span_count;

    /* What follows is empty without its bit in `contents`. Lists have no repeats and no order. */
    unsigned contents;
    struct line *lines;
    size_t line_count;
    struct path_line *path_lines;
    size_t path_line_count;
    struct opcode *opcodes;
    size_t opcode_count;
    struct opcode_pair *pairs;
    size_t pair_count;
    struct memory *node_memory; /* one per node; the root's is what no function allocated */
    uint64_t *node_samples;     /* one per node */
    uint64_t samples, samples_discarded;
    uint64_t gc_ns; /* the part of total_ns that samples found in the garbage collector */

    /*
     * The arrays belong to the snapshot. Strings and sources belong to the profile that it
     * was taken from, or else live in this one block, which is freed with it.
     */
    void *storage;
};

/* One figure of one call path. The snapshot must hold that metric for its paths. */
static inline uint64_t snapshot_node_metric(const struct snapshot *snapshot, size_t node,
                                            enum metric metric)
{
    switch (metric) {
    case METRIC_CALLS:
        return snapshot->nodes[node].calls;
    case METRIC_SAMPLES:
        return snapshot->node_samples[node];
    case METRIC_ALLOC:
        return snapshot->node_memory[node].alloc_bytes;
    case METRIC_ALLOCS:
        return snapshot->node_memory[node].allocs;
    case METRIC_LIVE:
        return snapshot->node_memory[node].live_bytes;
    default:
        return snapshot->nodes[node].excl_ns;
    }
}

void snapshot_free(struct snapshot *snapshot);

/* One sentence for one notice. */
const char *snapshot_notice_text(enum notice notice);

/* The option that collects a kind of content, such as "--memory". */
const char *snapshot_content_option(enum content content);

/* Whether a function has a row: it ran, or is running, since the last reset, or it holds memory. */
bool function_has_row(const struct function *function);

/* How many functions have a row. */
size_t snapshot_row_count(const struct snapshot *snapshot);

/* Writes "file:line", or the file alone where there is no line, and returns `out`. */
const char *function_position(const struct function *function, char out[SNAPSHOT_POSITION_SIZE]);

/*
 * Finds the line of a source that starts at *offset, without its ending or a byte-order mark, and
 * moves *offset to the next. Lines end as Lua's lexer ends them. NULL when no text is left.
 */
const char *source_next_line(const struct source *source, size_t *offset, size_t *length);

#endif
