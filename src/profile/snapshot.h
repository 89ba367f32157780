/*
 * snapshot.h - the profile at one moment, as plain data.
 *
 * Every view and format reads a snapshot and nothing else. Costs are nanoseconds, with the hook's
 * own cost already subtracted. These hold in every snapshot:
 *
 *   - the exclusive costs of the functions add up to total_ns, and so do those of the nodes;
 *   - excl_ns <= incl_ns <= total_ns for every function;
 *   - unless NOTICE_TREE_FULL is set, the nodes of a function add up to its calls and costs;
 *   - on the wall clock each wait is at most the time that it is a part of;
 *   - compiled, interpreted and waiting time do not overlap;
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
#include <string.h>

#include "profile/metrics.h"
#include "profile/single_calls.h"
#include "profile/track_summary.h"
#include "profile/walk_tree.h"
#include "vm/instruction.h"

enum {
    SNAPSHOT_NAME_SIZE = 256,  /* bytes in a function's name, with the terminator */
    SNAPSHOT_FILE_SIZE = 4096, /* likewise in a file's name or the command */
    SNAPSHOT_NOTICE_SIZE = 2 * SNAPSHOT_NAME_SIZE,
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

struct function {
    const char *name; /* not unique, not even together with the position */
    const struct source *source;
    uint32_t line, last_line;
    enum function_kind kind;
    bool on_stack;
    bool is_uncounted; /* it is the gc, or has run in a finalizer, where no call can be counted */
    bool is_sampled;   /* only with CONTENT_MIXED: samples gave it some of its inclusive time */
    uint64_t metrics[METRIC_COUNT];
};

/* The root is nobody's child or sibling, so its index also means "none". */
enum {
    TREE_ROOT = 0,
    TREE_NONE = 0
};

/* One call path. Node 0 is the root, and every other node comes after its parent. */
struct node {
    uint32_t parent;
    uint32_t function;
};

/* `node` ran from the end of the previous span, or from 0, on the clock that total_ns reads. */
struct span {
    uint64_t end_ns;
    uint32_t node;
};

/* A line's time, split by call path. A node's lines add up to at most its exclusive cost. */
struct path_line {
    uint32_t node, line;
    uint64_t excl_ns;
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

/*
 * How often LuaJIT gave up compiling a trace at one line for one reason. It names its file as a
 * source does, since neither the function nor the source need be in the profile.
 */
struct trace_abort {
    const char *file;
    const char *reason; /* clean and never empty, like a name */
    uint32_t function_line, line;
    uint64_t count; /* never 0 in a snapshot */
};

/* The holders of one track. Shares have origins as origin_pack gives them. */
struct track_walk {
    uint32_t track;
    uint64_t age_ns;      /* of the latest walk */
    uint64_t interval_ns; /* from the walk before to that one */
    struct walk_tree *latest;
    struct walk_tree *earlier; /* NULL if there has been only one walk */
};

/* Warnings that go with the figures, wherever those are shown. */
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
    NOTICE_TRACKS_FULL = 1 << 11,
    NOTICE_CONTENTS_DIFFER = 1 << 12,
    NOTICE_SAMPLED = 1 << 13, /* for want of the collector, and not because the user asked */
    NOTICE_JIT_OFF = 1 << 14, /* LuaJIT's calls were traced, which its compiled code would evade */
    NOTICE_ABORTS_FULL = 1 << 15,
    NOTICE_END = 1 << 16,
};

/* Processes and states that ran Lua, or may have, and that the profile leaves out. */
struct missed {
    uint64_t count;
    char names[SNAPSHOT_NAME_SIZE]; /* the first few, with commas between; clean or empty */
};

/* Lists a clean name, unless it is there already or has no room. */
void missed_add_name(struct missed *missed, const char *name);

enum profile_clock {
    PROFILE_CLOCK_WALL, /* running and blocked time */
    PROFILE_CLOCK_CPU,  /* running time alone; see cpu_clock.h */
    PROFILE_CLOCK_COUNT,
};

