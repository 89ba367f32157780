/*
 * ring.h - carries records from the profiled program to luatop.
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

#include "vm/layout.h"

enum {
    RING_WORDS = 1 << 20,
    RING_SLACK_WORDS = 1024,  /* free beyond the limit, so that one check serves a whole event */
    RING_HEADER_SIZE = 65536, /* whole pages on every system */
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

enum ring_trouble {
    TROUBLE_HOOK_LOST = 1 << 0,
    TROUBLE_NO_MEMORY = 1 << 1,
    TROUBLE_UNCOVERED = 1 << 2, /* Lua ran where the ring's one writer could not follow */
    TROUBLE_UNSUPPORTED_LUA = 1 << 3,
    TROUBLE_END = 1 << 4,
};

enum {
    RING_HOOKS = 12
};

/* Where in the writer's process the reader can see what a silent script is doing; see peek.h. */
struct ring_peek_addresses {
    uint64_t position; /* a struct ring_position */
    uint64_t global;   /* the Lua state */
    uint64_t main_thread;
    uint64_t functions;  /* a struct functions */
    uint64_t first_word; /* where in the ring this collector's records begin */
    uint64_t sentinel_finalizer;
    uint64_t heap; /* two signed 64-bit counters, whose sum is the heap's size */
    uint32_t status_offset, frame_offset, hook_offset; /* within a Lua thread */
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
    uint64_t created_ns;        /* when the ring was made; the reader may start much later */
    unsigned extras;            /* enum ring_extra; set before the writer starts */
    bool any_state;             /* the user wants all Lua that a command runs, not one script */
    uint64_t snapshot_size;     /* of the latest snapshot, which follows the words in the file */
    _Atomic uint64_t challenge; /* see writer_process.c */
    atomic_uint snapshots_served;
    _Atomic uint64_t waking_time; /* how long every function is on the stopwatch after a wake-up */
    pthread_mutex_t reader_alive; /* robust, and held for as long as the reader lives */

    /* Futex words, nonzero while that side sleeps. */
    alignas(RING_CACHE_LINE) atomic_uint reader_asleep;
    alignas(RING_CACHE_LINE) atomic_uint writer_asleep;

    /* Written by the writer. Pids and tids are those of the reader's namespace. */
    alignas(RING_CACHE_LINE) atomic_int writer_pid; /* 0 until it is there; see writer_process.h */
    /* The pid that luatop last gave the ring to; negated while that process has no state on it. */
    atomic_int owner;
    _Atomic uint64_t writer_mapping; /* the ring's address in that process */
    atomic_uint snapshots_asked;
    atomic_int writer_tid;
    atomic_int writer_cpu;
    atomic_bool paused; /* it has no hook, and waits for RING_RESUME_SIGNAL */
    atomic_uint troubles;
    atomic_uint interrupts; /* SIGINTs that reached it */
    _Atomic uint64_t heap_bytes;
    _Atomic uint64_t gc_cycles; /* whichever side resets the figures also zeroes this */
    atomic_uchar counted_white; /* see gc_watch_pause */
    _Atomic uint64_t ended_at;  /* a clock reading; 0 while Lua lives */
    struct ring_peek_addresses peek_addresses;

    alignas(RING_HEADER_SIZE) uint32_t words[2 * RING_WORDS];
};

static inline uint32_t *ring_at(struct ring *ring, uint64_t position)
{
    return &ring->words[position & (RING_WORDS - 1)];
}

void ring_unmap(struct ring *ring);

/*
 * Makes a process the ring's owner, by its pid in the reader's namespace. If another is writing, or
 * the pid is 0, it notes that a state is not covered and returns false.
 */
bool ring_take(struct ring *ring, pid_t pid);

/* Maps these words' pages now, so that no function pays for their faults. */
void ring_populate(struct ring *ring, uint64_t from, uint64_t to);

/* The reader's side. */

/*
 * A new ring, and a close-on-exec descriptor for the writer to map. The reader counts as gone once
 * the calling thread has ended. NULL, with errno, on failure.
 */
struct ring *ring_create(int *fd);

/* A ring whose reader is a thread of the writer's own process. NULL, with errno, on failure. */
struct ring *ring_create_local(void);

/* These answer ring_ask_for_snapshot, in this order. `fd` is the one from ring_create. */
void ring_put_snapshot(struct ring *ring, int fd, const void *bytes, size_t size);
void ring_serve(struct ring *ring, unsigned asked);

/* Lets the writer reuse the words before `tail`. */
void ring_release(struct ring *ring, uint64_t tail);

void ring_request(struct ring *ring, enum ring_request request);

/* Sleeps until the time is up, the writer fills the ring, or it answers REQUEST_WAKE. */
void ring_reader_sleep(struct ring *ring, uint64_t tail, uint64_t ns, bool until_event);

/* Lets the writer go on without a reader. */
void ring_close(struct ring *ring);

/* The writer's side. */

/* NULL, with errno, on failure. */
struct ring *ring_map(int fd);

/* Tells the reader that the calling thread is the one that writes. */
void ring_identify_writer(struct ring *ring);

/* Waits for the reader to save a snapshot, which the caller closes. NULL if the reader is gone. */
FILE *ring_ask_for_snapshot(struct ring *ring);

/* A ring without a reader, for calibration. Its head must not pass RING_WORDS. */
struct ring *ring_map_private(void);

void ring_wake_reader(struct ring *ring);

/*
 * Waits until `words` more fit with slack to spare, and moves the limit to `stride` words past
 * them. Returns the requests made since the last call, or -1 if the reader is gone.
 */
int ring_reserve(struct ring *ring, size_t words, size_t stride);

#endif
