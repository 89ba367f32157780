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
    COLLECTOR_STARTING, /* waits for the first call from the floor */
    COLLECTOR_COLLECTING,
    COLLECTOR_PAUSED,
    COLLECTOR_WAKING, /* the next event picks up the stack */
};

struct collector {
    struct stacks stacks;
    struct stream stream;
    volatile sig_atomic_t state;
    volatile sig_atomic_t busy; /* signal handlers must keep off the threads */
    uint32_t watched;           /* the function on the stopwatch */
    bool attention_due; /* the allocator met the ring's limit, and could not attend to all */

    lua_State *main_thread;
    const struct vm_global *global;
    const struct vm_frame *floor; /* of the main thread: it and what lies beneath are not shown */
    pthread_t os_thread;
    struct vm_facts facts;
    lua_Alloc allocate; /* NULL until threads_watch has wrapped it */
    void *allocator_context;
    struct allocations allocations;
    struct calibration *calibration;
    struct map
        guest_counts; /* by thread: instructions until its guest's count event; see hooks.c */

    struct functions functions;
};

/* The collector that hooks report to. */
extern struct collector *collector_current __attribute__((visibility("hidden")));

/* A stopped collector for the state of `L`; NULL when memory runs out. */
struct collector *collector_create(lua_State *L, struct ring *ring, const struct vm_facts *facts,
                                   lua_CFunction yield);
void collector_destroy(struct collector *collector);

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
