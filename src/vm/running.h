/* running.h - what the collector asks of the Lua in its own process, once vm_check has agreed. */
#ifndef LUATOP_VM_RUNNING_H
#define LUATOP_VM_RUNNING_H

#include "base/unlikely.h"
#include "vm/check.h"
#include "vm/opcodes.h"

/* The index of the instruction that a Lua function is at. */
static inline uint32_t vm_position(const struct vm_frame *frame)
{
    return (uint32_t)(frame->next_instruction - frame->function->closure->proto->code - 1);
}

/*
 * Whether a caller is a Lua function, at an instruction that calls nothing on its fast path. The
 * frame's flag decides, not its function: before 5.4.4, lua_close runs __close handlers on top of
 * frames whose functions it has overwritten.
 */
static inline bool vm_calls_implicitly(const struct vm_frame *caller)
{
    if (caller->flags & VM_FRAME_IS_C)
        return false;
    const unsigned opcode = vm_opcode(caller->next_instruction[-1]);
    return opcode != OP_CALL && opcode != OP_TAILCALL && opcode != OP_TFORCALL;
}

/*
 * Before 5.4.4, a suspended coroutine keeps its status while it is being closed. After a line or
 * count event Lua takes that status for a yield by the hook, and abandons the __close handler. This
 * gives the thread the status that later releases do. Call it from the hook.
 */
static inline void vm_allow_steps_while_closing(lua_State *L)
{
    if (unlikely(vm_thread(L)->status == LUA_YIELD) && !lua_isyieldable(L) &&
        lua_gethookmask(L) & (LUA_MASKLINE | LUA_MASKCOUNT))
        ((struct vm_thread *)L)->status = LUA_OK;
}

#endif
