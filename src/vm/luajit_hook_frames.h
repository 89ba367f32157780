/*
 * luajit_hook_frames.h - the frames of a LuaJIT in this process, as its hook finds them. It is only
 * for frames.h, and for the hook's own file.
 *
 * A frame is a place in the thread's stack of values, its *base*. The two slots beneath that hold
 * its function and a link to its caller. A vararg function moves itself above its arguments once it
 * has been called, and is known here by its first frame throughout.
 */
#ifndef LUATOP_VM_LUAJIT_HOOK_FRAMES_H
#define LUATOP_VM_LUAJIT_HOOK_FRAMES_H

#include "vm/luajit/bytecode.h"
#include "vm/running.h"

/* The low bits of a link. Without either of the lowest two, it is the caller's next instruction. */
enum {
    VM_LINK_KIND = 7,
    VM_LINK_NOT_LUA = 3,
    VM_LINK_FROM_C = 1, /* with or without the third bit */
    VM_LINK_FROM_METAMETHOD = 2,
    VM_LINK_FROM_VARARGS = 3,
    VM_BASE_FRAME_SIZE = 2 * LUAJIT_SLOT_SIZE,
};

static inline uintptr_t vm_slot_below(uintptr_t base, size_t count)
{
    return vm_word((const void *)(base - count * LUAJIT_SLOT_SIZE), 0);
}

static inline uintptr_t vm_link_at(uintptr_t base)
{
    return vm_slot_below(base, 1);
}

static inline const void *vm_function_at(uintptr_t base)
{
    return (const void *)luajit_address_of(vm_slot_below(base, 2));
}

/* False too for a frame that has a thread in place of a function. */
static inline bool vm_is_lua_at(uintptr_t base)
{
    return !vm_byte(vm_function_at(base), vm_luajit.closure.is_c);
}

/* Whether lua_call or its like has made the frame. */
static inline bool vm_is_called_from_c_at(uintptr_t base)
{
    return (vm_link_at(base) & VM_LINK_NOT_LUA) == VM_LINK_FROM_C;
}

static inline uintptr_t vm_lowest_base(const lua_State *L)
{
    return vm_word(L, vm_luajit.thread.stack) + VM_BASE_FRAME_SIZE;
}

/* The number that layout.h gives a frame. `fields` is the thread at `address`, or a copy. */
static inline uintptr_t vm_number_of_base(uintptr_t address, const void *fields, uintptr_t base)
{
    return vm_frame_in_array(address, (base - vm_lowest_base(fields)) / LUAJIT_SLOT_SIZE);
}

static inline uintptr_t vm_first_base(uintptr_t base)
{
    const uintptr_t link = vm_link_at(base);
    return (link & VM_LINK_KIND) == VM_LINK_FROM_VARARGS ? base - (link - VM_LINK_FROM_VARARGS)
                                                         : base;
}

static inline uintptr_t vm_top_base(const lua_State *L)
{
    return vm_first_base(vm_word(L, vm_luajit.thread.frame));
}

/* The frame that the link leads to. It has the caller's registers, even if that has moved itself.
 */
static inline uintptr_t vm_linked_base(uintptr_t base)
{
    const uintptr_t link = vm_link_at(base);
    if (link & VM_LINK_NOT_LUA)
        return base - (link & ~(uintptr_t)VM_LINK_KIND);
    const size_t registers = luajit_operand_a(((const uint32_t *)link)[-1]);
    return base - registers * LUAJIT_SLOT_SIZE - VM_BASE_FRAME_SIZE;
}

/* Passes over the frames without a function that LuaJIT makes for errors, but for the lowest. */
static inline uintptr_t vm_base_of_caller(uintptr_t base)
{
    for (;;) {
        const bool is_called_by_lua = !(vm_link_at(base) & VM_LINK_NOT_LUA);
        base = vm_first_base(vm_linked_base(base));
        if (is_called_by_lua ||
            vm_byte(vm_function_at(base), LUAJIT_OBJECT_TYPE) == LUAJIT_FUNCTION ||
            luajit_type_of(vm_link_at(base)) == LUAJIT_NIL)
            return base;
    }
}

/* The next instruction of the Lua function that has called the frame; 0 if none has. */
static inline uintptr_t vm_return_address_at(uintptr_t base)
{
    const uintptr_t link = vm_link_at(base);
    if (!(link & VM_LINK_NOT_LUA))
        return link;
    const bool is_metamethod =
        (link & VM_LINK_KIND) == VM_LINK_FROM_METAMETHOD && vm_is_lua_at(vm_linked_base(base));
    return is_metamethod ? vm_slot_below(base, 3) : 0;
}

/* For a line event. */
static inline int vm_line_of_event(const lua_Debug *event)
{
    return vm_int(event, 5 * sizeof(void *));
}

/* As vm_read_closure gives it. */
static inline uintptr_t vm_c_function_at(uintptr_t base)
{
    const void *closure = vm_function_at(base);
    const uint8_t number = vm_byte(closure, vm_luajit.closure.is_c);
    const bool is_assembly =
        number != LUAJIT_C_FUNCTION &&
        !luajit_operand_a((uint32_t)vm_int(vm_pointer(closure, LUAJIT_CLOSURE_HEADER), 0));
    return is_assembly ? LUAJIT_NO_OBJECT | number : vm_word(closure, vm_luajit.closure.code);
}

#endif
