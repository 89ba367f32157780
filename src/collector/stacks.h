/*
 * stacks.h - the shadow stacks: the frames that the reader has been told of.
 *
 * Each Lua thread has a stack of frames, as vm/frames.h numbers them. The stacks of the running
 * threads form a list, each resumed by the one beneath it, with an empty stack for the host at the
 * bottom.
 *
 * Errors, resumes and yields have no events of their own. They show when an event's frame is not
 * where the shadow stack expects it, and stacks_follow then writes the records that are missing.
 * Lua may have freed the frame of an entry, so an entry is compared but never dereferenced until an
 * event has shown that its frame is alive.
 */
#ifndef LUATOP_COLLECTOR_STACKS_H
#define LUATOP_COLLECTOR_STACKS_H

#include "collector/functions.h"
#include "collector/stream.h"
#include "vm/frames.h"

enum {
    STACK_FLOOR = 1, /* the index of a stack's floor among its entries */
};

/* A stack's floor is the frame beneath the first one that is shown. */
struct stack {
    lua_State *L; /* NULL for the host, and once the thread is freed */
    uint32_t id;
    bool running;
    /*
     * C code called back into a thread that was waiting on a resume. The frames of that call get
     * a stack of their own, whose floor is the waiting frame.
     */
    bool is_callback;
    struct stack *next; /* while it runs, its resumer's stack; while unused, the next spare stack */
    uintptr_t *top;     /* out of date for the running stack, which uses stacks.position */
    uintptr_t *entries; /* a zero, the floor, then the frames */
    size_t capacity;
};

struct stacks {
    struct ring_position position; /* of the running stack */
    uintptr_t *last;               /* the running stack is full when its top is here */
    struct stack *running;

    struct map by_thread; /* to a stack's id; during a pause, to 0 for each thread to be armed */
    struct stack **all;   /* by id */
    size_t count, capacity;
    struct stack *spare;

    /* These two are those of the state's present turn. */
    struct stream *stream;
    struct functions *functions;
    const lua_State *main_thread;
    const struct vm_frame *main_floor; /* it and the frames beneath it are the host's */
};

/* `stacks` must be zeroed. Call stacks_free afterwards, whatever the result. */
bool stacks_init(struct stacks *stacks, const lua_State *main_thread);
void stacks_free(struct stacks *stacks);

static inline const struct vm_frame *stacks_frame(uintptr_t entry)
{
    return (const struct vm_frame *)(entry & ~RING_FRAME_MARK);
}

static inline bool stacks_is_empty(const struct stacks *stacks)
{
    return stacks->position.top == stacks->position.floor;
}

/* Whether the state has no call open on any thread that runs. */
static inline bool stacks_are_all_empty(const struct stacks *stacks)
{
    return stacks_is_empty(stacks) &&
           (stacks->running->id == THREAD_ID_HOST || stacks->running->next->id == THREAD_ID_HOST);
}

static inline bool stacks_has_on_top(const struct stacks *stacks, const struct vm_frame *frame)
{
    return stacks_frame(*stacks->position.top) == frame && !stacks_is_empty(stacks);
}

/* The next four functions change the shadow stacks without writing a record. */

static inline void stacks_make_running(struct stacks *stacks, struct stack *stack)
{
    stacks->running = stack;
    stacks->position = (struct ring_position){ stack->top, &stack->entries[STACK_FLOOR], stack->L };
    stacks->last = &stack->entries[stack->capacity - 1];
}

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

bool stacks_grow(struct stacks *stacks);

/* The entry is marked, so the frame's next event takes the slow path. */
static inline void stacks_push(struct stacks *stacks, const struct vm_frame *frame)
{
    if (stacks->position.top != stacks->last || stacks_grow(stacks))
        *++stacks->position.top = (uintptr_t)frame | RING_FRAME_MARK;
}

/* Whether the running stack's thread has yielded, failed or ended since its last event. */
bool stacks_thread_has_left(const struct stacks *stacks);

/*
 * Where frames are numbered by their place in Lua's stack: whether the thread's shadow stack has an
 * entry with the number and the caller of its new frame.
 */
bool stacks_has_place_of(const struct stacks *stacks, const lua_State *L,
                         const struct vm_frame *frame);

/* Records that the running thread has stopped, and makes its resumer's stack the running one. */
void stacks_suspend(struct stacks *stacks);

/* The same for a thread that has left without an event. Unless it has yielded, its frames end. */
void stacks_leave(struct stacks *stacks);

/*
 * Makes `frame` the top of the running stack, or its floor. `L` is the frame's thread, whose hook
 * is running. Stacks of other threads that have left must have been suspended.
 */
void stacks_follow(struct stacks *stacks, lua_State *L, const struct vm_frame *frame);

/*
 * Like stacks_follow, for a frame that must end up above the floor. False if the frame is the
 * host's, which is not shown, or if the stream has broken.
 */
bool stacks_follow_shown(struct stacks *stacks, lua_State *L, const struct vm_frame *frame);

/* After a pause, announces the threads that wait on a resume beneath `L`, and forgets the rest. */
void stacks_follow_resumers(struct stacks *stacks, lua_State *L);

/* Suspends every running thread and forgets all frames. The threads stay in `by_thread`. */
void stacks_clear(struct stacks *stacks);

/* The same without a record, for a reader that knows nothing of them: their ids start afresh. */
void stacks_restart(struct stacks *stacks);

/* Empties `by_thread`. Call it only while no thread has a stack, as after stacks_clear. */
void stacks_forget_threads(struct stacks *stacks);

/* Goes through the threads of `by_thread`, and then gives NULL. `*place` starts as 0. */
static inline lua_State *stacks_next_thread(const struct stacks *stacks, size_t *place)
{
    while (*place <= stacks->by_thread.mask) {
        const uint64_t key = stacks->by_thread.entries[(*place)++].key;
        if (key)
            return (lua_State *)(uintptr_t)key;
    }
    return NULL;
}

/* Makes every event miss the hook's fast path. It writes no record and is async-signal-safe. */
void stacks_abandon(struct stacks *stacks);

void stacks_forget_thread(struct stacks *stacks, lua_State *L);

/*
 * The reader inspects the running thread from outside, and reports a hook that is not the
 * collector's. Call these two around a change of hook, so that it does not look meanwhile. Pass the
 * result of the first to the second.
 */
static inline void *stacks_hide_thread(struct stacks *stacks)
{
    void *thread = stacks->position.thread;
    stacks->position.thread = NULL;
    return thread;
}

static inline void stacks_show_thread(struct stacks *stacks, void *thread)
{
    if (thread == stacks->running->L)
        stacks->position.thread = thread;
}

#endif
