/*
 * reading.h - takes one sample of a thread's stack, as a list of the profile's functions.
 *
 * The sampled thread is preempted while the sampler reads. A whole reading does all the work in
 * that time. A split reading only walks the frames then, and leaves identifying their functions to
 * the resolver thread on another processor. That about halves the time for which the thread stops.
 *
 * The resolver also takes the stop for LuaJIT's registers. A thread whose stop is ended from its
 * own processor finds that busy, and moves to another. While nearly every sample takes a stop, the
 * sampler does not preempt the thread at all, and stops it from another processor.
 */
#ifndef LUATOP_SAMPLE_READING_H
#define LUATOP_SAMPLE_READING_H

#include "sample/preempt.h"
#include "sample/resolver_thread.h"
#include "sample/stack_reader.h"
#include "sample/state_tracks.h"
#include "sample/time_split.h"

struct reading {
    enum walk_result result; /* with WALK_WHOLE, `stack` holds the functions */
    struct stack_reader *stack;
    struct observation seen;
    struct preempt preempt;

    struct sampling *sampling;
    struct function_ids *ids;      /* of the process */
    struct task_switches switches; /* as of the last reading */
    /* Turns less switches while it has no processor: as confirmed, and as last seen. */
    int64_t idle_surplus, last_surplus;
    uintptr_t sleep_function; /* the C function in which it was last seen asleep */
    uint64_t last_ns;         /* when the last whole reading began */
    /* The thread's turns at the last reading; 0 if that result must not be reused. */
    uint64_t turns;
    uint64_t repeats; /* how often the result has been reused because `turns` had not changed */
    /* Raised when a split reading finds its code freed, and lowered by each reading. */
    unsigned freed_code_score;
    unsigned
        stop_score; /* raised by each reading that takes a prompt stop, and lowered by others */
    unsigned late_resolver_score; /* likewise when the resolver was late for a stop */
};

/* False, with errno, on failure. Call reading_close afterwards, whatever the result. */
bool reading_open(struct reading *reading, struct state_tracks *states, const struct task *task);
void reading_close(struct reading *reading);

/* Call the functions below without holding sampling->lock. */

/* Always call it from the same thread, because it binds the caller to a processor. */
void reading_take_whole(struct reading *reading, uint64_t now_ns, bool is_late);

/* Does not depend on what code runs now, so splitting does not bias the samples. */
bool reading_may_split(struct reading *reading);
void reading_begin_split(struct reading *reading);

/* Has the resolver call reading_finish_split. */
void reading_hand_over(struct reading *reading, struct resolver_thread *resolver,
                       uint64_t next_due_ns);
void reading_finish_split(struct reading *reading);

#endif
