/*
 * ring.h - carries records from one thread of the profiled program to luatop.
 *
 * One writer, one reader, no locks. No record is dropped: a writer that finds the ring full sleeps
 * until there is room or the reader is gone. The words are mapped twice in a row, so that a run of
 * them is contiguous wherever it starts. The reader trusts nothing that the writer can change.
 */
#ifndef LUATOP_RING_RING_H
#define LUATOP_RING_RING_H

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "ring/heap_request.h"
#include "ring/reader_link.h"
#include "vm/finalizers.h"

enum {
    RING_WORDS = 1 << 20,
    RING_SLACK_WORDS = 1024, /* free beyond the limit, so that one check serves a whole event */
    RING_HEADER_SIZE = SHARED_PAGE_SIZE,
    RING_CACHE_LINE = 128,
    RING_LONGEST_STRIDE = 32 * 1024, /* the writer stops for requests after so many words at most */
    RING_RESUME_SIGNAL = SIGURG,     /* ignored by default, so it cannot hurt if it comes late */
};

/* What the reader asks of the writer, which answers at its next event. */
enum ring_request {
    REQUEST_ATTENTION = 1 << 0,   /* look at `collecting` and `closed` */
    REQUEST_WAKE = 1 << 1,        /* the reader sleeps: stamp the event and wake it */
    REQUEST_STOPWATCHES = 1 << 2, /* the counters were reset: time every function afresh */
    REQUEST_STAMP = 1 << 3,       /* the reader has taken a tick */
};

/* What the writer is to report besides calls. Lines and opcodes exclude each other. */
enum ring_extra {
    EXTRA_LINES = 1 << 0,
    EXTRA_OPCODES = 1 << 1,
    EXTRA_MEMORY = 1 << 2,
};

enum {
    RING_HEAP_REQUEST_SLOTS =
        4096 /* states whose numbers are this far apart share their requests */
};

enum ring_trouble {
    TROUBLE_HOOK_LOST = 1 << 0,
    TROUBLE_NO_MEMORY = 1 << 1,
    TROUBLE_END = 1 << 2,
};

enum {
    RING_HOOKS = 71
};

/* Where in the writer's process the reader can see what a silent script is doing; see peek.h. */
struct ring_peek_addresses {
    uint64_t position; /* a struct ring_position */
    uint64_t global;   /* the Lua state */
    uint64_t main_thread;
    uint64_t functions;  /* a struct function_table */
    uint64_t first_word; /* where in the ring the records with its ids begin */
    uint64_t sentinel_finalizer;
    uint32_t version;                    /* enum vm_version */
    uint32_t status_offset, hook_offset; /* in a Lua thread; LuaJIT's hook is in the state */
    struct vm_finalizer_signs finalizer_signs;
    uint64_t hooks[RING_HOOKS]; /* the collector's hook functions */
};

/* The frames of the running thread that the reader has been told of. */
struct ring_position {
    uintptr_t *top;
    uintptr_t *floor; /* the entry beneath the first frame */
    void *thread;     /* NULL while no Lua runs */
};

/* Set in the entry of a frame whose events cannot take the hook's fast path. */
#define RING_FRAME_MARK ((uintptr_t)1)

struct ring {
    /* The hook's fast path touches only this cache line. Both count words since the start. */
    _Atomic uint64_t head;
    _Atomic uint64_t limit; /* the writer stops for requests here; a request lowers it to 0 */

    /* Written by the reader. */
    alignas(RING_CACHE_LINE) _Atomic uint64_t tail;
    atomic_uint requests;
    atomic_bool collecting;
    atomic_bool closed;
    bool tsc;
    bool has_accounts;          /* the kernel keeps an exact account of each thread's time */
    bool has_costs;             /* the reader knows the hook's costs from another writer */
    unsigned extras;            /* enum ring_extra; set before the writer starts */
    uint64_t snapshot_size;     /* of the latest snapshot, which follows the words in the file */
    _Atomic uint64_t challenge; /* see writer_process.c */
    atomic_uint snapshots_served;
    _Atomic uint64_t waking_time; /* how long every function is on the stopwatch after a wake-up */
    atomic_bool wants_final_holders; /* the walk at the end of a state is to have references */
    atomic_uint latest_heap_request; /* its number; it is set after `heap_requests` */

