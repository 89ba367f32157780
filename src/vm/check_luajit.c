#include "vm/check_luajit.h"

#include "vm/frames.h"
#include "vm/jit_engine.h"

__attribute__((weak)) int luaopen_jit(lua_State *L);

enum {
    /* The global state, the compiler's state, its counters and the dispatch table are one block. */
    LARGEST_STATES = 16 * 1024,
    COUNTERS_SIZE = 128,
    OPENRESTY_TAIL = 32,    /* some of its releases add that much to the compiler's state */
    SHORTEST_DISPATCH = 64, /* entries */
    LARGEST_CODE = 16 << 20,
};

/* The last fields of the compiler's state. */
struct profiler_fields {
    uintptr_t previous_function;
    int32_t previous_line, mode;
};

static bool is_code_of_luajit(uintptr_t word)
{
    const uintptr_t distance = word - (uintptr_t)luaJIT_setmode + LARGEST_CODE;
    return word > UINT16_MAX && distance < 2 * (size_t)LARGEST_CODE;
}

/* The dispatch table is the first long run of addresses of code. 0 if there is none. */
static size_t find_dispatch(const struct vm_global *state)
{
    size_t run = 0;
    for (size_t offset = 0; offset < LARGEST_STATES; offset += sizeof(void *)) {
        run = is_code_of_luajit(vm_word(state, offset)) ? run + 1 : 0;
        if (run == SHORTEST_DISPATCH)
            return offset - (run - 1) * sizeof(void *);
    }
    return 0;
}

static bool holds(const struct vm_global *state, size_t offset, struct profiler_fields fields)
{
    return memcmp((const char *)state + offset, &fields, sizeof fields) == 0;
}

/*
 * Starting a trace sets the previous line to -1, and only fields that change just so are believed.
 * The loop cannot be compiled, so no machine code is made.
 */
static void find_profile_mode(lua_State *L)
{
    const struct vm_global *state = vm_state_of(L);
    const size_t dispatch = find_dispatch(state);
    if (!dispatch || !luaopen_jit)
        return;
    const size_t usual = dispatch - COUNTERS_SIZE - sizeof(struct profiler_fields);
    const size_t offset =
        holds(state, usual, (struct profiler_fields){ 0 }) ? usual : usual - OPENRESTY_TAIL;
    if (!holds(state, offset, (struct profiler_fields){ 0 }))
        return;
    luaopen_jit(L);
    if (luaL_loadstring(L, "for _ = 1, 80 do local _ = function() end end") == LUA_OK &&
        api_pcall(L, 0, 0, 0) == LUA_OK &&
        holds(state, offset, (struct profiler_fields){ .previous_line = -1 }))
        vm_facts.profile_mode_offset = offset + offsetof(struct profiler_fields, mode);
}

const char *vm_compare_luajit(lua_State *L)
{
    find_profile_mode(L);
    return NULL;
}