struct snapshot {
    const char *command;
    int64_t started_at;   /* seconds since the epoch */
    uint64_t elapsed_ns;  /* wall time since the start or the last reset */
    uint64_t total_ns;    /* the part of it charged to functions */
    uint64_t overhead_ns; /* the part that luatop caused and subtracted */
    /* These two are 0 without CONTENT_WAITING. */
    uint64_t preempted_ns; /* the part in which the script was ready, but something else ran */
    uint64_t cpu_ns;       /* processor time that the profiled threads used, overhead included */
    uint64_t calls;
    uint64_t heap_bytes;
    uint32_t resets;
    unsigned notices;
    enum profile_clock clock; /* of total_ns, gc_ns and the times in all lists */
    bool is_difference; /* something was subtracted, so a call can outlast its function's time */

    struct function *functions;
    size_t function_count;
    struct node *nodes;
    size_t node_count;
    uint64_t *node_metrics[METRIC_COUNT]; /* by node; NULL unless collected and kept by path */
    uint32_t *stack; /* the functions that the busiest track is running, outermost first */
    size_t stack_depth;
    struct span *timeline; /* exact for a short run, thinned evenly for a long one */
    size_t span_count;

    /* What follows is empty without its bit in `contents`. Lists have no repeats and no order. */
    unsigned contents;
    struct line *lines;
    size_t line_count;
    struct path_line *path_lines;
    size_t path_line_count;
    struct opcode_set opcode_set; /* what the numbers in the next two lists mean */
    struct opcode *opcodes;
    size_t opcode_count;
    struct opcode_pair *pairs;
    size_t pair_count;
    uint64_t samples, samples_discarded;
    uint64_t gc_ns;        /* the part of total_ns spent in the gc and in finalizers */
    uint64_t gc_cycles;    /* finished collections, minor ones included */
    uint32_t gc_function;  /* the gc's row, whose longest call is its longest pause; 0 for none */
    uint32_t jit_function; /* the row of LuaJIT's compiler; 0 for none */

    /*
     * All figures above are sums over these tracks. A profile that was saved without them has none,
     * and one with a single track need not list its figures, which are all there are.
     */
    struct track_summary *tracks;
    size_t track_count;
    uint32_t *track_stacks;
    size_t track_stack_count;
    struct track_figure *track_figures; /* always on the wall clock */
    size_t track_figure_count;
    struct missed missed;

    /*
     * These need no bit in `contents`. They are those of the whole run and of all tracks, also
     * after a reset: LuaJIT soon stops trying, and they say why the code is interpreted from then
     * on.
     */
    struct trace_abort *aborts;
    size_t abort_count;

    /* With CONTENT_ELAPSED. single_calls.h says what holds in these. */
    uint64_t window_start_ns; /* the moment at which a recent window begins; otherwise 0 */
    struct bucket *buckets;
    size_t bucket_count;
    struct strip_point *strip_points;
    size_t strip_point_count;
    struct slow_call *slow_calls;
    size_t slow_call_count;
    struct slow_node *slow_nodes;
    size_t slow_node_count;
    struct suspension *suspensions;
    size_t suspension_count;
    struct suspended_frame *suspended_frames;
    size_t suspended_frame_count;
    struct slice *slices;
    size_t slice_count;
    struct heap_point *heap_points;
    size_t heap_point_count;

    /*
     * With CONTENT_MEMORY, for the tracks whose heaps were walked. They describe the moments of
     * those walks, also in a difference. A track that others were folded into may have several.
     */
    struct track_walk *walks;
    size_t walk_count;

    /*
     * The arrays belong to the snapshot. Strings and sources belong to the profile that it
     * was taken from, or else live in this one block, which is freed with it.
     */
    void *storage;
};

/* Whether it has waits, and they are parts of its times rather than left out of them. */
static inline bool snapshot_includes_waits(const struct snapshot *snapshot)
{
    return (snapshot->contents & CONTENT_WAITING) && snapshot->clock == PROFILE_CLOCK_WALL;
}

/* One figure of one call path. The snapshot must hold that metric for its paths. */
static inline uint64_t snapshot_node_metric(const struct snapshot *snapshot, size_t node,
                                            enum metric metric)
{
    return snapshot->node_metrics[metric][node];
}

/* The same, added up over all paths. */
uint64_t snapshot_node_total(const struct snapshot *snapshot, enum metric metric);

/* Adds to a metric of a function and of the call path that it ran on. */
static inline void snapshot_add(struct snapshot *snapshot, uint32_t function, size_t node,
                                enum metric metric, uint64_t amount)
{
    snapshot->functions[function].metrics[metric] += amount;
    snapshot->node_metrics[metric][node] += amount;
}

