/* supervisor.h - the thread that takes a session's signals, follows its script and keeps time. */
#ifndef LUATOP_SESSION_SUPERVISOR_H
#define LUATOP_SESSION_SUPERVISOR_H

#include <signal.h>

#include "session/reporting.h"

struct supervisor {
    struct target *target;
    struct reporting *reporting;
    pid_t holder; /* see launch_script */
    int end_fd;   /* readable once an attached process has ended; -1 for a child */
    int signal_fd, leave_fd;
    pthread_t thread;
    bool is_running;

    /* Only the thread uses these, while it runs. */
    bool is_over;         /* the recorder has finished */
    uint64_t deadline_ns; /* 0 for none */
    unsigned interrupts_taken;
};

/*
 * Blocks the signals that a session takes, and gives the mask and the action for SIGCHLD from
 * before that. False, with errno, on failure.
 */
bool supervisor_open(struct supervisor *supervisor, sigset_t *mask, struct sigaction *child_action);

/* Once the recorder has started. Returns 0 or an error number. */
int supervisor_start(struct supervisor *supervisor);

/* Waits for the recording to end, or ends it if it is of an attached process beneath a screen. */
void supervisor_stop(struct supervisor *supervisor);

#endif
