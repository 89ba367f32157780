/*
 * track_summary.h - what a snapshot says of its tracks.
 *
 * A track is one Lua state. It is listed under the thread that ran it last. A forked process's copy
 * of a state is a track of its own.
 */
#ifndef LUATOP_PROFILE_TRACK_SUMMARY_H
#define LUATOP_PROFILE_TRACK_SUMMARY_H

#include <stdint.h>

enum {
    TRACK_COMMAND_SIZE = 200,
    TRACK_LUA_SIZE = 24,
};

#define TRACK_MOST_RESIDENT_BYTES (UINT64_C(1) << 44)

enum track_activity {
    TRACK_IDLE,    /* it is alive, and its host is not running it */
    TRACK_RUNNING, /* or ready to */
    TRACK_WAITING, /* blocked within a function */
    TRACK_STOPPED, /* by job control or a debugger */
    TRACK_PAUSED,  /* it is not being profiled now */
    TRACK_FINISHED,
};

/* Where finished tracks have been folded together, a field on which they differ is 0 or empty. */
struct track_summary {
    uint32_t id;    /* never 0, and never reused within a run */
    uint32_t count; /* of the states that it stands for */
    uint32_t run;   /* where profiles have been added up, which of them it is from, from 1 */
    int32_t pid, tid;
    uint32_t state; /* its number within its process, from 1 */
    /*
     * Its bit among CONTENT_LINES, CONTENT_OPCODES and CONTENT_SAMPLES, if any. Sampled and traced
     * tracks that have been folded together have CONTENT_SAMPLES and CONTENT_MIXED.
     */
    unsigned mode;
    enum track_activity activity;
    uint32_t stack_start, stack_depth; /* its running functions, in the snapshot's track_stacks */
    char command[TRACK_COMMAND_SIZE];  /* of its process; both texts are clean (text_clean) */
    char lua[TRACK_LUA_SIZE];          /* such as "Lua 5.4.4" */

    /*
     * Its parts of the snapshot's fields. The heap of a finished track is the one that it ended
     * with; of folded tracks, the largest of those.
     */
    uint64_t calls, total_ns, wait_ns, overhead_ns, preempted_ns, cpu_ns, gc_cycles, heap_bytes;
    uint64_t resident_bytes; /* of its process, as of `heap_bytes`; 0 if that is not known */
};

/*
 * One track's part of one figure. In the lists of functions and nodes, `item` is an index and
 * `counter` a metric: one that paths have, or a function's longest call. In the lists of lines,
 * opcodes and pairs, `item` is the first word of an item and `counter` the index of another of its
 * words. A figure may be listed more than once. Its parts then add up, except that the longest of
 * several longest calls counts.
 */
struct track_figure {
    uint64_t item;
    uint32_t track; /* an index into the snapshot's tracks */
    uint16_t list;  /* enum list_id */
    uint16_t counter;
    uint64_t value;
};

/* A mode as --mode takes it, or "mixed". */
const char *track_mode_name(unsigned mode);

/* How well a finished track suits one that others have been folded into. */
enum track_fit {
    FIT_NONE,
    FIT_ANY, /* it takes all tracks that fit no other */
    FIT_COMMAND,
    FIT_PROCESS, /* not for a process's first state, which is often its only one */
};

enum track_fit track_fit(const struct track_summary *folded, const struct track_summary *track);

/* Clears the fields on which tracks with this fit may differ. */
void track_summary_widen(struct track_summary *summary, enum track_fit fit);

/* Folds `other` into `sum`, which keeps its id. */
void track_summary_add(struct track_summary *sum, const struct track_summary *other);

/* Takes away the figures that add up over time. */
void track_summary_subtract(struct track_summary *summary, const struct track_summary *earlier);

/* Zeroes the figures that add up over time. */
void track_summary_clear(struct track_summary *summary);

#endif
