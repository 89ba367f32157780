#include "session/snapshot_job.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/thread.h"

static void *fetch(void *argument)
{
    struct fetcher *fetcher = argument;
    const uint64_t start = clock_monotonic_ns();
    fetcher->snapshot = session_snapshot(fetcher->session, true);
    fetcher->taken_ns = clock_monotonic_ns() - start;
    eventfd_write(fetcher->done_fd, 1);
    return NULL;
}

bool fetcher_start(struct fetcher *fetcher, struct session *session)
{
    fetcher->session = session;
    fetcher->done_fd = eventfd(0, EFD_CLOEXEC);
    if (fetcher->done_fd < 0)
        return false;
    fetcher->busy = thread_start(&fetcher->thread, fetch, fetcher) == 0;
    if (!fetcher->busy)
        close(fetcher->done_fd);
    return fetcher->busy;
}

struct snapshot *fetcher_finish(struct fetcher *fetcher)
{
    pthread_join(fetcher->thread, NULL);
    close(fetcher->done_fd);
    fetcher->busy = false;
    return fetcher->snapshot;
}
