/* facts.h - what vm_check has found out about the Lua in this process. */
#ifndef LUATOP_VM_FACTS_H
#define LUATOP_VM_FACTS_H

#include "vm/common_api.h"
#include "vm/finalizers.h"

/* What a heap walk needs of the sizes that patches and compilers change. */
struct vm_heap_facts {
    const char *refusal; /* NULL if the rest is valid */
    size_t table_size, table_metatable;
    uintptr_t no_nodes; /* what every table without a hash part points to */
    size_t hint_flag;   /* the offset of the byte that says that an array's count is a hint, or 0 */
    size_t userdata_headers[2]; /* without user values, and less those */
    size_t upvalue_size, frame_size;
    size_t stack_margin; /* bytes past the last slot that a thread points to */
};

struct vm_facts {
    struct vm_layout layout;
    size_t thread_block_size;
    size_t thread_offset; /* from the start of that block to the lua_State */
    /* These count from the start of a lua_State; on LuaJIT, from that of the global state. */
    size_t hook_offset, hook_mask_offset, hook_count_offset, message_handler_offset;
    ptrdiff_t spare_pointer_offset; /* this one counts from the global state */
    /* A luaL_Buffer that is larger calls the allocator itself, for a block that stays its own. */
    size_t stack_buffer_size;
    bool traces_by_address;     /* 5.4.0; see vm_forget_traced_instruction */
    size_t profile_mode_offset; /* in LuaJIT's global state; 0 without one. See jit_engine.h */
    bool has_compiler;          /* it is a LuaJIT that was built with its JIT */
    struct vm_finalizer_signs finalizer_signs;
    struct vm_heap_facts heap;
    char release[24];    /* such as "Lua 5.4.4" */
    lua_CFunction yield; /* coroutine.yield */
    /* lua_sethook, taken before the collector intercepts it. */
    void (*set_hook)(lua_State *L, lua_Hook hook, int mask, int count);
    int (*pcall)(lua_State *L, int arguments, int results, int handler); /* likewise, on LuaJIT */
};

extern struct vm_facts vm_facts __attribute__((visibility("hidden")));

/*
 * The layout that inline code reads. A file that is compiled for one version defines this first, so
 * that the offsets become constants. What differs among a version's releases comes from vm_facts.
 */
#ifndef VM_LAYOUT
#define VM_LAYOUT vm_facts.layout
#endif

static inline bool vm_runs_luajit(void)
{
    return vm_is_luajit(&VM_LAYOUT);
}

static inline struct vm vm_own(void)
{
    return (struct vm){ &vm_facts.layout, NULL };
}

#endif
