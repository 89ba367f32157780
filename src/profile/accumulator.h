/*
 * accumulator.h - the running stack, and the figures that calls and charges add to.
 *
 * Time enters only as charges to a frame, and the accumulator's clock is their sum. Inclusive time
 * is added up from the call tree when a snapshot is taken. So the invariants of snapshot.h hold
 * exactly, at every moment, wherever the charges come from.
 *
 * A "thread" is a Lua thread: the main one or a coroutine. A running thread's frames lie beneath
 * its resumer's top frame in the call tree. No call, return or switch does work in proportion to
 * the depth of a stack, except to add new paths to the tree.
 */
#ifndef LUATOP_PROFILE_ACCUMULATOR_H
#define LUATOP_PROFILE_ACCUMULATOR_H

#include "base/unlikely.h"
#include "profile/paths.h"
#include "profile/steps.h"
#include "profile/timeline.h"

struct function_totals {
    uint64_t calls, samples, excl_ns;
    uint64_t max_ns, lap_max_ns; /* the longest call, and the longest since the lap began */
    uint64_t overflow_ns;        /* inclusive time that was charged to (other paths) nodes */
    uint64_t last_visit;         /* see charge_overflow */
    bool has_uncounted_call;     /* one that began before a reset, or unseen */
};

/*
 * Frame 0 of a thread stands for its resumer's top frame, and has that frame's function and node. A
 * chain is a called frame and the tail calls and zones above it, which all end with one return.
 */
struct frame {
    uint32_t function, node;
    uint64_t began_ns;    /* on the thread's clock */
    uint32_t step;        /* the row of the line or opcode that it is at, or 0 */
    uint32_t chain_index; /* 0 for the called frame */
    bool is_zone;
    bool ticked; /* a tick has been charged during this call */

    /* These are 0 until they are first needed. */
    uint32_t last_distinct; /* the highest frame up to here whose function is in no lower frame */
    uint64_t hash;          /* of the thread's functions up to here */
};

struct accumulator_thread {
    struct frame *frames;
    size_t capacity;
    size_t top;        /* out of date for the innermost running thread; see track.top */
    size_t placed;     /* frames beneath this one may have the nodes of an earlier resumer */
    uint64_t clock_ns; /* its time so far; while it runs, that time minus track.now_ns */
    uint32_t resumer;  /* while it runs */
    bool running;
    bool has_run; /* since its open calls were last measured */
};

/* The thread that stands for the host program. It lies beneath all others, and has no frames. */
enum {
    ACCUMULATOR_HOST = 0
};

/* The stacks and the clock of one Lua state. */
struct track {
    /* Of the innermost running thread. `last` is the last frame that there is room for. */
    struct frame *top, *frames, *placed, *last;
    uint32_t thread;
    uint64_t thread_now_ns;

    uint64_t now_ns;
    struct accumulator_thread *threads;
    size_t thread_count, thread_capacity;
    struct map long_chains; /* from a chain and a function to the function's index in it */
    struct timeline timeline;
};

struct accumulator {
    /* These do not depend on the Lua state. */
    struct function_totals *functions;
    size_t function_count, function_capacity;
    struct paths paths;
    struct map placements; /* from a resumer's node and a frame's hash to the frame's node */
    struct steps steps;
    uint64_t visits;

    struct track track;
};

/* `accumulator` must be zeroed. Call accumulator_free afterwards, whatever the result. */
bool accumulator_init(struct accumulator *accumulator);
void accumulator_free(struct accumulator *accumulator);

/* The functions from here to accumulator_enter are false when memory runs out. */
bool accumulator_add_function(struct accumulator *accumulator);
bool accumulator_grow_stack(struct accumulator *accumulator);

/* Zeroes all figures. Open calls stay open, and count from now. */
bool accumulator_reset(struct accumulator *accumulator);

/* Runs a suspended thread, or the next new one, on top. With `afresh` it loses its frames. */
bool accumulator_resume(struct accumulator *accumulator, uint32_t thread, bool afresh);

/*
 * These count a call that joins the top frame's chain; there must be a top frame. A tail call of a
 * function that is in the chain goes back to that frame, so that a loop of them stays shallow.
 */
bool accumulator_tail_call(struct accumulator *accumulator, uint32_t function);
bool accumulator_open_zone(struct accumulator *accumulator, uint32_t function);

/* Opens a frame without counting a call. The running thread must not be the host. */
static inline bool accumulator_enter(struct accumulator *accumulator, uint32_t function)
{
    struct track *track = &accumulator->track;
    const uint32_t node = paths_child(&accumulator->paths, track->top->node, function,
                                      (size_t)(track->top - track->frames));
    if (unlikely(!node) ||
        (unlikely(track->top == track->last) && !accumulator_grow_stack(accumulator)))
        return false;
    *++track->top =
        (struct frame){ .function = function, .node = node, .began_ns = track->thread_now_ns };
    return true;
}

/* Counts a call of the top frame. */
static inline void accumulator_count(struct accumulator *accumulator)
{
    const struct frame *top = accumulator->track.top;
    accumulator->functions[top->function].calls++;
    accumulator->paths.nodes[top->node].calls++;
}

/* Whether the running thread has no frames. */
static inline bool accumulator_is_empty(const struct accumulator *accumulator)
{
    return accumulator->track.top == accumulator->track.frames;
}

/* Notes a call's length so far, given its thread's clock. */
static inline void accumulator_measure(struct accumulator *accumulator, const struct frame *frame,
                                       uint64_t thread_now_ns)
{
    uint64_t *longest_ns = &accumulator->functions[frame->function].lap_max_ns;
    if (unlikely(thread_now_ns - frame->began_ns > *longest_ns))
        *longest_ns = thread_now_ns - frame->began_ns;
}

/* Ends the running thread's frames above this one. */
void accumulator_return_to(struct accumulator *accumulator, struct frame *frame);

/* Ends the top frame's chain. False if there is none. */
static inline bool accumulator_return(struct accumulator *accumulator)
{
    struct track *track = &accumulator->track;
    struct frame *top = track->top;
    if (unlikely(top == track->placed) || unlikely(top->chain_index)) {
        if (top == track->frames)
            return false;
        accumulator_return_to(accumulator, top - top->chain_index - 1);
    } else {
        track->top--;
        accumulator_measure(accumulator, top, track->thread_now_ns);
    }
    return true;
}

/* Zones left open within it end too. It may have ended already, with its opener or at a pause. */
void accumulator_close_zone(struct accumulator *accumulator, uint32_t function);

/* The running thread must not be the host. */
void accumulator_suspend(struct accumulator *accumulator);

/* The running thread's frame beneath its top `chains` chains, or else its frame 0. */
struct frame *accumulator_frame_beneath(struct accumulator *accumulator, uint32_t chains);

/*
 * Charges time to the top frame, or to one from accumulator_frame_beneath; those above it get none.
 * A tick stands for time that may lie before the call began, so a call's first tick does not count
 * towards its length.
 */
void accumulator_charge(struct accumulator *accumulator, struct frame *frame, uint64_t ns,
                        bool is_tick);

/*
 * Fills in figures, nodes, stack and timeline. The stack ends at `top`, and is empty if that is
 * NULL. False when memory runs out.
 */
bool accumulator_read(struct accumulator *accumulator, struct snapshot *snapshot,
                      const struct frame *top, bool begin_lap);

#endif
