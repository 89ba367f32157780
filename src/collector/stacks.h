/*
 * stacks.h - mirrors the frames that the reader has been told of, and keeps them true.
 *
 * Errors, resumes and yields have no events of their own. They show when an event's frame is not
 * where the mirror expects it. Each Lua thread has a stack of frame addresses; the running threads
 * form a chain, each resumed by the one beneath it.
 */
#ifndef LUATOP_COLLECTOR_STACKS_H
#define LUATOP_COLLECTOR_STACKS_H

#include "collector/functions.h"

struct collector;

enum {
    STACK_FLOOR = 1, /* its index among the entries */
};

struct stack {
    lua_State *L; /* NULL for the host, and once the thread is freed */
    uint32_t id;
    bool running;
    /*
     * C code called back into a thread that was waiting on a resume. The frames of that call get
     * a stack of their own, whose floor is the waiting frame.
     */
    bool reentry;
    struct stack *next; /* beneath it while it runs; the next spare one while it is unused */
    uintptr_t *top;     /* stale while it is the running one */
    uintptr_t *entries; /* a zero, the floor, then the frames */
    size_t capacity;
};

struct stacks {
    struct ring_position position;
    uintptr_t *last; /* the running stack is full when its top is here */
    struct stack *running;

    struct map by_thread; /* to a stack's id; to 0 for a thread that is only known to be alive */
    struct stack **all;
    size_t count, capacity;
    struct stack *spare;
};

/* `stacks` must be zeroed. Call stacks_free afterwards, whatever the result. */
bool stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);

static inline const struct vm_frame *stacks_frame(uintptr_t entry)
{
    return (const struct vm_frame *)(entry & ~RING_FRAME_MARK);
}

static inline bool stacks_is_empty(const struct stacks *stacks)
{
    return stacks->position.top == stacks->position.floor;
}

static inline void stacks_make_running(struct stacks *stacks, struct stack *stack)
{
    stacks->running = stack;
    stacks->position = (struct ring_position){ stack->top, &stack->entries[STACK_FLOOR], stack->L };
    stacks->last = &stack->entries[stack->capacity - 1];
}

/* These two only change the mirror. */

static inline void stacks_switch_in(struct stacks *stacks, struct stack *stack)
{
    stacks->running->top = stacks->position.top;
    stack->running = true;
    stack->next = stacks->running;
    stacks_make_running(stacks, stack);
}

static inline void stacks_switch_out(struct stacks *stacks)
{
    struct stack *stack = stacks->running;
    stack->top = stacks->position.top;
    stack->running = false;
    stacks_make_running(stacks, stack->next);
}

/*
 * Makes `anchor`, a frame of `L`, the top of the running stack. It is the caller for a call event,
 * otherwise the event's own frame. False if the event is to be ignored.
 */
bool stacks_follow(struct collector *collector, lua_State *L, const struct vm_frame *anchor,
                   bool is_call);

/* Announces the threads that are waiting on a resume, after a time without the hook. */
void stacks_pick_up(struct collector *collector, lua_State *L);

bool stacks_grow(struct collector *collector);

static inline void stacks_push(struct collector *collector, struct stacks *stacks,
                               const struct vm_frame *frame)
{
    if (stacks->position.top != stacks->last || stacks_grow(collector))
        *++stacks->position.top = (uintptr_t)frame | RING_FRAME_MARK;
}

void stacks_suspend(struct collector *collector);

/* Suspends every running thread and forgets all frames. */
void stacks_clear(struct collector *collector);

/* Makes every event miss the hook's fast path. It writes no record and is async-signal-safe. */
void stacks_abandon(struct stacks *stacks);

void stacks_forget_thread(struct stacks *stacks, lua_State *L);

#endif
