/* The hooks, compiled for Lua 5.3. */
#include "vm/versions/lua_5_3.h"
#define VM_LAYOUT vm_lua_5_3

#include "collector/fast_path.h"

const lua_Hook events_hooks_5_3[FAST_HOOK_COUNT] = FAST_HOOKS;
