/* walking.h - has the heaps walked for the outputs that need their holders. */
#ifndef LUATOP_SESSION_WALKING_H
#define LUATOP_SESSION_WALKING_H

#include "session/target.h"

/*
 * Asks the chosen states for a walk, and waits for them for as long as they make progress. The
 * user is told of those that have not answered, as one that is blocked or idle cannot.
 */
void walking_await(struct target *target, struct track_choice choice);

/* The same for all states, if an output wants the holders and has yet to get its last. */
void walking_await_for_outputs(struct target *target);

/* A line on stderr that shows how far a long walk has got. It starts as zeros. */
struct walk_progress {
    struct recorder *recorder;
    pthread_t thread;
    int stop_fd;
    bool is_started;
};

/* Does nothing unless stderr is a terminal. */
void walking_show_progress(struct walk_progress *progress, struct recorder *recorder);

/* Erases the line. It may be called at any time, and more than once. */
void walking_hide_progress(struct walk_progress *progress);

#endif
