/*
 * register_stops.h - stops a thread that runs LuaJIT's Lua code, and keeps the account of that.
 *
 * The kernel counts each stop as a sleep and a turn of the thread's. Its figures are corrected for
 * those, so that the rest of the sampler need not know of them.
 */
#ifndef LUATOP_SAMPLE_REGISTER_STOPS_H
#define LUATOP_SAMPLE_REGISTER_STOPS_H

#include "os/procfs.h"
#include "os/thread_stop.h"

enum stop_outcome {
    STOPPED_NOT,      /* the reading needed no stop */
    STOPPED_SOON,     /* that is left to stack_reader_finish_stop */
    STOPPED_PROMPTLY, /* the thread had a processor */
    STOPPED_LATE,     /* it had to wait for one */
    STOPPED_IN_VAIN,  /* it had left the interpreter by then */
    STOPPED_NEVER,    /* it may not be stopped */
};

/* A stop begins at some moment between being asked for and being seen. */
struct stop_lengths {
    uint64_t least_ns, most_ns;
};

/* Zeroed, it is ready. */
struct register_stops {
    enum stop_outcome latest;
    bool has_lost_thread; /* see STOP_LOST */
    uint64_t count;
    uint64_t asked_ns, since_ns; /* when the latest stop was asked for, and seen to have begun */
    struct stop_lengths lengths;
    struct thread_stop stop;
};

/* The thread's registers, or NULL. Unless it is NULL, the thread stands until register_stops_end.
 */
const struct registers *register_stops_begin(struct register_stops *stops, pid_t tid,
                                             bool is_elsewhere);
void register_stops_end(struct register_stops *stops);

/* Of the stops since the last call. */
struct stop_lengths register_stops_take_lengths(struct register_stops *stops);

struct task_account register_stops_correct_account(const struct register_stops *stops,
                                                   struct task_account account);
struct task_switches register_stops_correct_switches(const struct register_stops *stops,
                                                     struct task_switches switches);

#endif