/* Adds the zeroed arrays that `contents` and `node_count` ask for. False when memory runs out. */
bool snapshot_allocate_node_metrics(struct snapshot *snapshot);

/* The arrays of a snapshot, for code that treats them alike. */
enum list_id {
    LIST_FUNCTIONS,
    LIST_NODES,
    LIST_STACK,
    LIST_TIMELINE,
    LIST_TRACKS,
    LIST_TRACK_STACKS,
    LIST_TRACK_FIGURES,
    LIST_ABORTS,
    LIST_STRIP_POINTS,
    LIST_SLOW_CALLS,
    LIST_SLOW_NODES,
    LIST_SUSPENSIONS,
    LIST_SUSPENDED_FRAMES,
    LIST_SLICES,
    LIST_HEAP_POINTS,
    /* An item of these is a 64-bit key, which starts with a function or node, and counters. */
    LIST_LINES,
    LIST_PATH_LINES,
    LIST_OPCODES,
    LIST_PAIRS,
    LIST_BUCKETS,
    LIST_COUNT,
};

struct snapshot_list {
    char *items;
    size_t count, item_size;
};

struct snapshot_list snapshot_get_list(const struct snapshot *snapshot, enum list_id id);
void snapshot_set_list(struct snapshot *snapshot, enum list_id id, struct snapshot_list list);

/* The counter at a byte offset in an item. */
static inline uint64_t *list_counter(struct snapshot_list list, size_t item, size_t offset)
{
    return (uint64_t *)(list.items + item * list.item_size + offset);
}

/* The first word of an item. */
static inline uint64_t list_key(struct snapshot_list list, size_t item)
{
    uint64_t key;
    memcpy(&key, list_counter(list, item, 0), sizeof key);
    return key;
}

/* The function or node that a key starts with. */
static inline uint32_t key_owner(uint64_t key)
{
    uint32_t owner;
    memcpy(&owner, &key, sizeof owner);
    return owner;
}

/* Removes the items whose counters are all 0 from a list that has keys. */
void snapshot_drop_empty_items(struct snapshot *snapshot, enum list_id id);

/* Makes the stack that of one of its tracks, or with NULL empty. False when memory runs out. */
bool snapshot_set_stack(struct snapshot *snapshot, const struct track_summary *track);

void snapshot_drop_walks(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* One sentence for one notice. */
const char *snapshot_notice_text(enum notice notice);

/*
 * Goes through the sentences of a snapshot's notices, and then gives NULL. `*place` starts as 0.
 * What was missed is counted and named in place of NOTICE_UNCOVERED, whether or not that is set.
 * Likewise, a profile with CONTENT_MIXED says in place of NOTICE_SAMPLED that a part is sampled.
 * The last sentence, which has no bit, says if any function's time includes inlined calls.
 */
const char *snapshot_next_notice(const struct snapshot *snapshot, unsigned *place,
                                 char buffer[SNAPSHOT_NOTICE_SIZE]);

/* Whether a function has a row: it ran, or is running, since the last reset, or it holds memory. */
bool function_has_row(const struct function *function);

/* Whether some of its own time may be that of functions which LuaJIT inlined into it. */
static inline bool function_has_inlined_calls(const struct function *function)
{
    return function->metrics[METRIC_WITH_INLINED] > 0;
}

/* What follows the name of such a function wherever people read it. */
#define INLINED_MARK "*"

/* How many functions have a row. */
size_t snapshot_row_count(const struct snapshot *snapshot);

/*
 * The number of each function's source: 0, 1, 2... in the order of their first functions. The
 * caller frees the result, which is NULL when memory runs out.
 */
uint32_t *snapshot_number_sources(const struct snapshot *snapshot);

/* Writes "file:line", or the file alone where there is no line, and returns `out`. */
const char *function_position(const struct function *function, char out[SNAPSHOT_POSITION_SIZE]);

/*
 * Finds the line of a source that starts at *offset, without its ending or a byte-order mark, and
 * moves *offset to the next. Lines end as Lua's lexer ends them. NULL when no text is left.
 */
const char *source_next_line(const struct source *source, size_t *offset, size_t *length);

#endif
