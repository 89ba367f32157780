#include "vm/abort_reasons.h"

#include <stdio.h>

#include "base/array.h"

enum abort_detail {
    DETAIL_NONE,
    DETAIL_OPCODE,
    DETAIL_NUMBER,
    DETAIL_FUNCTION,
};

struct abort_reason {
    const char *text; /* LuaJIT's own, since that is what a user will search for */
    enum vm_abort_kind kind;
    enum abort_detail detail; /* it follows the text */
};

static const struct abort_reason reasons[] = {
    { .text = "error thrown or hook called during recording" },
    { .text = "trace too short" },
    { .text = "trace too long", .kind = VM_ABORT_TOO_LARGE },
    { .text = "trace too deep" },
    { .text = "too many snapshots", .kind = VM_ABORT_TOO_LARGE },
    { .text = "blacklisted" },
    { .text = "retry recording", .kind = VM_ABORT_RESTART },
    { .text = "NYI: bytecode", .detail = DETAIL_OPCODE },
    { .text = "leaving loop in root trace", .kind = VM_ABORT_UNLUCKY },
    { .text = "inner loop in root trace", .kind = VM_ABORT_UNLUCKY },
    { .text = "loop unroll limit reached" },
    { .text = "bad argument type" },
    { .text = "JIT compilation disabled for function" },
    { .text = "call unroll limit reached" },
    { .text = "down-recursion, restarting", .kind = VM_ABORT_RESTART },
    { .text = "NYI: unsupported variant of FastFunc", .detail = DETAIL_FUNCTION },
    { .text = "NYI: return to lower frame" },
    { .text = "store with nil or NaN key" },
    { .text = "missing metamethod" },
    { .text = "looping index lookup" },
    { .text = "NYI: mixed sparse/dense table" },
    { .text = "symbol not in cache" },
    { .text = "NYI: unsupported C type conversion" },
    { .text = "NYI: unsupported C function type" },
    { .text = "guard would always fail" },
    { .text = "too many PHIs", .kind = VM_ABORT_TOO_LARGE },
    { .text = "persistent type instability" },
    { .text = "failed to allocate mcode memory" },
    { .text = "machine code too long", .kind = VM_ABORT_TOO_LARGE },
    { .text = "hit mcode limit (retrying)", .kind = VM_ABORT_RESTART },
    { .text = "too many spill slots", .kind = VM_ABORT_TOO_LARGE },
    { .text = "inconsistent register allocation" },
    { .text = "NYI: cannot assemble IR instruction", .detail = DETAIL_NUMBER },
    { .text = "NYI: PHI shuffling too complex", .kind = VM_ABORT_TOO_LARGE },
    { .text = "NYI: register coalescing too complex", .kind = VM_ABORT_TOO_LARGE },
};

/* The instructions that some release cannot compile, by LuaJIT's numbers. */
static const char *const opcode_names[] = {
    [50] = "UCLO", [51] = "FNEW", [63] = "TSETM", [70] = "ITERN", [71] = "VARG", [72] = "ISNEXT",
};

static const struct abort_reason *find_reason(int reason)
{
    return (size_t)reason < ARRAY_LENGTH(reasons) ? &reasons[reason] : NULL;
}

enum vm_abort_kind vm_abort_kind(int reason)
{
    return find_reason(reason) ? find_reason(reason)->kind : VM_ABORT_FAILURE;
}

static const char *opcode_name(int opcode)
{
    return (size_t)opcode < ARRAY_LENGTH(opcode_names) ? opcode_names[opcode] : NULL;
}

static bool has_detail(const struct vm_abort *abort, enum abort_detail detail)
{
    return abort->has_number == (detail == DETAIL_OPCODE || detail == DETAIL_NUMBER) &&
           (abort->function != NULL) == (detail == DETAIL_FUNCTION);
}

void vm_describe_abort(const struct vm_abort *abort, char *out, size_t size)
{
    const struct abort_reason *reason = find_reason(abort->reason);
    if (!reason || !has_detail(abort, reason->detail))
        snprintf(out, size, "trace error %d", abort->reason);
    else if (reason->detail == DETAIL_NONE)
        snprintf(out, size, "%s", reason->text);
    else if (reason->detail == DETAIL_FUNCTION)
        snprintf(out, size, "%s %s", reason->text, abort->function);
    else if (reason->detail == DETAIL_OPCODE && opcode_name(abort->number))
        snprintf(out, size, "%s %s", reason->text, opcode_name(abort->number));
    else
        snprintf(out, size, "%s %d", reason->text, abort->number);
}
