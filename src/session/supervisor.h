/* supervisor.h - the thread that handles a session's signals, its script's end and --duration. */
#ifndef LUATOP_SESSION_SUPERVISOR_H
#define LUATOP_SESSION_SUPERVISOR_H

#include "session/reporting.h"

struct supervisor {
    struct target *target;
    struct reporting *reporting;
    struct incoming_signals *signals;
    pid_t leader; /* see launch_script */
    int end_fd;   /* readable once an attached process has ended; -1 for a child */
    int leave_fd; /* a ready flag, which asks the thread to end */
    pthread_t thread;
    bool is_running;

    /* Only the thread uses these, while it runs. */
    bool is_over;         /* the recorder has finished */
    uint64_t deadline_ns; /* 0 for none */
    unsigned interrupts_taken;
};

/* Once the recorder has started. Returns 0 or an error number. */
int supervisor_start(struct supervisor *supervisor);

/* Waits for the recording to end. With --pid and a screen, it ends the recording instead. */
void supervisor_stop(struct supervisor *supervisor);

#endif
