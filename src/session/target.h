/*
 * target.h - the profiled process, its recorder and their status.
 *
 * This is what a session's threads share. Every function may be called from any of them.
 */
#ifndef LUATOP_SESSION_TARGET_H
#define LUATOP_SESSION_TARGET_H

#include <pthread.h>

#include "session/recorder.h"

enum script_state {
    SCRIPT_RUNNING,
    SCRIPT_STOPPED, /* by job control */
    SCRIPT_EXITED,
    SCRIPT_KILLED,
};

struct session_status {
    enum script_state state;
    int code; /* the exit status, or the signal that killed the script; 0 if attached */
    bool collecting;
    bool told_to_leave; /* by a signal such as SIGTERM, so no screen should stay open */
    /* The latest thing to tell the user, such as "wrote out.csv"; the number counts them. */
    unsigned message_number;
    bool message_is_error;
    char message[sizeof((struct error *)0)->text];
};

struct target {
    const struct settings *settings;
    bool has_screen;
    struct recorder *recorder;
    pid_t pid;
    int change_fd; /* a ready flag, raised when the status changes */

    pthread_mutex_t lock; /* guards what follows, and keeps the pid from being reused */
    struct session_status status;
    bool outputs_are_final; /* nothing has been collected since they were written */
};

static inline bool target_is_attached(const struct target *target)
{
    return target->settings->pid != 0;
}

static inline bool target_has_ended(const struct target *target)
{
    return target->status.state == SCRIPT_EXITED || target->status.state == SCRIPT_KILLED;
}

/* These bracket a change of the status. */
void target_begin_change(struct target *target);
void target_end_change(struct target *target);

void target_collect(struct target *target, bool collecting);

/* Does nothing to an attached process or one that has ended. */
void target_signal(struct target *target, int signal_number);

#endif
