#include "session/snapshot_job.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/thread.h"

static void *fetch(void *argument)
{
    struct snapshot_job *snapshot_job = argument;
    const uint64_t start = clock_monotonic_ns();
    snapshot_job->snapshot = session_snapshot(snapshot_job->session, true);
    snapshot_job->taken_ns = clock_monotonic_ns() - start;
    eventfd_write(snapshot_job->done_fd, 1);
    return NULL;
}

bool snapshot_job_start(struct snapshot_job *snapshot_job, struct session *session)
{
    snapshot_job->session = session;
    snapshot_job->done_fd = eventfd(0, EFD_CLOEXEC);
    if (snapshot_job->done_fd < 0)
        return false;
    snapshot_job->busy = thread_start(&snapshot_job->thread, fetch, snapshot_job) == 0;
    if (!snapshot_job->busy)
        close(snapshot_job->done_fd);
    return snapshot_job->busy;
}

struct snapshot *snapshot_job_finish(struct snapshot_job *snapshot_job)
{
    pthread_join(snapshot_job->thread, NULL);
    close(snapshot_job->done_fd);
    snapshot_job->busy = false;
    return snapshot_job->snapshot;
}
