/* check_luajit.h - the part of vm_check that is for LuaJIT. */
#ifndef LUATOP_VM_CHECK_LUAJIT_H
#define LUATOP_VM_CHECK_LUAJIT_H

#include "vm/api.h"

/*
 * Compares a private state, which has been identified, with what the collector relies on, and fills
 * in vm_facts. Returns NULL, or what does not match. It may raise an error.
 */
const char *vm_compare_luajit(lua_State *L);

#endif
