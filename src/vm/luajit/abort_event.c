#include "vm/luajit/abort_event.h"

#include <stdlib.h>

#include "vm/facts.h"
#include "vm/luajit/bytecode.h"
#include "vm/luajit/running.h"

enum {
    FIRST_SOUND_RELEASE = 1704067200, /* by 2024, OpenResty had taken the fix over too */
    MOST_FRAMES = 256,
};

/* A release is numbered by the time of its last change. Earlier ones are all 0-beta3. */
bool luajit_abort_event_is_sound(void)
{
    const char *number = strrchr(vm_facts.release, '.');
    return number && strtoll(number + 1, NULL, 10) >= FIRST_SOUND_RELEASE;
}

static bool has_tail_call(uintptr_t address, struct luajit_outermost *outermost)
{
    struct vm_proto proto;
    if (!vm_read_proto(vm_own(), address, &proto))
        return true;
    if (address == outermost->proto && proto.code_count == outermost->code_count)
        return outermost->has_tail_call;
    *outermost = (struct luajit_outermost){ address, proto.code_count, false };
    for (int i = 0; i < proto.code_count; i++) {
        const enum luajit_opcode opcode = luajit_opcode_of(((const uint32_t *)proto.code)[i]);
        outermost->has_tail_call |= opcode == BC_CALLMT || opcode == BC_CALLT;
    }
    return outermost->has_tail_call;
}

/*
 * A trace never returns through a protected call that it has not made, and no error passes one. A
 * message handler runs while the frames are still there, and LuaJIT reports the abort then.
 */
bool luajit_trace_keeps_lua_frame(lua_State *L, struct luajit_outermost *outermost)
{
    struct lua_thread thread;
    struct luajit_frame frame;
    if (!vm_read_thread(vm_own(), (uintptr_t)L, &thread))
        return false;
    struct luajit_place place = { .base = thread.frame };
    uintptr_t entry = thread.handler, last_proto = 0;
    bool is_beneath_protection = false, has_message_handler = false;
    for (int depth = 0; luajit_has_frame(&thread, &place); depth++) {
        if (depth == MOST_FRAMES || !luajit_next_frame(vm_own(), &thread, &place, &frame))
            return false;
        if (frame.proto && is_beneath_protection)
            return true;
        const int32_t handler =
            frame.caller == LUAJIT_CALLED_BY_C ? luajit_next_entry(NULL, &entry) : 0;
        if (frame.proto) {
            last_proto = frame.proto;
            has_message_handler = frame.is_protected && handler > 0;
        }
        is_beneath_protection |= depth > 0 && frame.is_protected; /* the first is the handler's */
    }
    return has_message_handler && !has_tail_call(last_proto, outermost);
}

/* A position counts the function's header, at which the depth of calls is checked. */
bool luajit_step_keeps_lua_frame(lua_State *L, int index, int64_t position)
{
    struct vm_closure closure;
    struct vm_proto proto;
    const void *function = lua_topointer(L, index);
    if (lua_type(L, index) != LUA_TFUNCTION || vm_byte(function, vm_facts.layout.closure.is_c) ||
        !vm_read_closure(vm_own(), (struct vm_value){ (uintptr_t)function, VM_TAG_LUA_CLOSURE },
                         &closure) ||
        !vm_read_proto(vm_own(), closure.code, &proto) || position < 0 ||
        position > proto.code_count)
        return false;
    if (position == 0)
        return true;
    const enum luajit_opcode opcode =
        luajit_opcode_of(((const uint32_t *)proto.code)[position - 1]);
    return opcode == BC_UCLO || opcode == BC_FNEW || opcode == BC_TSETM ||
           (opcode > BC_ITERC && opcode < BC_FORI) || (opcode >= BC_FORL && opcode <= BC_JMP);
}
