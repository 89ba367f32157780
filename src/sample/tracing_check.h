/*
 * tracing_check.h - tells from outside whether luatop's collector traces a process.
 *
 * A traced process maps the reader's link before any Lua of its own runs, and its forks inherit
 * that. So a process that is seen running a script, and after that has no link, is not traced. The
 * exception is the collector itself, which runs Lua to check the layout before it maps the link.
 */
#ifndef LUATOP_SAMPLE_TRACING_CHECK_H
#define LUATOP_SAMPLE_TRACING_CHECK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum tracing {
    TRACING_ABSENT,
    TRACING_UNDECIDED, /* the collector has only just been loaded, or the thread has gone */
    TRACING_PRESENT,
};

/* What is known of one program in one process. It starts as zeros, and any thread may use it. */
struct tracing_check {
    atomic_bool is_traced;
    /* The clock and the process's processor time when the collector was first seen. */
    _Atomic uint64_t loaded_ns, loaded_cpu_ns;
};

/* `tid` is any thread of the process. Only with `may_attach` is a new collector waited for. */
enum tracing tracing_check_run(struct tracing_check *check, pid_t pid, pid_t tid, bool may_attach);

#endif
