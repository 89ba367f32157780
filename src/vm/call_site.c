#include "vm/call_site.h"

#include <stdio.h>

#include "base/array.h"
#include "vm/code.h"
#include "vm/opcodes.h"

enum {
    LONGEST_CALL = 4096, /* instructions, from loading a function to calling it */
    MOST_LOCALS = INT16_MAX,
    FIRST_ARITHMETIC_EVENT = 6,
};

struct caller {
    struct memory_cache *memory;
    struct vm_proto proto;
    bool fields_only;
};

static bool read_instruction(const struct caller *caller, int pc, uint32_t *instruction)
{
    return pc >= 0 && vm_item(caller->memory, caller->proto.code, pc, instruction);
}

/* The next four give the address of a Lua string, or 0. */

static uintptr_t local_name(const struct caller *caller, unsigned index, int pc)
{
    struct vm_local local;
    for (int i = 0;
         i < caller->proto.local_count && i < MOST_LOCALS &&
         vm_item(caller->memory, caller->proto.locals, i, &local) && local.start_pc <= pc;
         i++)
        if (pc < local.end_pc && index-- == 0)
            return (uintptr_t)local.name;
    return 0;
}

/* A key that does not fit in an operand is loaded into a register just before it is used. */
static uintptr_t key_in_register(const struct caller *caller, unsigned index, int pc)
{
    uint32_t load;
    return read_instruction(caller, pc - 1, &load) && vm_opcode(load) == OP_LOADK &&
                   vm_operand_a(load) == index
               ? vm_string_constant(caller->memory, &caller->proto, vm_operand_bx(load))
               : 0;
}

static uintptr_t loaded_name(const struct caller *caller, uint32_t load, int pc)
{
    const unsigned opcode = vm_opcode(load);
    if (caller->fields_only && (opcode == OP_MOVE || opcode == OP_GETUPVAL))
        return 0;
    if (opcode == OP_MOVE)
        return local_name(caller, vm_operand_b(load), pc);
    if (opcode == OP_GETUPVAL)
        return vm_upvalue_name(caller->memory, &caller->proto, vm_operand_b(load));
    if (opcode == OP_GETTABUP || opcode == OP_GETFIELD || (opcode == OP_SELF && vm_operand_k(load)))
        return vm_string_constant(caller->memory, &caller->proto, vm_operand_c(load));
    return opcode == OP_GETTABLE || opcode == OP_SELF
               ? key_in_register(caller, vm_operand_c(load), pc)
               : 0;
}

/*
 * Arguments go into higher registers, so the last instruction with the call's own register loads
 * the function. A load that a jump can skip, as that of g in `(f or g)(x)`, says nothing.
 */
static uintptr_t callee_name(const struct caller *caller, uint32_t call, int call_pc)
{
    uintptr_t name = 0;
    int load_pc = -1;
    uint32_t instruction;
    for (int pc = call_pc - 1;
         call_pc - pc < LONGEST_CALL && read_instruction(caller, pc, &instruction); pc--) {
        if (vm_opcode(instruction) == OP_JMP) {
            if (load_pc >= 0 && pc + vm_operand_sj(instruction) == load_pc)
                return 0;
        } else if (load_pc < 0 && vm_operand_a(instruction) == vm_operand_a(call) &&
                   vm_opcode(instruction) != OP_EXTRAARG) {
            load_pc = pc;
            name = loaded_name(caller, instruction, pc);
        }
    }
    return name;
}

/* For an instruction other than a call: the name that Lua's tracebacks give what it calls. */
static const char *implicit_call_name(uint32_t instruction)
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
    const unsigned opcode = vm_opcode(instruction);
    const unsigned event = vm_operand_c(instruction) - FIRST_ARITHMETIC_EVENT;
    if (opcode >= OP_MMBIN && opcode <= OP_MMBINK && event < ARRAY_LENGTH(arithmetic))
        return arithmetic[event];
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (opcode >= others[i].first && opcode <= others[i].last)
            return others[i].name;
    return "";
}

void vm_name_by_call_site(struct memory_cache *memory, uintptr_t caller_proto,
                          uintptr_t next_instruction, bool fields_only, char name[VM_NAME_SIZE])
{
    struct caller caller = { .memory = memory, .fields_only = fields_only };
    uint32_t call;
    *name = '\0';
    if (!vm_read_proto(memory, caller_proto, &caller.proto))
        return;
    const size_t pc = (next_instruction - (uintptr_t)caller.proto.code) / sizeof call - 1;
    if (pc >= (size_t)caller.proto.code_count || !read_instruction(&caller, (int)pc, &call))
        return;
    if (vm_opcode(call) == OP_CALL || vm_opcode(call) == OP_TAILCALL)
        vm_read_string(memory, callee_name(&caller, call, (int)pc), name, VM_NAME_SIZE);
    else
        snprintf(name, VM_NAME_SIZE, "%s", implicit_call_name(call));
}