    /* A futex word, nonzero while the writer sleeps. */
    alignas(RING_CACHE_LINE) atomic_uint writer_asleep;

    /* Written by the writer. Pids and tids are those of the reader's namespace. */
    alignas(RING_CACHE_LINE)
        atomic_int taker;            /* of a ring that was offered to any process; see ring_take */
    atomic_bool is_set_up;           /* by that process */
    _Atomic uint64_t writer_mapping; /* the ring's address in it */
    atomic_uint snapshots_asked;
    atomic_uint noticed_heap_request;
    atomic_int writer_tid;
    atomic_int writer_cpu;
    atomic_bool paused; /* a state has no hook, and waits for RING_RESUME_SIGNAL */
    atomic_uint troubles;
    atomic_uint interrupts;    /* SIGINTs that reached it */
    _Atomic uint64_t ended_at; /* a clock reading; 0 while the process has a Lua state */

    /* Of the state whose turn it is. */
    struct {
        atomic_uint number; /* 0 for none */
        _Atomic uint64_t heap_bytes, gc_cycles;
    } status;
    atomic_uchar counted_white; /* see gc_watch_pause */
    struct ring_peek_addresses peek_addresses;

    /* Written by the reader: the number of each state's latest request of each kind. */
    atomic_uint heap_requests[RING_HEAP_REQUEST_SLOTS][HEAP_REQUEST_KINDS];

    alignas(RING_HEADER_SIZE) uint32_t words[2 * RING_WORDS];
};

static inline uint32_t *ring_at(struct ring *ring, uint64_t position)
{
    return &ring->words[position & (RING_WORDS - 1)];
}

static inline atomic_uint *ring_heap_request(struct ring *ring, enum heap_request kind,
                                             uint32_t state)
{
    return &ring->heap_requests[state % RING_HEAP_REQUEST_SLOTS][kind];
}

void ring_unmap(struct ring *ring);

/* Maps these words' pages now, so that no function pays for their faults. */
void ring_populate(struct ring *ring, uint64_t from, uint64_t to);

/* The reader's side. */

/* A new ring, and a close-on-exec descriptor for the writer to map. NULL, with errno, on failure.
 */
struct ring *ring_create(int *fd);

/* Answers the request of ring_ask_for_snapshot that has this number. `fd` is from ring_create. */
void ring_serve_snapshot(struct ring *ring, int fd, unsigned asked, const void *bytes, size_t size);

/* Lets the writer reuse the words before `tail`. */
void ring_release(struct ring *ring, uint64_t tail);

void ring_request(struct ring *ring, enum ring_request request);

/* Lets the writer go on without a reader. */
void ring_close(struct ring *ring);

/* The writer's side. */

/* NULL, with errno, on failure. */
struct ring *ring_map(int fd);

/* Makes a ring that was offered to any process the calling thread's. False if another has it. */
bool ring_take(struct ring *ring, struct reader_link *link);

/* Tells the reader that the calling thread is the one that writes. */
void ring_identify_writer(struct ring *ring);

/* Waits for the reader to save a snapshot, which the caller closes. NULL if the reader is gone. */
FILE *ring_ask_for_snapshot(struct ring *ring, struct reader_link *link);

/* A ring without a reader, for calibration; its link is NULL. Its head must not pass RING_WORDS. */
struct ring *ring_map_private(void);

/*
 * Waits until `words` more fit with slack to spare, and moves the limit to `stride` words past
 * them. Returns the requests made since the last call, or -1 if the reader is gone.
 */
int ring_reserve(struct ring *ring, struct reader_link *link, size_t words, size_t stride);

#endif
