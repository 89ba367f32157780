/* check.h - finds out which Lua is in this process, and compares it with its description. */
#ifndef LUATOP_VM_CHECK_H
#define LUATOP_VM_CHECK_H

#include "vm/api.h"

/* Marks a state as luatop's own, for code that watches lua_newstate. */
#define VM_PRIVATE_TAG ((void *)0x6C7561746F70)

/* A state for luatop's own use; NULL when memory runs out. */
lua_State *vm_private_state(void);

/*
 * Lets vm_check accept a LuaJIT, given a main thread of it. Without that it cannot tell whether it
 * may make a state: some builds print an error if they are given an allocator.
 */
void vm_allow_luajit(const lua_State *L);

/* An address within the program or library that holds this Lua, once that has been identified. */
const void *vm_own_code(void);

/*
 * Runs a small program in a state of its own, the first time that it is called. Returns what does
 * not match, or NULL if vm_facts is filled in and may be used.
 */
const char *vm_check(void);

#endif
