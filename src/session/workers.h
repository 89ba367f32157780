/*
 * workers.h - decides whether a run goes on after its command has ended.
 *
 * A worker is a descendant in which luatop is profiling Lua, or can expect to. Other descendants,
 * such as a `sleep` in the background, do not hold the run up, except for a moment while they
 * start.
 */
#ifndef LUATOP_SESSION_WORKERS_H
#define LUATOP_SESSION_WORKERS_H

#include "session/target.h"

struct workers {
    const struct target *target;
    pid_t leader;        /* see launch_script */
    bool awaits_daemon;  /* the command ended before any Lua had run */
    uint64_t present_ns; /* when the command or a worker was last seen */
};

enum workers_presence {
    WORKERS_NONE,
    WORKERS_POSSIBLE, /* a process is starting, and may yet turn out to be one */
    WORKERS_PRESENT,
};

/* Once the command has ended. It must not be reaped while the result is in use. */
struct workers workers_begin(const struct target *target, pid_t leader);

/* It also reaps the orphans that have ended. */
enum workers_presence workers_check(struct workers *workers);

#endif
