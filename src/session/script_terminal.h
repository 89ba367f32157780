/* script_terminal.h - a pseudo-terminal for the script, which runs in its foreground. */
#ifndef LUATOP_SESSION_SCRIPT_TERMINAL_H
#define LUATOP_SESSION_SCRIPT_TERMINAL_H

#include <stdbool.h>

struct script_terminal {
    int fd;           /* the script's end, close-on-exec */
    bool replaces[3]; /* which of stdin, stdout and stderr it becomes */
};

#endif
