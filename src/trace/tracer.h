/*
 * tracer.h - reads all rings of a run into one profile. Not thread-safe.
 *
 * Rings are decoded in turn, each as far as it can be. Between two slices of decoding, every ring
 * gets the tick that is due, so a long backlog in one does not leave the others without.
 */
#ifndef LUATOP_TRACE_TRACER_H
#define LUATOP_TRACE_TRACER_H

#include "trace/heap_asking.h"

struct tracer {
    struct trace trace;
    struct run_clock clock;
    struct reader **readers;
    size_t count, capacity;
    size_t turn;     /* the reader that is decoded next */
    uint64_t due_ns; /* of the earliest tick */
    uint64_t began_ns;
    uint64_t ended_ns; /* once it is set, the profile no longer changes */

    pid_t child; /* luatop's own, of whose stops it hears; 0 for none */
    bool child_stopped;
    uint64_t checked_ns;      /* when it last was known whether the child is stopped */
    unsigned past_interrupts; /* that reached the child, as rings that are gone had counted them */
    bool has_seen_writer;

    /* Threads that wait to use the tracer. While there are any, tracer_work returns early. */
    atomic_int callers_waiting;
};

/* `tracer` must be zeroed. Call tracer_free afterwards, whatever the result. */
bool tracer_init(struct tracer *tracer, bool tsc, unsigned extras);
void tracer_free(struct tracer *tracer);

/* Takes the ring over. When memory runs out, it closes it. */
void tracer_add(struct tracer *tracer, const struct ring_offer *offer);

/*
 * Takes the ticks that are due, decodes, and drops the rings of processes that have ended. Returns
 * the nanoseconds until there is more to do, unless a writer wakes the reader.
 */
uint64_t tracer_work(struct tracer *tracer);

static inline struct reader_list tracer_readers(const struct tracer *tracer)
{
    return (struct reader_list){ tracer->readers, tracer->count };
}

/* Updates child_stopped. */
void tracer_check_child(struct tracer *tracer);

/* The rest first bring the profile up to this moment. */

void tracer_catch_up(struct tracer *tracer);

/* NULL when memory runs out. */
struct snapshot *tracer_snapshot(struct tracer *tracer, bool begin_lap);
void tracer_reset(struct tracer *tracer);
void tracer_collect(struct tracer *tracer, bool collecting);

/* Closes every ring, so that writers that are left run on unprofiled. */
void tracer_finish(struct tracer *tracer);

/* How many SIGINTs are known to have reached the child. */
unsigned tracer_interrupts(const struct tracer *tracer);

#endif
