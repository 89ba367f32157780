/* launch.h - starts the script under its interpreter, with any collector loaded first. */
#ifndef LUATOP_SESSION_LAUNCH_H
#define LUATOP_SESSION_LAUNCH_H

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

/* A pseudo-terminal for the script, which runs in its foreground. */
struct script_terminal {
    int fd;           /* the script's end, close-on-exec */
    bool replaces[3]; /* which of stdin, stdout and stderr it becomes */
};

struct launch {
    const char *interpreter; /* NULL if the script is a command by itself */
    char **script;           /* and its arguments */
    bool has_server;         /* the ring's server is open, and the collector is to be loaded */
    const struct script_terminal *terminal; /* NULL for none */
    /* As luatop inherited them. */
    sigset_t signal_mask;
    struct sigaction child_action;
};

/* Refuses a script that Lua could not open, or that is a saved profile. */
bool launch_check_script(const char *path, struct error *error);

/*
 * The script's process, or -1. With a terminal, `leader` is a second process that leads its
 * session; otherwise it is 0. luatop becomes the parent of all orphans among its descendants. Call
 * it while luatop has one thread.
 */
pid_t launch_script(const struct launch *launch, pid_t *leader, struct error *error);

/* Ends the session leader, if there is one, once the script has ended. */
void launch_release(pid_t leader);

#endif
