/* interactive.h - the interactive screen, on a running script or on a saved profile. */
#ifndef LUATOP_SESSION_INTERACTIVE_H
#define LUATOP_SESSION_INTERACTIVE_H

#include "session/settings.h"

/*
 * Whether stderr is a terminal that can show the screen, with luatop in its foreground, and stdout
 * does not go to a command that may use that terminal too.
 */
bool interactive_possible(const struct settings *settings);

/* Runs a session with the screen. Returns luatop's exit status, or -1 with the error set. */
int interactive_run(const struct settings *settings, struct error *error);

/* Shows a saved profile until the user quits; `base`, unless NULL, is one to compare it with. */
bool interactive_browse(const struct settings *settings, const struct snapshot *snapshot,
                        const struct snapshot *base, struct error *error);

#endif
