/* The hooks, compiled for Lua 5.2. */
#include "vm/versions/lua_5_2.h"
#define VM_LAYOUT vm_lua_5_2

#include "collector/fast_path.h"

const lua_Hook events_hooks_5_2[FAST_HOOK_COUNT] = FAST_HOOKS;
