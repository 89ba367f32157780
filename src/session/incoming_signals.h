/*
 * incoming_signals.h - the signals that a session takes, and waiting that they can cut short.
 *
 * A session takes every signal that would kill luatop. One thread at a time may read them.
 */
#ifndef LUATOP_SESSION_INCOMING_SIGNALS_H
#define LUATOP_SESSION_INCOMING_SIGNALS_H

#include "os/signals.h"
#include "session/job.h"

/* How firmly luatop has been asked to end. */
enum urgency {
    URGENCY_NONE,
    URGENCY_INTERRUPTED, /* by SIGINT, which may have been meant only for the script */
    URGENCY_TERMINATED,
};

struct incoming_signals {
    int fd;
    _Atomic enum urgency urgency; /* the highest so far */
    bool has_abandoned_job;
};

/* Blocks them, and gives the mask from before that. False, with errno, on failure. */
bool incoming_signals_open(struct incoming_signals *signals, sigset_t *mask);

/* Raises the urgency as this signal would, and returns what it alone asks for. */
enum urgency incoming_signals_note(struct incoming_signals *signals, int number);

/*
 * For when the recording is over, and any signal but SIGUSR1 and SIGCHLD can only mean "end now".
 * Waits until a signal arrives, `fd` is readable or the time is over, and raises the urgency.
 */
void incoming_signals_wait(struct incoming_signals *signals, int fd, int timeout_ms,
                           bool takes_ctrl_c);

/*
 * Likewise waits for a job to be done. Once the urgency has reached `limit`, a job that stays
 * blocked for a second is abandoned: this returns false, and nothing that it uses may be freed.
 */
bool incoming_signals_await(struct incoming_signals *signals, struct job *job, enum urgency limit);

#endif
