/*
 * thread_stop.h - stops a thread of another process for a moment, to read its registers.
 *
 * luatop is the thread's tracer only during the stop, and the kernel ends the stop if luatop dies.
 * A signal that arrives meanwhile is delivered afterwards. A system call that the stop interrupts
 * is restarted, also where the kernel would make it fail with EINTR.
 */
#ifndef LUATOP_OS_THREAD_STOP_H
#define LUATOP_OS_THREAD_STOP_H

#include <stdbool.h>
#include <sys/wait.h>

#include "os/registers.h"

struct thread_stop {
    pid_t tid;
    int signal_number; /* that the thread was about to take, or 0 */
    struct registers registers;
};

enum stop_result {
    STOP_BEGUN,
    STOP_REFUSED, /* as when a debugger has the thread */
    STOP_LOST,    /* the thread has ended. The caller must end too, or its parent is never told */
};

/*
 * Call both from one thread, and the second only after STOP_BEGUN. It gives false for STOP_LOST.
 * With `is_elsewhere` the caller is on another processor, and watches for the stop at first, since
 * waking it would take as long again.
 */
enum stop_result thread_stop_begin(struct thread_stop *stop, pid_t tid, bool is_elsewhere);
bool thread_stop_end(const struct thread_stop *stop);

/*
 * Whether there has been a stop. From then on no SIGCHLD tells that a child has been stopped or
 * continued, and job control waits for a stop to end before it suspends luatop.
 */
bool thread_stop_has_begun(void);

/* No thread is stopped between these two calls, so luatop may stop itself there. */
void thread_stop_forbid(void);
void thread_stop_allow(void);

/*
 * As waitid with WNOHANG, which would report these stops too, whatever it is asked for. Returns
 * whether a child has changed.
 */
bool thread_stop_poll_child(idtype_t kind, pid_t pid, siginfo_t *change, int options);

#endif
