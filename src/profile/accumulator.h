/*
 * accumulator.h - the running stack, and the figures that calls and charges add to.
 *
 * Time enters only as charges to the top frame, and the accumulator's clock is their sum. Inclusive
 * cost is read off that clock when a function's outermost frame opens and closes. So the invariants
 * of snapshot.h hold exactly, at every moment, wherever the charges come from.
 *
 * A thread's first frame of each function is linked into a list. Only those frames open or close
 * anything, so a switch costs the number of distinct functions on the stack, not its depth.
 */
#ifndef LUATOP_PROFILE_ACCUMULATOR_H
#define LUATOP_PROFILE_ACCUMULATOR_H

#include "profile/paths.h"
#include "profile/steps.h"
#include "profile/timeline.h"

struct function_totals {
    uint64_t calls;
    uint64_t excl_ns;
    uint64_t incl_ns; /* less the clock at its opening, while the function is on the stack */
    uint64_t max_ns, lap_max_ns;
    uint64_t pending_overhead; /* hook cost not yet subtracted, in ns times COST_SCALE */
    uint32_t holder; /* the innermost running thread with a frame of it, or ACCUMULATOR_HOST */
    uint8_t cost;    /* which enum hook_cost a call of it has */
    bool has_uncounted_call; /* one that began before a reset, or unseen */
};

/* Frame 0 of a thread stands for its resumer's top frame, and has that one's function and node. */
struct frame {
    uint32_t function, node;
    uint32_t outer_holder; /* the function's holder before this frame */
    uint32_t last_first;   /* the nearest frame, at or below this, that is its function's first */
    uint64_t began_ns;     /* on the thread's clock; kept in first frames only */
    uint32_t step;         /* the row of the line or opcode that it is at, or 0 */
    bool is_tail;          /* it ends with the frame beneath it */
    bool is_zone;
    bool ticked; /* a tick has been charged during this call */
};

struct accumulator_thread {
    struct frame *frames;
    size_t capacity;
    size_t top;       /* stale while it is the running one */
    uint64_t lag_ns;  /* of its clock behind the accumulator's; while suspended, its clock itself */
    uint32_t resumer; /* while it runs */
    bool running;
};

/* Beneath all threads; it never has frames. */
enum {
    ACCUMULATOR_HOST = 0
};

struct accumulator {
    /* Of the running thread. */
    struct frame *top, *frames, *last;
    uint32_t thread;
    uint64_t thread_now_ns;

    uint64_t now_ns;
    struct function_totals *functions;
    size_t function_count, function_capacity;
    struct accumulator_thread *threads;
    size_t thread_count, thread_capacity;
    struct paths paths;
    struct steps steps;
    struct timeline timeline;
};

/* `accumulator` must be zeroed. Call accumulator_free afterwards, whatever the result. */
bool accumulator_init(struct accumulator *accumulator);
void accumulator_free(struct accumulator *accumulator);

/* These are false when memory runs out; the accumulator can then still be read. */
bool accumulator_add_function(struct accumulator *accumulator, uint8_t cost);
bool accumulator_grow_stack(struct accumulator *accumulator);

/* Runs a suspended thread, or the next new one, on top. With `afresh` it loses its frames. */
bool accumulator_resume(struct accumulator *accumulator, uint32_t thread, bool afresh);

/* Zeroes all figures. Open calls stay open, and count from now. */
bool accumulator_reset(struct accumulator *accumulator);

/* The running thread must not be the host. */
void accumulator_suspend(struct accumulator *accumulator);

/* Opens a frame without counting a call. The running thread must not be the host. */
static inline bool accumulator_push(struct accumulator *accumulator, uint32_t function,
                                    bool is_tail)
{
    const uint32_t node = paths_child(&accumulator->paths, accumulator->top->node, function,
                                      (size_t)(accumulator->top - accumulator->frames));
    if (__builtin_expect(!node, 0) || (__builtin_expect(accumulator->top == accumulator->last, 0) &&
                                       !accumulator_grow_stack(accumulator)))
        return false;
    struct function_totals *totals = &accumulator->functions[function];
    struct frame *frame = ++accumulator->top;
    const uint32_t holder = totals->holder;
    *frame = (struct frame){
        .function = function,
        .node = node,
        .outer_holder = holder,
        .last_first = holder == accumulator->thread ? frame[-1].last_first
                                                    : (uint32_t)(frame - accumulator->frames),
        .began_ns = accumulator->thread_now_ns,
        .is_tail = is_tail,
    };
    totals->holder = accumulator->thread;
    totals->incl_ns -= holder == ACCUMULATOR_HOST ? accumulator->now_ns : 0;
    return true;
}

/* Where the hook's cost is noted while this frame is on top. */
static inline uint64_t *accumulator_pending_overhead(struct accumulator *accumulator,
                                                     const struct frame *frame)
{
    return frame->step ? &accumulator->steps.rows[frame->step].pending_overhead
                       : &accumulator->functions[frame->function].pending_overhead;
}

/* Counts a call of the top frame. */
static inline void accumulator_count(struct accumulator *accumulator)
{
    accumulator->functions[accumulator->top->function].calls++;
    accumulator->paths.nodes[accumulator->top->node].calls++;
}

/* For a first frame of the running thread that ends, or is suspended. */
static inline void accumulator_close(struct accumulator *accumulator, const struct frame *frame)
{
    struct function_totals *totals = &accumulator->functions[frame->function];
    totals->holder = frame->outer_holder;
    totals->incl_ns += frame->outer_holder == ACCUMULATOR_HOST ? accumulator->now_ns : 0;
    const uint64_t duration = accumulator->thread_now_ns - frame->began_ns;
    if (__builtin_expect(duration > totals->lap_max_ns, 0))
        totals->lap_max_ns = duration;
}

/* Ends the top frame, which must exist, and says whether a tail call had made it. */
static inline bool accumulator_pop(struct accumulator *accumulator)
{
    const struct frame *frame = accumulator->top--;
    if (frame->outer_holder != accumulator->thread)
        accumulator_close(accumulator, frame);
    return frame->is_tail;
}

/* The top frame, or the one beneath `gone` frames and their tail calls. */
struct frame *accumulator_frame_beneath(const struct accumulator *accumulator, uint32_t gone);

/*
 * Charges time to a frame of the running thread; those above it get none. A tick stands for time
 * that may lie before the call began, so a call's first tick does not count towards its length.
 */
void accumulator_charge(struct accumulator *accumulator, const struct frame *frame, uint64_t ns,
                        bool is_tick);

/*
 * Fills in figures, nodes, stack and timeline. The stack ends at `top`, and is empty if that is
 * NULL. False when memory runs out.
 */
bool accumulator_read(struct accumulator *accumulator, struct snapshot *snapshot,
                      const struct frame *top, bool begin_lap);

#endif
