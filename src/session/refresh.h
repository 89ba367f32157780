/*
 * refresh.h - brings a session's snapshots to the screen, and decides when the next is due.
 *
 * In a large program a snapshot takes longer than a key may wait, so a job takes it.
 */
#ifndef LUATOP_SESSION_REFRESH_H
#define LUATOP_SESSION_REFRESH_H

#include "session/session.h"
#include "ui/ui.h"

/* Refreshing takes at most 1/N of the time, and less while the profile does not change. */
enum {
    REFRESH_BUSY_PARTS = 10,
    REFRESH_IDLE_PARTS = 100
};

struct refresh {
    struct session *session;
    struct ui *ui;
    struct canvas *canvas;
    int done_fd;             /* a ready flag, raised when refresh_end can be called */
    uint64_t due_ns;         /* of the next refresh; UINT64_MAX for never */
    bool is_final;           /* the script has ended, so one more refresh is enough */
    bool has_shortfall;      /* the screen says what was not profiled, and why */
    unsigned hidden_notices; /* those that would repeat that; files still get them */

    struct job job;
    struct snapshot *next_snapshot; /* the job's result */
    uint64_t snapshot_ns;           /* how long the job took */
    uint64_t events;                /* calls or samples, at the last refresh */
};

/* Starts the job; then shows its snapshot, or drops it. */
void refresh_begin(struct refresh *refresh);
void refresh_end(struct refresh *refresh);
void refresh_cancel(struct refresh *refresh);

/* Shows the profile as it is now, however long that takes. */
void refresh_now(struct refresh *refresh);

#endif
