#include "session/save_jobs.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "os/thread.h"
#include "profile/difference.h"

struct saving {
    struct saving *next;
    pthread_t thread;
    int done_fd;
    atomic_bool done;
    struct snapshot *snapshot;
    struct report report;
    char path[PATH_MAX];
    struct saved saved;
};

bool save_jobs_open(struct save_jobs *save_jobs, struct error *error)
{
    *save_jobs =
        (struct save_jobs){ .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE) };
    return save_jobs->done_fd >= 0 ||
           error_set(error, "cannot open the screen: %s", strerror(errno));
}

static void *save(void *argument)
{
    struct saving *job = argument;
    struct error *message = &job->saved.message;
    job->saved.written =
        *job->path ? export_file(job->path, format_of_path(job->path), &job->report, message)
                   : export_dated(&job->report, job->path, message);
    if (job->saved.written)
        error_describe(message, 0, "wrote %s", job->path);
    job->done = true;
    eventfd_write(job->done_fd, 1);
    return NULL;
}

bool save_jobs_start(struct save_jobs *save_jobs, const struct report *report, const char *path,
                     struct error *error)
{
    struct saving *job = calloc(1, sizeof *job);
    if (!job)
        return error_no_memory(error);
    job->next = save_jobs->jobs;
    job->done_fd = save_jobs->done_fd;
    job->report = *report;
    job->report.snapshot = job->snapshot = snapshot_copy(report->snapshot);
    snprintf(job->path, sizeof job->path, "%s", path ? path : "");
    if (job->snapshot && thread_start(&job->thread, save, job) == 0) {
        save_jobs->jobs = job;
        return true;
    }
    snapshot_free(job->snapshot);
    free(job);
    return error_no_memory(error);
}

static struct saved finish(struct saving **link)
{
    struct saving *job = *link;
    pthread_join(job->thread, NULL);
    const struct saved saved = job->saved;
    *link = job->next;
    snapshot_free(job->snapshot);
    free(job);
    return saved;
}

bool save_jobs_collect(struct save_jobs *save_jobs, struct saved *saved)
{
    eventfd_t one;
    if (eventfd_read(save_jobs->done_fd, &one) != 0)
        return false;
    struct saving **link = &save_jobs->jobs;
    while (!(*link)->done)
        link = &(*link)->next;
    *saved = finish(link);
    return true;
}

void save_jobs_close(struct save_jobs *save_jobs)
{
    while (save_jobs->jobs) {
        const struct saved saved = finish(&save_jobs->jobs);
        if (!saved.written)
            error_print(&saved.message);
    }
    if (save_jobs->done_fd >= 0)
        close(save_jobs->done_fd);
}
