/*
 * off_cpu.h - splits the script's time into running, waiting and preempted.
 *
 * The thread's CPU clock says how much of an interval it spent off the processor. The writer reads
 * that clock with its stamps, and the reader reads it from outside while the script is silent. The
 * scheduler's account says how long the thread was ready without running. What remains was spent
 * blocked, if the thread blocked at all; otherwise a hypervisor or an interrupt took it. Amounts of
 * time are in nanoseconds times COST_SCALE.
 */
#ifndef LUATOP_TRACE_OFF_CPU_H
#define LUATOP_TRACE_OFF_CPU_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Time that the reader has learnt of, and that a reading has yet to show. The two never agree
 * exactly, so what is not taken soon expires.
 */
struct allowance {
    uint64_t fresh, old;
};

/* Zeroed, it takes all time for running. */
struct off_cpu {
    struct allowance delay;   /* the thread was ready, but did not run */
    struct allowance lent;    /* delay that a wait has taken, though it may have come later */
    struct allowance held_up; /* the part of the delay in which the reader had its processor */
    struct allowance stopped; /* by job control */

    bool has_clock;
    uint64_t clock; /* the CPU clock at the end of the last split; an estimate between readings */
    uint64_t last_read;   /* its latest reading */
    uint64_t used;        /* how far its readings have advanced */
    bool has_new_reading; /* since the last expiry */
    bool was_asleep;      /* at the latest look, and there has been no event since */
};

enum reading_kind {
    READING_NONE,           /* there is no reading; the thread does as it did at the last one */
    READING_BY_STAMP,       /* exact; the thread has not blocked since the last one */
    READING_AFTER_BLOCKING, /* by a stamp too, but it has */
    READING_ASLEEP,         /* from outside, and exact */
    READING_RUNNABLE,       /* from outside; it may lag by a few milliseconds */
};

struct cpu_reading {
    enum reading_kind kind;
    uint64_t clock;
};

/* What is known of the code that ran. */
enum blocking {
    BLOCKING_NEVER,
    BLOCKING_POSSIBLE,
    BLOCKING_FOR_LUATOP, /* if it waited, that was for room in the ring */
    BLOCKING_SEEN,       /* it has blocked before */
};

struct interval_split {
    uint64_t running, waiting, preempted;
    uint64_t overhead; /* caused by luatop */
    uint64_t stopped;  /* by job control */
    uint64_t repaid; /* preempted, but an earlier wait was shortened by it and is to get it back */
    uint64_t undecided; /* to be offered again, with the time that follows */
    uint64_t earlier; /* this much of the time off lay in earlier splits, which called it running */
};

/*
 * Splits the `time` since the last split. Up to `earlier` of the time before that may be claimed
 * back.
 */
struct interval_split off_cpu_split(struct off_cpu *off_cpu, uint64_t time, uint64_t earlier,
                                    struct cpu_reading reading, enum blocking blocking);

/* Notes time that is no part of any split. */
static inline void off_cpu_skip(struct off_cpu *off_cpu, uint64_t time)
{
    off_cpu->clock += time;
}

/* Ages the allowances. Call it between ticks. */
void off_cpu_expire(struct off_cpu *off_cpu);

#endif
