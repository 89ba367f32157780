/*
 * accumulator.h - the running stack, and the figures that calls and charges add to.
 *
 * Time enters only as charges to the top frame, and the ledger's clock is their sum. Inclusive cost
 * is read off that clock when a function's outermost frame opens and closes. So the invariants of
 * snapshot.h hold exactly, at every moment, wherever the charges come from.
 *
 * A thread's first frame of each function is linked into a list. Only those frames open or close
 * anything, so a switch costs the number of distinct functions on the stack, not its depth.
 */
#ifndef LUATOP_PROFILE_ACCUMULATOR_H
#define LUATOP_PROFILE_ACCUMULATOR_H

#include "profile/paths.h"
#include "profile/steps.h"
#include "profile/timeline.h"

struct account {
    uint64_t calls;
    uint64_t excl_ns;
    uint64_t incl_ns; /* less the clock at its opening, while the function is on the stack */
    uint64_t max_ns, lap_max_ns;
    uint64_t debt;           /* hook cost not yet subtracted, in ns times COST_SCALE */
    uint32_t holder;         /* the innermost running thread with a frame of it, or LEDGER_HOST */
    uint8_t cost;            /* which enum hook_cost a call of it has */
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

struct ledger_thread {
    struct frame *frames;
    size_t capacity;
    size_t top;       /* stale while it is the running one */
    uint64_t lag_ns;  /* of its clock behind the ledger's; while suspended, its clock itself */
    uint32_t resumer; /* while it runs */
    bool running;
};

/* Beneath all threads; it never has frames. */
enum {
    LEDGER_HOST = 0
};

struct ledger {
    /* Of the running thread. */
    struct frame *top, *frames, *last;
    uint32_t thread;
    uint64_t thread_now_ns;

    uint64_t now_ns;
    struct account *accounts;
    size_t account_count, account_capacity;
    struct ledger_thread *threads;
    size_t thread_count, thread_capacity;
    struct paths paths;
    struct steps steps;
    struct timeline timeline;
};

/* `ledger` must be zeroed. Call ledger_free afterwards, whatever the result. */
bool ledger_init(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* These are false when memory runs out; the ledger can then still be read. */
bool ledger_add_account(struct ledger *ledger, uint8_t cost);
bool ledger_grow_stack(struct ledger *ledger);

/* Runs a suspended thread, or the next new one, on top. With `afresh` it loses its frames. */
bool ledger_resume(struct ledger *ledger, uint32_t thread, bool afresh);

/* Zeroes all figures. Open calls stay open, and count from now. */
bool ledger_reset(struct ledger *ledger);

/* The running thread must not be the host. */
void ledger_suspend(struct ledger *ledger);

/* Opens a frame without counting a call. The running thread must not be the host. */
static inline bool ledger_push(struct ledger *ledger, uint32_t function, bool is_tail)
{
    const uint32_t node = paths_child(&ledger->paths, ledger->top->node, function,
                                      (size_t)(ledger->top - ledger->frames));
    if (__builtin_expect(!node, 0) ||
        (__builtin_expect(ledger->top == ledger->last, 0) && !ledger_grow_stack(ledger)))
        return false;
    struct account *account = &ledger->accounts[function];
    struct frame *frame = ++ledger->top;
    const uint32_t holder = account->holder;
    *frame = (struct frame){
        .function = function,
        .node = node,
        .outer_holder = holder,
        .last_first =
            holder == ledger->thread ? frame[-1].last_first : (uint32_t)(frame - ledger->frames),
        .began_ns = ledger->thread_now_ns,
        .is_tail = is_tail,
    };
    account->holder = ledger->thread;
    account->incl_ns -= holder == LEDGER_HOST ? ledger->now_ns : 0;
    return true;
}

/* Where the hook's cost is noted while this frame is on top. */
static inline uint64_t *ledger_debt(struct ledger *ledger, const struct frame *frame)
{
    return frame->step ? &ledger->steps.rows[frame->step].debt
                       : &ledger->accounts[frame->function].debt;
}

/* Counts a call of the top frame. */
static inline void ledger_count(struct ledger *ledger)
{
    ledger->accounts[ledger->top->function].calls++;
    ledger->paths.nodes[ledger->top->node].calls++;
}

/* For a first frame of the running thread that ends, or is suspended. */
static inline void ledger_close(struct ledger *ledger, const struct frame *frame)
{
    struct account *account = &ledger->accounts[frame->function];
    account->holder = frame->outer_holder;
    account->incl_ns += frame->outer_holder == LEDGER_HOST ? ledger->now_ns : 0;
    const uint64_t duration = ledger->thread_now_ns - frame->began_ns;
    if (__builtin_expect(duration > account->lap_max_ns, 0))
        account->lap_max_ns = duration;
}

/* Ends the top frame, which must exist, and says whether a tail call had made it. */
static inline bool ledger_pop(struct ledger *ledger)
{
    const struct frame *frame = ledger->top--;
    if (frame->outer_holder != ledger->thread)
        ledger_close(ledger, frame);
    return frame->is_tail;
}

/* The top frame, or the one beneath `gone` frames and their tail calls. */
struct frame *ledger_frame_beneath(const struct ledger *ledger, uint32_t gone);

/*
 * Charges time to a frame of the running thread; those above it get none. A tick stands for time
 * that may lie before the call began, so a call's first tick does not count towards its length.
 */
void ledger_charge(struct ledger *ledger, const struct frame *frame, uint64_t ns, bool is_tick);

/*
 * Fills in figures, nodes, stack and timeline. The stack ends at `top`, and is empty if that is
 * NULL. False when memory runs out.
 */
bool ledger_read(struct ledger *ledger, struct snapshot *snapshot, const struct frame *top,
                 bool begin_lap);

#endif
