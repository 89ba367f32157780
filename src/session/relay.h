/* relay.h - connects the script's terminal to the user's, once the screen has closed. */
#ifndef LUATOP_SESSION_RELAY_H
#define LUATOP_SESSION_RELAY_H

#include "session/script_pty.h"
#include "session/session.h"

/*
 * Replays the spooled output, then passes output and keys along until the script ends. Only a
 * script that `runs_on`, and has not ended yet, may change the terminal's modes or query it.
 */
void relay_run(struct session *session, struct script_pty *script_pty, const struct user_tty *tty,
               bool runs_on);

/* Stops the script and luatop, or luatop's whole job, until `fg` or `bg`. */
void relay_suspend(struct session *session, bool whole_job);

#endif
