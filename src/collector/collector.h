/*
 * collector.h - the state of the code that runs inside the profiled process.
 *
 * It runs only on the OS thread that runs Lua. It never prints, exits or raises an error of its
 * own, and after start-up it allocates nothing in Lua's heap. When it cannot go on it takes its
 * hook off, and the script runs on.
 */
#ifndef LUATOP_COLLECTOR_COLLECTOR_H
#define LUATOP_COLLECTOR_COLLECTOR_H

#include "collector/allocations.h"
#include "collector/stacks.h"
#include "vm/check.h"

enum collector_state {
    COLLECTOR_STOPPED,  /* not yet started, or done for good */
    COLLECTOR_STARTING, /* waits for the first call of Lua code */
    COLLECTOR_COLLECTING,
    COLLECTOR_PAUSED,
    COLLECTOR_WAKING, /* the next event picks up the stack */
};

struct collector {
    const struct control *control; /* first in every release; see control.h */
    struct stacks stacks;
    struct stream stream;
    volatile sig_atomic_t state;
    volatile sig_atomic_t busy; /* signal handlers must keep off the threads */
    uint32_t watched;           /* the function on the stopwatch */
    uint64_t stopwatch_until;   /* every function is on it until then, since the reader is waking */
    bool attention_due; /* the allocator met the ring's limit, and could not attend to all */

    lua_State *main_thread;
    const struct vm_global *global;
    const struct vm_frame *floor; /* of the main thread: it and what lies beneath are not shown */
    bool standalone; /* the host is the stock interpreter, and the floor is its main function */
    bool forked;     /* it was stopped because this process is a child */
    bool has_viewer; /* the reader is the luatop command */
    pthread_t os_thread;
    struct vm_facts facts;
    lua_Alloc allocate; /* NULL until threads_watch has wrapped it */
    void *allocator_context;
    struct allocations allocations;
    struct calibration *calibration;
    struct map guest_counts; /* by thread: instructions until its guest's count event */

    struct collector *next; /* of all in this process */

    struct functions functions;
};

extern ptrdiff_t collector_slot_offset __attribute__((visibility("hidden")));

/* Checks this process's Lua, once. Returns NULL, or why it cannot be profiled. */
const char *collector_prepare(void);

/* Each state keeps its collector, or NULL, in a spare pointer. Valid after collector_prepare. */
static inline struct collector **collector_slot(const lua_State *L)
{
    return (struct collector **)((const char *)vm_thread(L)->global + collector_slot_offset);
}

/* A stopped collector for a state that has none; NULL when memory runs out. */
struct collector *collector_create(lua_State *L, struct ring *ring);

/* The same, ready to be the ring's writer: it has its calibration and has left its landmarks. */
struct collector *collector_create_writer(lua_State *L, struct ring *ring);

/*
 * Stops it and takes it out of its state, which must be alive. Should other code have wrapped the
 * allocator around the collector's wrapper, that much of it has to stay.
 */
void collector_destroy(struct collector *collector);

/* Tells the reader that a new state begins. The collector is then paused or collecting. */
void collector_begin(struct collector *collector, enum collector_state state);

/* Begins overhead, makes room in the ring, and takes note of what the reader has asked. */
void collector_answer_requests(struct collector *collector);

/* Whether a call of the allocator comes from this state, and not from one that borrowed it. */
static inline bool collector_owns_caller(const struct collector *collector)
{
    return __builtin_expect(pthread_equal(collector->os_thread, pthread_self()), 1) ||
           !vm_thread(collector->main_thread)->frame->previous;
}

/* Stops for good; each thread drops the hook at its next event. It is async-signal-safe. */
void collector_stop(struct collector *collector);

/* Tells the reader that Lua has ended, and stops. */
void collector_finish(struct collector *collector);

static inline void collector_set_busy(struct collector *collector, bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    collector->busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

#endif
