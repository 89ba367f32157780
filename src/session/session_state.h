/* session_state.h - what the parts of a session share: session.c, supervisor.c and reporting.c. */
#ifndef LUATOP_SESSION_SESSION_STATE_H
#define LUATOP_SESSION_SESSION_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "session/launch.h"
#include "session/recorder.h"

struct session {
    const struct settings *settings;
    bool has_screen;
    char command[SNAPSHOT_FILE_SIZE];
    struct recorder *recorder;
    pid_t script, holder;
    int signal_fd, change_fd, leave_fd;
    int end_fd; /* readable once an attached process has ended; -1 for a child */
    pthread_t supervisor;

    /* The supervisor's own, until it ends. */
    bool is_over;         /* the recorder has finished */
    uint64_t deadline_ns; /* 0 for none */
    unsigned interrupts_taken;
    bool failed; /* to write an output, for this reason */
    struct error failure;
    struct error shortfall; /* why nothing was profiled; its text is empty if something was */
    atomic_bool files_are_final, streams_are_final; /* since nothing was collected afterwards */

    pthread_mutex_t lock; /* guards the status, and keeps the script's pid from being reused */
    struct session_status status;
};

static inline bool session_is_attached(const struct session *session)
{
    return session->settings->pid != 0;
}

static inline bool session_script_has_ended(const struct session *session)
{
    return session->status.state == SCRIPT_EXITED || session->status.state == SCRIPT_KILLED;
}

/* These bracket a change of the status. */
void session_begin_change(struct session *session);
void session_end_change(struct session *session);

/* supervisor.c: signals, the script's state and --duration. */

/* Blocks the signals that a session takes, and returns a descriptor that reads them, or -1. */
int supervisor_take_signals(struct launch *launch);

/* A thread's body, given the session. It returns when `leave_fd` is readable and it may. */
void *supervisor_run(void *context);

/* reporting.c: the outputs. */

enum occasion {
    ON_REQUEST,
    ON_WARNING, /* luatop may be killed soon */
    ON_DEADLINE,
    ON_END,
};

/* Writes the outputs that the occasion calls for, and tells the user how that went. */
void reporting_write(struct session *session, enum occasion occasion);

/* Prints what is left for stdout and stderr, and returns luatop's exit status. */
int reporting_finish(struct session *session, bool print_table);

#endif
