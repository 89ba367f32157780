/* The hooks, compiled for Lua 5.1. */
#include "vm/versions/lua_5_1.h"
#define VM_LAYOUT vm_lua_5_1

#include "collector/fast_path.h"

const lua_Hook events_hooks_5_1[FAST_HOOK_COUNT] = FAST_HOOKS;
