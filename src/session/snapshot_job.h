/*
 * snapshot_job.h - takes a session's next snapshot on a thread of its own.
 *
 * A snapshot waits for a full ring to be folded and then copies the profile, which in a large
 * program takes far longer than a key may.
 */
#ifndef LUATOP_SESSION_SNAPSHOT_JOB_H
#define LUATOP_SESSION_SNAPSHOT_JOB_H

#include <pthread.h>

#include "session/session.h"

/* All zeros is an idle snapshot job. The rest holds while it is busy. */
struct snapshot_job {
    bool busy;
    int done_fd; /* readable once snapshot_job_finish need not wait */
    pthread_t thread;
    struct session *session;
    struct snapshot *snapshot;
    uint64_t taken_ns; /* how long the snapshot took, once it is finished */
};

/* The snapshot begins a lap. False if there is no thread or descriptor to be had. */
bool snapshot_job_start(struct snapshot_job *snapshot_job, struct session *session);

/* Waits for a busy snapshot job's snapshot, which the caller frees; NULL if memory ran out. */
struct snapshot *snapshot_job_finish(struct snapshot_job *snapshot_job);

#endif
