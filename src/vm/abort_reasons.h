/*
 * abort_reasons.h - what the numbers mean with which LuaJIT reports a trace that it has given up.
 *
 * LuaJIT keeps their wording in jit/vmdef.lua, which many systems do not install. The numbers are
 * the same in every release of 2.1 that luatop can read.
 */
#ifndef LUATOP_VM_ABORT_REASONS_H
#define LUATOP_VM_ABORT_REASONS_H

#include <stdbool.h>
#include <stddef.h>

enum vm_abort_kind {
    VM_ABORT_FAILURE,
    VM_ABORT_TOO_LARGE, /* a failure that further snapshots in the trace may have caused */
    VM_ABORT_UNLUCKY,   /* the trace left its loop or met another, as the next attempt may not */
    VM_ABORT_RESTART,   /* LuaJIT tries again at once */
};

/* An "abort" event's last two arguments. */
struct vm_abort {
    int reason;
    bool has_number;
    int number;           /* such as an opcode */
    const char *function; /* the name of a built-in function, or NULL */
};

enum vm_abort_kind vm_abort_kind(int reason);

/* As `luajit -jv` words it. A reason that is unknown, or has the wrong detail, gets its number. */
void vm_describe_abort(const struct vm_abort *abort, char *out, size_t size);

#endif
