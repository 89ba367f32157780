/* supervisor.h - the thread that handles a session's signals, its script's end and --duration. */
#ifndef LUATOP_SESSION_SUPERVISOR_H
#define LUATOP_SESSION_SUPERVISOR_H

#include "session/reporting.h"
#include "session/walking.h"
#include "session/workers.h"

struct supervisor {
    struct target *target;
    struct reporting *reporting;
    struct incoming_signals *signals;
    pid_t leader; /* see launch_script */
    int end_fd;   /* readable once an attached process has ended; -1 for a child */
    int leave_fd; /* a ready flag, which asks the thread to end */
    pthread_t thread;
    struct walk_progress progress;
    bool is_running;
    atomic_bool skips_workers; /* the user wants the run to end with the command */

    /* Only the thread uses these, while it runs. */
    bool is_stopped;      /* the command, by job control */
    bool is_over;         /* the recorder has finished */
    uint64_t deadline_ns; /* 0 for none */
    bool is_past_deadline;
    unsigned interrupts_taken;

    /* A command that has ended is not reaped until the run has, so that its ids are not reused. */
    siginfo_t end; /* of the command; si_pid is 0 until then */
    struct workers workers;
    uint64_t workers_due_ns; /* of the next check; 0 for none */
    uint64_t tell_ns;        /* when to say that luatop is waiting; 0 once it has */
};

/* Once the recorder has started. Returns 0 or an error number. */
int supervisor_start(struct supervisor *supervisor);

/* Has the run end with its command, or now if that has ended. Any thread may call it. */
void supervisor_skip_workers(struct supervisor *supervisor);

/* Waits for the recording to end. With --pid and a screen, it ends the recording instead. */
void supervisor_stop(struct supervisor *supervisor);

#endif
