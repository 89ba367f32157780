/* made_up_run.h - the process's one real profile, which is given made-up states and calls. */
#ifndef LUATOP_TESTS_MADE_UP_RUN_H
#define LUATOP_TESTS_MADE_UP_RUN_H

#include "profile/snapshot.h"

enum job {
    MAIN,
    SERVE,
    RENDER,
    POLL,
    JOB_COUNT
};

struct track;

/* Starts afresh, with the command "server". */
void begin_profile(void);
void reset_profile(void);
void note_missed(const char *name);

/* It is within `main`, and has a heap of 1 MiB. */
struct track *add_state(int32_t pid, int32_t tid, uint32_t state, const char *command);
void finish_state(struct track *track);

/* Calls a function from `main` and leaves it running. All time in `poll` is waiting. */
void work(struct track *track, enum job job, unsigned calls, uint64_t ms);
void lose_time(struct track *track, uint64_t overhead_ms, uint64_t preempted_ms);

/* Lets that much time pass first. */
struct snapshot *snapshot_after(uint64_t ms);

#endif
