#include "vm/call_site.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/bytecode.h"
#include "vm/code.h"

enum {
    LONGEST_CALL = 4096, /* instructions, from loading a function to calling it */
    FIRST_ARITHMETIC_EVENT = 6,
};

struct caller {
    struct vm vm;
    struct vm_proto proto;
    bool fields_only;
    int first, count; /* of the instructions in `code`, the last of which is the call */
    struct vm_instruction *code;
};

/* The next four give the address of a Lua string, or 0. */

static uintptr_t local_name(const struct caller *caller, unsigned index, int pc)
{
    struct vm_locals locals = { 0 };
    while (vm_next_local(caller->vm, &caller->proto, &locals) && locals.local.start_pc <= pc)
        if (pc < locals.local.end_pc && index-- == 0)
            return locals.local.name;
    return 0;
}

/* A key that does not fit in an operand is loaded into a register just before it is used. */
static uintptr_t key_name(const struct caller *caller, struct vm_operand key, int at)
{
    if (key.is_constant)
        return vm_string_constant(caller->vm, &caller->proto, key.index);
    const struct vm_instruction *load = &caller->code[MAX(at - 1, 0)];
    return load->opcode == OP_LOADK && load->a == key.index
               ? vm_string_constant(caller->vm, &caller->proto, load->wide)
               : 0;
}

static uintptr_t loaded_name(const struct caller *caller, int at)
{
    const struct vm_instruction *load = &caller->code[at];
    switch (load->opcode) {
    case OP_MOVE:
        return caller->fields_only ? 0 : local_name(caller, load->b.index, caller->first + at);
    case OP_GETUPVAL:
        return caller->fields_only ? 0 : vm_upvalue_name(caller->vm, &caller->proto, load->b.index);
    case OP_GETGLOBAL:
        return vm_string_constant(caller->vm, &caller->proto, load->wide);
    case OP_GETTABUP:
    case OP_GETTABLE:
    case OP_GETFIELD:
    case OP_SELF:
        return key_name(caller, load->c, at);
    default:
        return 0;
    }
}

/*
 * Arguments go into higher registers, so the last instruction with the call's own register loads
 * the function. A load that a jump can skip, as that of g in `(f or g)(x)`, says nothing.
 */
static uintptr_t callee_name(const struct caller *caller)
{
    const struct vm_instruction *code = caller->code;
    int load = -1;
    for (int at = caller->count - 2; at >= 0; at--) {
        if (code[at].opcode == OP_JMP) {
            if (load >= 0 && at + code[at].jump == load)
                return 0;
        } else if (load < 0 && code[at].a == code[caller->count - 1].a &&
                   code[at].opcode != OP_EXTRAARG) {
            load = at;
        }
    }
    return load >= 0 ? loaded_name(caller, load) : 0;
}

/* For an instruction other than a call: the name that Lua's tracebacks give what it calls. */
static const char *implicit_call_name(const struct vm_instruction *instruction)
{
    static const char *const arithmetic[] = { "add",  "sub",  "mul", "mod",  "pow", "div",
                                              "idiv", "band", "bor", "bxor", "shl", "shr" };
    static const struct {
        enum vm_opcode first, last;
        const char *name;
    } others[] = {
        { OP_GETTABUP, OP_GETFIELD, "index" },
        { OP_SELF, OP_SELF, "index" },
        { OP_SETTABUP, OP_SETFIELD, "newindex" },
        { OP_GETGLOBAL, OP_GETGLOBAL, "index" },
        { OP_SETGLOBAL, OP_SETGLOBAL, "newindex" },
        { OP_UNM, OP_UNM, "unm" },
        { OP_BNOT, OP_BNOT, "bnot" },
        { OP_LEN, OP_LEN, "len" },
        { OP_CONCAT, OP_CONCAT, "concat" },
        { OP_CLOSE, OP_CLOSE, "close" },
        { OP_RETURN, OP_RETURN, "close" },
        { OP_EQ, OP_EQ, "eq" },
        { OP_LT, OP_LT, "lt" },
        { OP_LTI, OP_LTI, "lt" },
        { OP_GTI, OP_GTI, "lt" },
        { OP_LE, OP_LE, "le" },
        { OP_LEI, OP_LEI, "le" },
        { OP_GEI, OP_GEI, "le" },
        { OP_TFORCALL, OP_TFORCALL, VM_LOOP_ITERATOR },
    };
    const unsigned opcode = instruction->opcode;
    const unsigned event = instruction->c.index - (unsigned)FIRST_ARITHMETIC_EVENT;
    if (vm_is_arithmetic(opcode))
        return arithmetic[opcode - OP_ADD];
    if (opcode >= OP_MMBIN && opcode <= OP_MMBINK && event < ARRAY_LENGTH(arithmetic))
        return arithmetic[event];
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (opcode >= others[i].first && opcode <= others[i].last)
            return others[i].name;
    return "";
}

void vm_name_by_call_site(struct vm vm, uintptr_t caller_proto, uintptr_t next_instruction,
                          bool fields_only, char name[VM_NAME_SIZE])
{
    struct caller caller = { .vm = vm, .fields_only = fields_only };
    *name = '\0';
    if (!vm_read_proto(vm, caller_proto, &caller.proto))
        return;
    const size_t pc = (next_instruction - caller.proto.code) / sizeof(uint32_t) - 1;
    if (pc >= (size_t)caller.proto.code_count)
        return;
    caller.count = (int)MIN(pc + 1, LONGEST_CALL);
    caller.first = (int)pc + 1 - caller.count;
    caller.code = vm_decode(vm, &caller.proto, caller.first, caller.count);
    if (!caller.code)
        return;
    const struct vm_instruction *call = &caller.code[caller.count - 1];
    if (call->opcode == OP_CALL || call->opcode == OP_TAILCALL)
        vm_read_string(vm, callee_name(&caller), name, VM_NAME_SIZE);
    else
        snprintf(name, VM_NAME_SIZE, "%s", implicit_call_name(call));
    free(caller.code);
}
