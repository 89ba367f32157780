/* frames.h - the accumulator's data, which accumulator.h and charges.h both work on. */
#ifndef LUATOP_PROFILE_FRAMES_H
#define LUATOP_PROFILE_FRAMES_H

#include <string.h>

#include "profile/call_sites.h"
#include "profile/call_times_state.h"
#include "profile/paths.h"
#include "profile/timeline.h"
#include "profile/track_figures.h"

struct longest_call {
    uint64_t ns, cpu_ns; /* these may be of two calls */
};

struct function_totals {
    uint64_t samples;
    uint64_t overflow_calls; /* those in (other paths) nodes; its own nodes have the rest */
    struct duration excl;
    struct longest_call max, lap_max; /* ever, and since the lap began */
    struct longest_call track_max;    /* of the current track, while that is noted as a change */
    uint64_t measured_calls;          /* those whose whole length is known */
    struct duration overflow;         /* inclusive time that was charged to (other paths) nodes */
    uint64_t last_visit;              /* see charge_overflow */
    bool has_uncounted_call;          /* one that began before a reset, or unseen */
    bool is_uncounted;                /* as in struct function */
    bool is_c;
    struct function_times times;
};

/* The two clocks of charges.h. */
struct clocks {
    struct duration charged, measured;
};

static inline struct clocks clocks_sum(struct clocks left, struct clocks right)
{
    return (struct clocks){ duration_sum(left.charged, right.charged),
                            duration_sum(left.measured, right.measured) };
}

static inline struct clocks clocks_difference(struct clocks left, struct clocks right)
{
    return (struct clocks){ duration_difference(left.charged, right.charged),
                            duration_difference(left.measured, right.measured) };
}

/* If a frame has one of the first three, so have all frames beneath it. */
enum frame_flag {
    FRAME_IS_CHARGED = 1 << 0,  /* `began.charged` and `row` are set */
    FRAME_IS_MEASURED = 1 << 1, /* `began.measured` is set */
    FRAME_IS_TIMED = 1 << 2,    /* `start` is set */
    FRAME_OPENS_LINE = 1 << 3,  /* it is the outermost call from its line, which gets its time */
};

/*
 * Frame 0 of a thread stands for its resumer's top frame, and has that frame's function and node. A
 * chain is a called frame and the tail calls and zones above it, which all end with one return.
 */
struct frame {
    uint32_t function, node;
    uint32_t step;        /* the row of the line or opcode that it is at, or 0 */
    uint32_t site;        /* where in its caller it was called; see call_sites.h */
    uint32_t chain_index; /* 0 for the called frame */
    uint16_t flags;       /* enum frame_flag */
    bool is_zone;
    bool is_partial; /* its start or its end was not seen, so it has no elapsed time */

    /* These are 0 until they are first needed. */
    uint32_t last_distinct; /* the highest frame up to here whose function is in no lower frame */
    uint32_t row;           /* of the line that called it */
    uint64_t hash;          /* of the thread's functions up to here */

    struct clocks began; /* on the thread's clocks; undefined without the flags */
    struct call_start start;
};

static inline void frame_begin(struct frame *frame, uint32_t function, uint32_t node, uint32_t site)
{
    memset(frame, 0, offsetof(struct frame, began));
    frame->function = function;
    frame->node = node;
    frame->site = site;
}

struct accumulator_thread {
    struct frame *frames;
    size_t capacity;
    size_t top;             /* out of date for the innermost running thread; see track.top */
    size_t placed;          /* frames beneath this one may have the nodes of an earlier resumer */
    struct clocks clock;    /* its time so far; while it runs, that time minus track.now */
    uint32_t serial;        /* tells it from the threads of other tracks too; never 0 */
    uint32_t resumer;       /* while it runs */
    uint16_t resumer_flags; /* those that all frames of its resumers are known to have */
    bool running;
    bool has_run; /* since its open calls were last measured */
    struct thread_times times;
};

/* The thread that stands for the host program. It lies beneath all others, and has no frames. */
enum {
    ACCUMULATOR_HOST = 0
};

/* The stacks and the clock of one Lua state. */
struct track_stacks {
    /* Of the innermost running thread. `last` is the last frame that there is room for. */
    struct frame *top, *frames, *placed, *last;
    uint32_t thread;
    enum vm_version version; /* of a traced state's Lua */

    struct clocks now;
    struct duration total; /* all that it has been charged */
    struct accumulator_thread *threads;
    size_t thread_count, thread_capacity;
    struct map long_chains; /* from a chain and a function to the function's index in it */
    struct track_times times;
};

static inline struct clocks track_thread_clocks(const struct track_stacks *track, uint32_t id)
{
    const struct accumulator_thread *thread = &track->threads[id];
    return thread->running ? clocks_sum(thread->clock, track->now) : thread->clock;
}

struct accumulator {
    struct track_stacks track; /* of the current track */

    struct function_totals *functions;
    size_t function_count, function_capacity;
    struct paths paths;
    struct map placements; /* from a resumer's node and a frame's hash to the frame's node */
    struct steps steps;
    struct call_sites call_sites;
    uint64_t visits;
    uint64_t max_bound_ns; /* METRIC_MAX_BOUND of a function with calls that were not measured */
    uint32_t last_serial;
    struct changes changes;
    uint64_t total_ns;
    struct timeline timeline;
    struct code_times code_times; /* by function */
    struct call_times times;
};

/* These three give an item whose figures are about to change. */

static inline struct path *accumulator_path(struct accumulator *accumulator, uint32_t node)
{
    struct path *path = &accumulator->paths.nodes[node];
    changes_note(&accumulator->changes, ITEM_PATH, node, &path->calls);
    return path;
}

static inline struct step_row *accumulator_row(struct accumulator *accumulator, uint32_t index)
{
    struct step_row *row = &accumulator->steps.rows[index];
    changes_note(&accumulator->changes, ITEM_ROW, index, &row->count);
    return row;
}

static inline struct opcode_pair *accumulator_pair(struct accumulator *accumulator, uint32_t index)
{
    struct opcode_pair *pair = &accumulator->steps.pairs[index];
    changes_note(&accumulator->changes, ITEM_PAIR, index, &pair->count);
    return pair;
}

#endif
