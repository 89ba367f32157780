#include "trace/writer_process.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "os/remote.h"
#include "os/thread.h"

/* Writes a fresh random number to the ring, and checks that it shows in the process's memory. */
static bool maps_ring(pid_t pid, struct ring *ring)
{
    const uint64_t challenge = hash_word(clock_monotonic_ns(), (uintptr_t)ring);
    ring->challenge = challenge;
    uint64_t seen = ~challenge;
    return pid > 0 && pid != getpid() &&
           remote_read(pid, ring->writer_mapping + offsetof(struct ring, challenge), &seen,
                       sizeof seen) &&
           seen == challenge;
}

void writer_admit(struct ring_offer *offer, pid_t pid, bool is_proven)
{
    struct writer_process *writer = &offer->writer;
    const bool is_self = is_proven && pid == getpid();
    *writer = (struct writer_process){ .pid = pid, .status_fd = procfs_open(pid, "stat") };
    writer->is_proven = is_proven || maps_ring(pid, offer->ring);
    writer->is_readable = is_self || (writer->is_proven && remote_try(pid) == 0);
    writer->first_status = procfs_status(writer->status_fd);
    procfs_command(writer->is_proven ? pid : -1, offer->command, sizeof offer->command);
    offer->account = writer_account(writer, offer->ring);
    offer->given_at = clock_read(offer->ring->tsc);
}

static void forget_thread(struct writer_process *writer)
{
    if (writer->tid && writer->thread_status_fd >= 0)
        close(writer->thread_status_fd);
    if (writer->tid && writer->account_fd >= 0)
        close(writer->account_fd);
    writer->tid = 0;
}

void writer_forget(struct writer_process *writer)
{
    forget_thread(writer);
    if (writer->status_fd >= 0)
        close(writer->status_fd);
}

uint64_t writer_identity(const struct writer_process *writer)
{
    const uint64_t facts[] = { (uint64_t)writer->pid, writer->first_status.started_ns,
                               writer->first_status.stack_start };
    return hash_bytes(0, facts, sizeof facts);
}

bool writer_has_ended(const struct writer_process *writer)
{
    if (writer->status_fd < 0)
        return writer->pid <= 0 || (kill(writer->pid, 0) != 0 && errno == ESRCH);
    /* A first thread that has ended stays until the others have. */
    const struct task_status status = procfs_status(writer->status_fd);
    const uintptr_t first_stack = writer->first_status.stack_start;
    return status.state == TASK_GONE
               ? status.thread_count <= 1
               : first_stack && status.stack_start && status.stack_start != first_stack;
}

struct task_account writer_account(struct writer_process *writer, const struct ring *ring)
{
    const pid_t tid = ring->writer_tid;
    if (writer->is_proven && tid > 0 && tid != writer->tid) {
        forget_thread(writer);
        writer->tid = tid;
        writer->thread_status_fd = procfs_open_thread(writer->pid, tid, "stat");
        writer->account_fd = procfs_open_thread(writer->pid, tid, "schedstat");
    }
    return writer->tid ? procfs_account(writer->account_fd) : (struct task_account){ 0 };
}

enum task_state writer_state(const struct writer_process *writer)
{
    return writer->tid ? procfs_status(writer->thread_status_fd).state : TASK_GONE;
}

void writer_resume(const struct writer_process *writer, const struct ring *ring)
{
    if (writer->is_proven && !writer_has_ended(writer) &&
        !thread_signal(writer->pid, ring->writer_tid, RING_RESUME_SIGNAL))
        kill(writer->pid, RING_RESUME_SIGNAL);
}
