/*
 * jit_engine.h - the few things that the collector changes in a LuaJIT of its own process, for
 * which LuaJIT has no API. They need vm_check to have passed.
 */
#ifndef LUATOP_VM_JIT_ENGINE_H
#define LUATOP_VM_JIT_ENGINE_H

#include "vm/api.h"
#include "vm/definitions.h"

__attribute__((weak)) int luaJIT_setmode(lua_State *L, int index, int mode);

/* Its modes for the whole state. */
enum {
    VM_ENGINE_OFF = 0,
    VM_ENGINE_ON = 0x100,
    VM_ENGINE_FLUSH = 0x200,
};

/* Whether the Lua of this process is any LuaJIT. It needs no check. */
static inline bool vm_has_luajit(void)
{
    return luaJIT_setmode;
}

/*
 * The state's setting by which LuaJIT's own profiler has the compiler mark changes of function or
 * of line in each trace: 'f', 'l' or 0. It starts no timer. NULL if the build has none.
 */
int32_t *vm_profile_mode(const lua_State *L);

/* The keys of the handlers that jit.attach keeps in a table of the registry. */
#define VM_EVENT_HANDLERS "_VMEVENTS"
enum {
    VM_EVENT_BYTECODE = 0x1C418,  /* a function has been parsed */
    VM_EVENT_TRACE = -0x69375CC8, /* a trace is started, finished or aborted */
};

/* Call it after adding a handler, since LuaJIT remembers that an event had none. */
void vm_look_for_handlers(const lua_State *L);

/*
 * Has the built-in function at a stack index run `wrapper`, and keep its identity. `stock` gets the
 * code that it had. Any other value is left alone.
 */
void vm_wrap_built_in(lua_State *L, int index, lua_CFunction wrapper,
                      _Atomic(lua_CFunction) *stock);

/* Turns the JIT off, and drops what it has compiled. Not for a finalizer. */
void vm_stop_compiling(lua_State *L);

/*
 * From `hook`: asks for a count event at each instruction, or for none. Unlike lua_sethook, it
 * leaves a hook in place that a signal handler has just set. It also turns the JIT off.
 */
void vm_count_instructions(lua_State *L, lua_Hook hook, bool is_wanted);

/* Where in its chunk an instruction is. `chunk` is a string, for vm_read_string. */
struct vm_place {
    uintptr_t chunk;
    uint32_t function_line, line;
};

/*
 * For a function at a stack index and a position in it, as an event gives them. It leaves `place`
 * alone for a built-in.
 */
void vm_find_place(lua_State *L, int index, int64_t position, struct vm_place *place);

/* The name that the function at a stack index has in a library, or "". */
void vm_name_in_library(lua_State *L, int index, char name[VM_NAME_SIZE]);

#endif
