/*
 * reading.h - one look at the stack of one thread of the process, as the profile's functions.
 *
 * The thread stands still for as long as it is read. A whole reading does everything then. A split
 * one walks only the frames, and leaves their code and names to another processor, which about
 * halves the stop.
 */
#ifndef LUATOP_SAMPLE_READING_H
#define LUATOP_SAMPLE_READING_H

#include "sample/preempt.h"
#include "sample/sampling.h"
#include "sample/stack_reader.h"

struct reading {
    enum walk_result result; /* if it is whole, the stack reader has the stack's functions */
    struct stack_reader *stack;
    struct preempt preempt;

    struct sampling *sampling;
    uint64_t turns;   /* the thread's count of them, if the result holds until that grows; else 0 */
    uint64_t repeats; /* how often the result has been used again for that reason */
    unsigned
        vanishings; /* rises when code was freed before a split reading got to it, then fades */
};

/* False, with errno, on failure. Call reading_close afterwards, whatever the result. */
bool reading_open(struct reading *reading, struct sampling *sampling, const struct task *task);
void reading_close(struct reading *reading);

/* All that follow are called without the sampling's lock. */

/* It must always be called by the same thread, which it moves between processors. */
void reading_take_whole(struct reading *reading);

/* The answer depends on earlier readings alone, so that splitting favours no kind of moment. */
bool reading_may_split(const struct reading *reading);
void reading_begin_split(struct reading *reading);
void reading_finish_split(struct reading *reading);

#endif
