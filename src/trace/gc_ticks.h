/*
 * gc_ticks.h - what the ticks say of the gc's part in the time that is yet to be charged.
 *
 * Each tick stands for the time since the one before. A stopwatch interval may be too short for any
 * tick, but its closing stamp says whether the gc ran in it. The gc then gets the part that ticks
 * have found it to have in other such intervals.
 */
#ifndef LUATOP_TRACE_GC_TICKS_H
#define LUATOP_TRACE_GC_TICKS_H

#include "trace/gc_probe.h"

enum {
    GC_MOST_PLACES = 16
};

/* The script's own code, the gc, or one stack of a finalizer, and the time that its ticks stand
 * for. */
struct gc_place {
    struct gc_status status;
    uint64_t weight;
};

/* The ticks that fell in short stopwatch intervals in which the gc ran. */
struct gc_odds {
    uint32_t ticks, in_gc;
};

/* The time between a pause's ticks. The script may have been absent for some of what is held. */
struct gc_pause {
    uint64_t settled, held;
    uint64_t shortest_period; /* of those that end with one of its ticks */
};

/* Zeroed, it is empty. Weights are in the caller's unit of time. */
struct gc_ticks {
    struct gc_place places[GC_MOST_PLACES];
    size_t count, first, latest; /* the last two are the places of the first and latest ticks */

    /* A pause is a run of ticks that find the gc in one step. */
    uint64_t step;
    unsigned pause_ticks;
    struct gc_pause pause, longest;
    uint64_t absent;     /* the script was, since the latest tick */
    uint64_t unresolved; /* the longest that a pause with a single tick can have been */

    struct gc_odds odds, window_odds;
};

/* `period` is the time since the tick before, of which `weight` is yet to be charged. */
void gc_ticks_add(struct gc_ticks *ticks, const struct gc_status *status, uint64_t weight,
                  uint64_t period);

/*
 * Settles the time `open` that the ticks fell in, of which the script was `absent` for some, and
 * some is still `undecided`. The ticks are forgotten but for their part in the latter. Returns the
 * longest pause that went on meanwhile, or 0.
 */
uint64_t gc_ticks_clear(struct gc_ticks *ticks, uint64_t open, uint64_t absent, uint64_t undecided);

/* Learns from the ticks of a window or a short stopwatch interval in which the gc ran. */
void gc_ticks_learn(struct gc_ticks *ticks, struct gc_odds *of_function);

/* The gc's part in such an interval that had no tick. */
double gc_ticks_estimate(const struct gc_ticks *ticks, struct gc_odds of_function);

#endif
