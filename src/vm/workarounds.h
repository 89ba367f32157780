/* workarounds.h - keeps a hook from setting off faults that early releases of 5.4 have. */
#ifndef LUATOP_VM_WORKAROUNDS_H
#define LUATOP_VM_WORKAROUNDS_H

#include "vm/frames.h"

__attribute__((weak)) int lua_isyieldable(lua_State *L);

enum {
    VM_TRACED_INSTRUCTION = 40 /* its offset in a thread of 5.4.0 */
};

/*
 * Before 5.4.4, a suspended coroutine keeps its status while it is being closed. After a line or
 * count event Lua takes that status for a yield by the hook, and abandons the __close handler. This
 * gives the thread the status that later releases do. Call it from the hook.
 */
static inline void vm_allow_steps_while_closing(lua_State *L)
{
    if (unlikely(vm_status(L) == LUA_YIELD) && VM_LAYOUT.version == VM_LUA_5_4 &&
        !lua_isyieldable(L) && *vm_hook_mask(L) & (LUA_MASKLINE | LUA_MASKCOUNT))
        ((uint8_t *)L)[VM_LAYOUT.thread.status] = LUA_OK;
}

/*
 * Before 5.4.7, a function is reported as called again when it is resumed after a hook has yielded
 * at its first instruction. Its frame then has the flag of that yield, which in 5.4.0 and 5.4.1 is
 * the bit that later marks a tail call.
 */
static inline bool vm_repeats_call(const lua_State *L, int event)
{
    const uint32_t yielded = event == LUA_HOOKCALL ? 0x60 << 16 : 0x40 << 16;
    return VM_LAYOUT.version == VM_LUA_5_4 && vm_mask_of_event(event) == LUA_MASKCALL &&
           vm_frame_flags(vm_top_record(L)) & yielded;
}

/*
 * To find line events, 5.4.0 keeps the address of the instruction that it traced last. If that is
 * in another function, as after a finalizer has failed, it reads out of bounds. This makes the next
 * instruction count as the start of a line instead. It is async-signal-safe.
 */
static inline void vm_forget_traced_instruction(lua_State *L)
{
    if (vm_facts.traces_by_address)
        *(uintptr_t *)((char *)L + VM_TRACED_INSTRUCTION) = UINTPTR_MAX;
}

/*
 * Only for 5.4.0, in a count event: whether Lua can safely look for a line event. The instruction
 * that it traced last must be in the running function, and that function must not be stripped.
 */
static inline bool vm_can_find_line(const lua_State *L)
{
    const void *proto = (const void *)vm_lua_proto(vm_top_record(L));
    const size_t code_count = (size_t)vm_int(proto, VM_LAYOUT.proto.counts + 2 * sizeof(int));
    const uintptr_t second = vm_word(proto, VM_LAYOUT.proto.code) + sizeof(uint32_t);
    return vm_word(proto, VM_LAYOUT.proto.lines) &&
           vm_word(L, VM_TRACED_INSTRUCTION) - second < code_count * sizeof(uint32_t);
}

#endif
