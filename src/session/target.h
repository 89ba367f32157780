/*
 * target.h - the profiled process, its recorder and their status.
 *
 * This is what a session's threads share. Every function may be called from any of them.
 */
#ifndef LUATOP_SESSION_TARGET_H
#define LUATOP_SESSION_TARGET_H

#include <pthread.h>

#include "session/recorder.h"
#include "ui/run.h"

struct session_status {
    enum run_state state; /* never RUN_SAVED */
    int code;             /* the exit status, or the signal that killed the script; 0 if attached */
    bool collecting;
    bool has_only_workers; /* the command itself has ended */
    bool told_to_leave;    /* by a signal such as SIGTERM, so no screen should stay open */
    struct heap_status heap;
    const char *shortfall; /* once the recording is over: what was missed and why, or NULL */
    /* The latest thing to tell the user, such as "wrote out.csv"; the number counts them. */
    unsigned message_number;
    bool message_is_error;
    char message[sizeof((struct error *)0)->text];
};

enum outcome_of_run {
    OUTCOME_PROFILED,           /* wholly or in part; also while the run lasts */
    OUTCOME_NO_LUA,             /* it succeeded, but luatop saw no Lua */
    OUTCOME_FAILED_WITHOUT_LUA, /* a command failed before luatop saw any */
    OUTCOME_NOT_STARTED,        /* Lua has said why, as after a syntax error */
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
    enum outcome_of_run outcome;
    struct error shortfall; /* holds the text of status.shortfall */
};

static inline bool target_is_attached(const struct target *target)
{
    return target->settings->pid != 0;
}

static inline bool target_has_ended(const struct target *target)
{
    return run_state_has_ended(target->status.state);
}

/* Call these around a change of the status: they hold the lock, and raise `change_fd`. */
void target_begin_change(struct target *target);
void target_end_change(struct target *target);

/* Gives the user a message. */
void target_tell(struct target *target, bool is_error, const char *message);

/* The same for a failure that a later write may still make good. In batch it is printed. */
void target_warn(struct target *target, const struct error *failure);

/* Sets `outcome` and the shortfall. Call it within a change, once the recorder has finished. */
void target_set_outcome(struct target *target);

/*
 * The notices that need not be shown beside a shortfall, which says the same and gives the cause.
 */
unsigned target_explained_notices(const struct snapshot *snapshot);

/* The recorder's snapshot, with NOTICE_NO_LUA if that was the outcome. */
struct snapshot *target_snapshot(struct target *target, bool begin_lap);

void target_collect(struct target *target, bool collecting);

/* Does nothing to an attached process or one that has ended. */
void target_signal(struct target *target, int signal_number);

#endif
