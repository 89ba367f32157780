/*
 * writer_process.h - the process that writes a ring, which the reader may signal and look into.
 *
 * The kernel names the process that asks for a ring over a socket. One that takes a ring by itself
 * writes its pid there, which is believed only if that process is seen to map this very ring. The
 * thread's id in the ring is only a claim too, so it is used only together with the pid.
 */
#ifndef LUATOP_TRACE_WRITER_PROCESS_H
#define LUATOP_TRACE_WRITER_PROCESS_H

#include <sys/types.h>

#include "os/procfs.h"
#include "profile/track_summary.h"
#include "ring/ring.h"

struct writer_process {
    pid_t pid;
    bool is_proven;
    bool is_readable; /* luatop could read its memory when it gave it the ring */
    int status_fd;    /* unlike a pid, it can never refer to a later process; -1 without /proc */
    struct task_status first_status;

    /* The thread that writes, and its "stat" and "schedstat". */
    pid_t tid;
    int thread_status_fd, account_fd;
};

/* A ring that has been given to a process, and all that is known of that at the time. */
struct ring_offer {
    struct ring *ring;
    int ring_fd;
    bool is_later; /* than a ring whose writer has measured the hook's costs */
    struct writer_process writer;
    char command[TRACK_COMMAND_SIZE];
    struct task_account account;
    uint64_t given_at; /* a reading of the ring's clock */
    struct ring_offer *next;
};

/* Fills in the rest of an offer that has its ring. Without `is_proven`, the pid is only a claim. */
void writer_admit(struct ring_offer *offer, pid_t pid, bool is_proven);
void writer_forget(struct writer_process *writer);

/* The pid, if it may be used; otherwise 0. */
static inline pid_t writer_pid(const struct writer_process *writer)
{
    return writer->is_proven ? writer->pid : 0;
}

/* A number that all rings of one program in one process have in common. */
uint64_t writer_identity(const struct writer_process *writer);

/* Whether the process has ended, or has replaced its program with another. */
bool writer_has_ended(const struct writer_process *writer);

/* The account of the thread that writes. */
struct task_account writer_account(struct writer_process *writer, const struct ring *ring);

/* The state of the thread whose account was read last. */
enum task_state writer_state(const struct writer_process *writer);

/* Sends RING_RESUME_SIGNAL to the thread that writes, or to the process if that thread has ended.
 */
void writer_resume(const struct writer_process *writer, const struct ring *ring);

#endif
