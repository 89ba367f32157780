#include "vm/jit_engine.h"

#include <stdatomic.h>

#include "vm/libraries.h"
#include "vm/lines.h"
#include "vm/running.h"
#include "vm/versions/luajit.h"

enum {
    EVENT_MASK = LUAJIT_HOOK_MASK + 2, /* in the global state: the events that may have a handler */
};

int32_t *vm_profile_mode(const lua_State *L)
{
    const size_t offset = vm_facts.profile_mode_offset;
    return offset ? (int32_t *)((uintptr_t)vm_state_of(L) + offset) : NULL;
}

void vm_look_for_handlers(const lua_State *L)
{
    *(uint8_t *)((uintptr_t)vm_state_of(L) + EVENT_MASK) = UINT8_MAX;
}

void vm_wrap_built_in(lua_State *L, int index, lua_CFunction wrapper, _Atomic(lua_CFunction) *stock)
{
    const lua_CFunction code = lua_tocfunction(L, index);
    const void *closure = lua_topointer(L, index);
    lua_CFunction known = NULL;
    if (code && code != wrapper && vm_byte(closure, vm_luajit.closure.is_c) > LUAJIT_C_FUNCTION &&
        (atomic_compare_exchange_strong(stock, &known, code) || known == code))
        *(lua_CFunction *)((uintptr_t)closure + vm_luajit.closure.code) = wrapper;
}

void vm_stop_compiling(lua_State *L)
{
    luaJIT_setmode(L, 0, VM_ENGINE_OFF);
    luaJIT_setmode(L, 0, VM_ENGINE_FLUSH);
}

/* Setting the mode makes LuaJIT fit its dispatch table to the mask, unless it has no compiler. */
void vm_count_instructions(lua_State *L, lua_Hook hook, bool is_wanted)
{
    volatile uint8_t *mask = vm_hook_mask(L);
    /* The instructions that are left lie before the count. Line events have been using them up. */
    (&vm_hook_counts(L)->period)[-1] = 1;
    *mask = (uint8_t)(is_wanted ? *mask | LUA_MASKCOUNT : *mask & ~LUA_MASKCOUNT);
    if (*vm_hook(L) != hook)
        *mask |= LUA_MASKCOUNT;
    if (vm_facts.has_compiler)
        luaJIT_setmode(L, 0, VM_ENGINE_OFF);
    else
        vm_facts.set_hook(L, *vm_hook(L), *mask, 1);
}

/* The code is 0 for any other value. */
static struct vm_closure read_function(lua_State *L, int index, bool is_lua)
{
    const struct vm_value function = { (uintptr_t)lua_topointer(L, index),
                                       is_lua ? VM_TAG_LUA_CLOSURE : VM_TAG_C_CLOSURE };
    struct vm_closure closure;
    const bool is_read = lua_type(L, index) == LUA_TFUNCTION &&
                         !vm_byte((const void *)function.bits, vm_luajit.closure.is_c) == is_lua &&
                         vm_read_closure(vm_own(), function, &closure);
    return is_read ? closure : (struct vm_closure){ 0 };
}

/* A position counts the function's header, which has the function's first line. */
void vm_find_place(lua_State *L, int index, int64_t position, struct vm_place *place)
{
    const uintptr_t address = read_function(L, index, true).code;
    struct vm_proto proto;
    if (!vm_read_proto(vm_own(), address, &proto) || proto.is_built_in || position < 0 ||
        position > proto.code_count)
        return;
    const uintptr_t next_instruction = proto.code + (size_t)position * sizeof(uint32_t);
    *place = (struct vm_place){
        .chunk = proto.source,
        .function_line = (uint32_t)proto.line,
        .line =
            position ? vm_line_before(vm_own(), address, next_instruction) : (uint32_t)proto.line,
    };
}

void vm_name_in_library(lua_State *L, int index, char name[VM_NAME_SIZE])
{
    const uintptr_t code = read_function(L, index, false).code;
    struct vm_libraries none = { 0 };
    *name = '\0';
    if (code && vm_libraries_init(&none))
        vm_name_by_library(&none, vm_own(), (uintptr_t)vm_state_of(L), &code, 1, name);
    vm_libraries_free(&none);
}
