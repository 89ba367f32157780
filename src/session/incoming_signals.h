/*
 * incoming_signals.h - receives a session's signals, and has waits that a signal can end.
 *
 * A session receives every signal that would kill luatop. One thread at a time may read them.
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

/* Blocks the signals, and stores the earlier mask in `mask`. False, with errno, on failure. */
bool incoming_signals_open(struct incoming_signals *signals, sigset_t *mask);

/* Raises the urgency to that of this signal, and returns the signal's own urgency. */
enum urgency incoming_signals_note(struct incoming_signals *signals, int number);

/*
 * For when the recording is over, and SIGINT too can only mean "end now".
 * Waits until a signal arrives, `fd` is readable or the time is over, and raises the urgency.
 */
void incoming_signals_wait(struct incoming_signals *signals, int fd, int timeout_ms,
                           bool takes_ctrl_c);

/*
 * Waits in the same way until a job is done. Once the urgency has reached `limit`, a job that uses
 * no processor time for a second is abandoned: this returns false, and the job's data must not be
 * freed.
 */
bool incoming_signals_await(struct incoming_signals *signals, struct job *job, enum urgency limit);

#endif
