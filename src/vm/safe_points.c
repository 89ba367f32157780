#include "vm/safe_points.h"

#include "vm/api.h"

/* Options of lua_gc. */
enum {
    GC_STOP = 0,
    GC_COLLECT = 2,
};

static int collect(lua_State *L)
{
    lua_gc(L, GC_COLLECT, 0);
    return 0;
}

/* 5.1 stops its gc by setting the largest threshold, and every collection sets a new one. */
void vm_collect_garbage(lua_State *L)
{
    const bool must_stop_again = VM_LAYOUT.version == VM_LUA_5_1 &&
                                 (intptr_t)vm_word(vm_state_of(L), VM_LAYOUT.global.heap) < 0;
    api_protect(L, collect, NULL);
    if (must_stop_again)
        lua_gc(L, GC_STOP, 0);
}
