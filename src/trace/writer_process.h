/*
 * writer_process.h - decides which process the reader may signal and look into.
 *
 * The pid in the ring is only a claim: the script may have overwritten it, or its process may have
 * ended and left the number to another. It is believed while it names the process that luatop gave
 * the ring to, or one that is seen to map this very ring.
 */
#ifndef LUATOP_TRACE_WRITER_PROCESS_H
#define LUATOP_TRACE_WRITER_PROCESS_H

#include <sys/types.h>

#include "os/procfs.h"
#include "ring/ring.h"

struct writer_process {
    pid_t trusted; /* the reader's child, or the reader itself: it needs no proof */
    pid_t proven;  /* another process that has passed the check; 0 for none */
    int status_fd; /* of `proven`; unlike a pid, it can never refer to a later process */

    /* The thread that writes, and its "stat" and "schedstat". */
    pid_t tid;
    int thread_status_fd, account_fd;
};

/* Notes the process that has just been given the ring. Any thread may call it. */
void writer_admit(pid_t pid);

/* Whether luatop could read any process when it gave that the ring, however soon it then ended. */
bool writer_was_readable(void);

void writer_forget(struct writer_process *writer);

/* The writer's pid, or 0. Then errno is ESRCH, unless the system refused the check. */
pid_t writer_find(struct writer_process *writer, const struct ring *ring);

/* The account of the thread that writes in the process `pid`, which writer_find gave. */
struct task_account writer_account(struct writer_process *writer, const struct ring *ring,
                                   pid_t pid);

/* The state of the thread whose account was read last. */
enum task_state writer_state(const struct writer_process *writer);

/* Sends RING_RESUME_SIGNAL to the thread that writes. False if the writer cannot be found. */
bool writer_resume(struct writer_process *writer, const struct ring *ring);

#endif
