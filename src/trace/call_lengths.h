/*
 * call_lengths.h - works out how long the calls were that are open at a stamp.
 *
 * Outside the stopwatch, the writer stamps an event every few tens of microseconds; the time from
 * one such stamp to the next is a *window*. A call that is open at both ends has lasted for all of
 * it. A long call that makes no events lies inside one window, as a *gap*. A tick that falls in the
 * gap shows which call it was, since the writer answers each tick with a stamp at its next event.
 * The unit of time is the caller's.
 */
#ifndef LUATOP_TRACE_CALL_LENGTHS_H
#define LUATOP_TRACE_CALL_LENGTHS_H

#include <stdbool.h>
#include <stdint.h>

struct window {
    uint64_t words;      /* of the records in it */
    uint64_t running;    /* the time that the script ran for */
    uint64_t after_tick; /* the part of that from a tick on which no event followed */
    bool has_tick, gc_ran;
};

/* Zeroed, it knows nothing yet. */
struct call_lengths {
    double word_time;     /* the time for each word in the latest window that had no tick */
    uint64_t longest_gap; /* that a tick has found, or that more ticks were asked for */
    bool wants_ticks;     /* a much longer gap has passed between two ticks; it may come again */
};

/* The time in a window that its events, at their usual pace, do not explain. */
uint64_t call_lengths_excess(const struct call_lengths *lengths, const struct window *window);

/*
 * How long the script ran since the window's last event, as far as that is known. Gaps shorter than
 * `least` are of no interest.
 */
uint64_t call_lengths_find_gap(struct call_lengths *lengths, const struct window *window,
                               uint64_t least);

#endif
