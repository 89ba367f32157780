#include "trace/writer_process.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "os/remote.h"
#include "os/thread.h"

/*
 * The process that was last given the ring: its pid in the high half, and in the low half a hash of
 * its start time, which tells it from a later process with the same pid.
 */
static _Atomic uint64_t admitted;
static atomic_bool admitted_readable;

static uint64_t identity_of(pid_t pid, struct task_status status)
{
    return (uint64_t)pid << 32 | (uint32_t)hash_word(status.started_ns, 0);
}

void writer_admit(pid_t pid)
{
    admitted = identity_of(pid, procfs_status_of(pid));
    if (remote_try(pid) == 0)
        admitted_readable = true;
}

bool writer_was_readable(void)
{
    return admitted_readable;
}

/* Writes a fresh random number to the ring, and checks that it shows in the process's memory. */
static bool maps_ring(pid_t pid, const struct ring *ring)
{
    const uint64_t challenge = hash_word(clock_monotonic_ns(), (uintptr_t)ring);
    ((struct ring *)ring)->challenge = challenge;
    uint64_t seen = ~challenge;
    if (remote_read(pid, ring->writer_mapping + offsetof(struct ring, challenge), &seen,
                    sizeof seen) ||
        errno == EFAULT)
        errno = ESRCH;
    return seen == challenge;
}

static void forget_thread(struct writer_process *writer)
{
    if (writer->tid && writer->thread_status_fd >= 0)
        close(writer->thread_status_fd);
    if (writer->tid && writer->account_fd >= 0)
        close(writer->account_fd);
    writer->tid = 0;
}

struct task_account writer_account(struct writer_process *writer, const struct ring *ring,
                                   pid_t pid)
{
    const pid_t tid = ring->writer_tid;
    if (pid && tid > 0 && tid != writer->tid) {
        forget_thread(writer);
        writer->tid = tid;
        writer->thread_status_fd = procfs_open(tid, "stat");
        writer->account_fd = procfs_open(tid, "schedstat");
    }
    return writer->tid ? procfs_account(writer->account_fd) : (struct task_account){ 0 };
}

enum task_state writer_state(const struct writer_process *writer)
{
    return writer->tid ? procfs_status(writer->thread_status_fd).state : TASK_GONE;
}

void writer_forget(struct writer_process *writer)
{
    forget_thread(writer);
    if (writer->proven)
        close(writer->status_fd);
    writer->proven = 0;
}

pid_t writer_find(struct writer_process *writer, const struct ring *ring)
{
    const pid_t claimed = ring->writer_pid;
    if (claimed == writer->trusted || (writer->proven && claimed == writer->proven &&
                                       procfs_status(writer->status_fd).state != TASK_GONE))
        return claimed;
    writer_forget(writer);
    errno = ESRCH;
    if (claimed <= 0 || claimed == getpid())
        return 0;
    const int status_fd = procfs_open(claimed, "stat");
    const struct task_status status = procfs_status(status_fd);
    if ((status.state != TASK_GONE && identity_of(claimed, status) == admitted) ||
        maps_ring(claimed, ring)) {
        writer->proven = claimed;
        writer->status_fd = status_fd;
    } else if (status_fd >= 0) {
        close(status_fd);
    }
    return writer->proven;
}

bool writer_resume(struct writer_process *writer, const struct ring *ring)
{
    const pid_t pid = writer_find(writer, ring);
    if (pid)
        thread_signal(pid, ring->writer_tid, RING_RESUME_SIGNAL);
    return pid != 0;
}
