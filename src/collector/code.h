/*
 * code.h - reads a function's bytecode: its hash, and what the lines and opcodes modes need.
 *
 * A step in either mode is just the index of an instruction. The reader is sent, once, the line or
 * opcode of each.
 */
#ifndef LUATOP_COLLECTOR_CODE_H
#define LUATOP_COLLECTOR_CODE_H

#include "collector/stream.h"
#include "vm/layout.h"
#include "vm/opcodes.h"

/* The instruction that a Lua function is at. */
static inline uint32_t code_position(const struct vm_frame *frame)
{
    return (uint32_t)(frame->next_instruction - frame->function->closure->proto->code - 1);
}

/* Whether a caller is a Lua function, at an instruction that calls nothing on its fast path. */
static inline bool code_calls_implicitly(const struct vm_frame *caller)
{
    if (caller->function->tag != VM_TAG_LUA_CLOSURE)
        return false;
    const unsigned opcode = vm_opcode(caller->next_instruction[-1]);
    return opcode != OP_CALL && opcode != OP_TAILCALL && opcode != OP_TFORCALL;
}

#endif
