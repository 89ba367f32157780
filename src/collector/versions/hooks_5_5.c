/* The hooks, compiled for Lua 5.5. */
#include "vm/versions/lua_5_5.h"
#define VM_LAYOUT vm_lua_5_5

#include "collector/fast_path.h"

const lua_Hook events_hooks_5_5[FAST_HOOK_COUNT] = FAST_HOOKS;
