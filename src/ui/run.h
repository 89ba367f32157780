/* run.h - what the session tells the screen about the run, and what the screen asks of it. */
#ifndef LUATOP_UI_RUN_H
#define LUATOP_UI_RUN_H

#include "trace/heap_status.h"

enum run_state {
    RUN_SAVED, /* a profile from a file: there is no script */
    RUN_RUNNING,
    RUN_STOPPED, /* by job control */
    RUN_EXITED,
    RUN_KILLED,
};

static inline bool run_state_has_ended(enum run_state state)
{
    return state == RUN_EXITED || state == RUN_KILLED;
}

struct run {
    enum run_state state;
    int code; /* the exit status or the signal */
    bool collecting;
    bool attached;         /* to a process that is not luatop's to signal or to end */
    char failure[512];     /* Lua's error message, cleaned; may be empty */
    bool has_only_workers; /* the command itself has ended */
    struct heap_status heap;
};

enum request {
    REQUEST_NONE,
    REQUEST_QUIT,      /* no script is running */
    REQUEST_STOP,      /* end the script, and quit */
    REQUEST_DETACH,    /* let the script finish without the screen */
    REQUEST_INTERRUPT, /* Ctrl-C */
    REQUEST_SUSPEND,   /* Ctrl-Z */
    REQUEST_REPAINT,
    REQUEST_RESET,
    REQUEST_TOGGLE_COLLECTION,
    REQUEST_COLLECT_GARBAGE, /* this and the next are for ui_tracks */
    REQUEST_WALK,
    REQUEST_WRITE, /* ui_report, to a dated file */
    REQUEST_SAVE,  /* ui_report, to ui_path */
    REQUEST_TYPE,  /* the key is the script's */
};

#endif
