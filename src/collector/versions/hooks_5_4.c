/* The hooks, compiled for Lua 5.4. */
#include "vm/versions/lua_5_4.h"
#define VM_LAYOUT vm_lua_5_4

#include "collector/fast_path.h"

const lua_Hook events_hooks_5_4[FAST_HOOK_COUNT] = FAST_HOOKS;
