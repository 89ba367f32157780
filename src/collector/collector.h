/*
 * collector.h - what the code inside the profiled process keeps for one Lua state.
 *
 * That code runs only on the OS thread that runs Lua. It never prints, exits or raises an error of
 * its own, and after start-up it allocates nothing in Lua's heap. When it cannot go on it takes its
 * hook off, and the script runs on.
 *
 * The stream, the functions and the stacks know nothing of this structure. lifecycle.h sets it up,
 * switches.h gives it a ring to write to, and events.c drives it.
 */
#ifndef LUATOP_COLLECTOR_COLLECTOR_H
#define LUATOP_COLLECTOR_COLLECTOR_H

#include "collector/allocator.h"
#include "collector/group.h"
#include "collector/stacks.h"
#include "os/thread_identity.h"
#include "vm/allocation_place.h"
#include "vm/api.h"

enum collector_state {
    COLLECTOR_STOPPED,  /* not yet started, or done for good */
    COLLECTOR_STARTING, /* waits for the first call of Lua code */
    COLLECTOR_COLLECTING,
    COLLECTOR_PAUSED, /* this and the next are the states of a pause */
    COLLECTOR_WAKING, /* the next event ends the pause */
};

struct hook_setting {
    lua_Hook hook; /* NULL for none */
    int mask, count;
};

/* What versions/hooks_luajit.c keeps. There, one hook serves all threads of a state. */
struct luajit_hook {
    const void *running_c_function; /* the closure, or else a thread; NULL once Lua code runs */
    struct hook_setting chained;
    int instructions; /* since the chained hook's last count event */
    /* Of its last line event. */
    const struct vm_frame *line_frame;
    int line;
    bool has_left_c; /* the latest count event was the first after a C function */
};

/* What final_walk.c keeps. */
struct final_walk {
    uintptr_t os_exit;    /* its C function */
    size_t handler_place; /* vm_message_handler_place, when the interpreter last made a call */
    unsigned chunks;
    bool is_in_chunk; /* whose end is to be walked */
    bool is_done;     /* and no chunk has begun since */
};

struct collector {
    const struct control *control; /* first in every release; see control.h */
    const uint16_t gc_marks; /* 0, since the gc may take this for an object; see vm_spare_pointer */

    /* These are the hook's fast path's. The ring is the writer's. */
    _Atomic uintptr_t owner; /* the thread_identity of the thread for which it is current, or 0 */
    struct ring *ring;
    struct ring_writer *writer; /* of its latest turn; NULL in a forked child until the next */
    struct stacks stacks;
    unsigned extras; /* enum ring_extra */

    struct collector_group *group;
    uint32_t number;    /* by which the reader knows it; 0 before its first turn */
    uint32_t turns;     /* that have ended */
    enum timing timing; /* when the latest of them did */
    /* The state whose C function has called this one on the same thread, and the reverse. */
    struct collector *_Atomic outer;
    struct collector *inner;
    bool is_inherited; /* through a fork, and the reader has yet to be told of its frames */

    atomic_int state;
    volatile sig_atomic_t busy; /* signal handlers must not touch the table of threads */
    uint32_t timed_function;    /* the function that the stopwatch is running for */
    bool checkpoint_due;        /* call checkpoint at the next event, even if the ring has room */

    lua_State *main_thread;
    const struct vm_global *global;
    const struct vm_frame *floor; /* the stock interpreter calls each chunk from it; else NULL */
    bool standalone;              /* the luatop command has attached to the stock interpreter */
    bool holds_signal;            /* it is paused, and waits for the resume signal */
    bool has_paused;
    bool was_started_by_script;
    bool in_pause; /* PAUSED or WAKING; cheaper for the allocator than the volatile `state` */
    bool sentinel_is_suspended;
    bool counted_white; /* vm_white when a cycle was last counted */
    bool swept_white;   /* vm_white when the reader was last told of a sweep */
    pthread_t os_thread;

    /* The allocators that the wrappers in threads.c and allocations.c call. */
    struct allocator inner_for_threads, inner_for_allocations;
    uint64_t heap_before_large_block; /* see allocations.c */
    struct pc_search pc_search;
    struct map chained_counts; /* by thread: instructions until its chained hook's count event */
    lua_State *_Atomic count_restarted; /* the latest thread whose entry there is out of date */
    const void *sentinel;               /* see cycles.h */
    uint64_t gc_cycles;                 /* that were collected */
    /* The numbers of the latest request that it has looked at, and of those that it answered. */
    unsigned noticed_heap_request, heap_answers[HEAP_REQUEST_KINDS];
    struct final_walk final_walk;
    struct luajit_hook luajit;
    struct collector *next, **link; /* in the group's list */
};

_Static_assert(offsetof(struct collector, gc_marks) == sizeof(void *), "as in an object");

/* Where each state keeps its collector, or NULL. Valid once vm_check has passed. */
static inline struct collector **collector_slot(const lua_State *L)
{
    return (struct collector **)vm_spare_pointer(L);
}

/*
 * A stopped collector for a state that has none. NULL when memory runs out, if the calling thread
 * can have no ring, or if the group has too many.
 */
struct collector *collector_create(lua_State *L, struct collector_group *group);

/* Whether the reader is the luatop command. */
static inline bool collector_is_under_command(const struct collector *collector)
{
    return collector->group->supply;
}

/* Whether the calling thread may write the state's records. */
static inline bool collector_is_current(const struct collector *collector)
{
    return atomic_load_explicit(&collector->owner, memory_order_relaxed) == thread_identity();
}

/* Whether the reader has asked some state of the ring for something since this one last looked. */
static inline bool collector_has_heap_request(const struct collector *collector)
{
    return collector->extras & EXTRA_MEMORY && collector->ring &&
           atomic_load_explicit(&collector->ring->latest_heap_request, memory_order_relaxed) !=
               collector->noticed_heap_request;
}

/* These two are for the state's owner. */

static inline struct stream *collector_stream(const struct collector *collector)
{
    return &collector->writer->stream;
}

static inline struct functions *collector_functions(const struct collector *collector)
{
    return &collector->writer->functions;
}

static inline void collector_use_writer(struct collector *collector, struct ring_writer *writer)
{
    collector->writer = writer;
    collector->ring = writer ? writer->stream.ring : NULL;
    collector->stacks.stream = writer ? &writer->stream : NULL;
    collector->stacks.functions = writer ? &writer->functions : NULL;
}

/*
 * Stops the collector, takes it out of its Lua state, which must be alive, and out of its group,
 * and frees its tables. It must not be current. The caller frees the structure itself, once no
 * allocator wrapper refers to it.
 */
void collector_detach(struct collector *collector);

/* Begins overhead, makes room in the ring, and takes note of what the reader has asked. */
void collector_answer_requests(struct collector *collector);

/*
 * Whether the calling OS thread may use the collector: either it runs this state, or no thread
 * does. The check is needed because a state on another OS thread may have copied this state's
 * allocator, together with the collector's wrappers.
 */
static inline bool collector_is_usable_here(const struct collector *collector)
{
    return __builtin_expect(pthread_equal(collector->os_thread, pthread_self()), 1) ||
           vm_top_frame(collector->main_thread) == vm_base_frame(collector->main_thread);
}

static inline void collector_report(const struct collector *collector, enum ring_trouble trouble)
{
    if (collector->ring)
        atomic_fetch_or(&collector->ring->troubles, trouble);
}

/* Stops for good; each thread drops the hook at its next event. It is async-signal-safe. */
void collector_stop(struct collector *collector);

static inline void collector_set_busy(struct collector *collector, bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    collector->busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

#endif
