#include "vm/check_luajit.h"

#include <stdio.h>

#include "vm/frames.h"
#include "vm/identify.h"
#include "vm/jit_engine.h"
#include "vm/state_facts.h"

__attribute__((weak)) int luaopen_jit(lua_State *L);
__attribute__((weak)) void lua_sethook(lua_State *L, lua_Hook hook, int mask, int count);
__attribute__((weak)) int lua_pcall(lua_State *L, int arguments, int results, int handler);

enum {
    /* The global state, the compiler's state, its counters and the dispatch table are one block. */
    LARGEST_STATES = 16 * 1024,
    COUNTERS_SIZE = 128,
    OPENRESTY_TAIL = 32,    /* some of its releases add that much to the compiler's state */
    SHORTEST_DISPATCH = 64, /* entries */
    LARGEST_CODE = 16 << 20,

    GLOBAL_STATE_SEARCH = 1024, /* bytes */
    ODD_COUNT = 0x5A5A5A,
    TRUE_TYPE = 2, /* as in enum luajit_type */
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

/* Where `wanted` lies in the global state; 0 if nowhere. */
static size_t offset_of(const lua_State *L, const void *wanted, size_t size)
{
    const char *state = (const char *)vm_state_of(L);
    const char *found = memmem(state, GLOBAL_STATE_SEARCH, wanted, size);
    return found ? (size_t)(found - state) : 0;
}

static void idle_hook(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
}

/* The instructions left, the count and the hook lie in that order. */
static bool hooks_match(lua_State *L)
{
    const struct {
        int counts[2];
        lua_Hook hook;
    } wanted = { { ODD_COUNT, ODD_COUNT }, idle_hook };
    lua_sethook(L, idle_hook, LUA_MASKCOUNT, ODD_COUNT);
    const size_t offset = offset_of(L, &wanted, sizeof wanted);
    vm_facts.hook_count_offset = offset + sizeof(int);
    vm_facts.hook_offset = offset + sizeof wanted.counts;
    vm_facts.hook_mask_offset = LUAJIT_HOOK_MASK;
    vm_facts.set_hook = lua_sethook;
    const bool is_match = offset && *vm_hook_mask(L) == LUA_MASKCOUNT;
    lua_sethook(L, NULL, 0, 0);
    return is_match;
}

/* Each type has a metatable in one array, and false comes just before true. */
static bool find_spare_pointer(lua_State *L)
{
    lua_pushboolean(L, true);
    lua_createtable(L, 0, 0);
    const void *const metatables[] = { lua_topointer(L, -1), lua_topointer(L, -1) };
    lua_setmetatable(L, -2);
    const size_t offset = offset_of(L, metatables, sizeof metatables);
    vm_facts.spare_pointer_offset =
        (ptrdiff_t)(offset + (LUAJIT_TABLE - TRUE_TYPE + 1) * sizeof(void *));
    return offset && !*vm_spare_pointer(L);
}

static bool objects_match(lua_State *L)
{
    const char *object = (const char *)api_new_userdata(L, 0) - VM_LUAJIT_USERDATA_SIZE;
    const lua_State *thread = lua_newthread(L);
    vm_facts.thread_block_size = (uintptr_t)vm_state_of(L) - (uintptr_t)L;
    return vm_byte(object, LUAJIT_OBJECT_TYPE) == LUAJIT_USERDATA &&
           vm_pointer(vm_state_of(L), VM_LUAJIT_OBJECTS) == thread &&
           vm_is_thread_of(thread, vm_state_of(L)) && vm_top_frame(thread) == vm_base_frame(thread);
}

/* Called by a chunk, whose function is its argument. */
static int check_frames(lua_State *L)
{
    const struct vm_call call = vm_frame_call(L, vm_top_record(L));
    lua_pushboolean(L, call.function == (uintptr_t)check_frames && call.caller_proto &&
                           call.caller_proto == vm_closure_proto(lua_topointer(L, 1)) &&
                           !vm_is_marked(vm_header(call.caller_proto)) &&
                           vm_callee(vm_caller(vm_top_frame(L))) == vm_top_frame(L));
    return 1;
}

static bool frames_match(lua_State *L)
{
    if (luaL_loadstring(L, "local check, chunk = ... return (check(chunk))") != LUA_OK)
        return false;
    api_push_function(L, check_frames);
    lua_pushvalue(L, -2);
    return api_pcall(L, 2, 1, 0) == LUA_OK && lua_toboolean(L, -1);
}

static bool find_yield(lua_State *L)
{
    api_open_coroutines(L);
    lua_getfield(L, -1, "yield");
    const struct vm_value yield = { (uintptr_t)lua_topointer(L, -1), VM_TAG_C_CLOSURE };
    struct vm_closure closure = { 0 };
    vm_read_closure(vm_own(), yield, &closure);
    vm_facts.yield = (lua_CFunction)closure.code;
    return closure.code;
}

static void note_release(lua_State *L)
{
    if (api_get_library(L, "jit") != LUA_TTABLE || api_get_field(L, -1, "version") != LUA_TSTRING ||
        !vm_name_release(api_to_string(L, -1), VM_LUAJIT, vm_facts.release,
                         sizeof vm_facts.release))
        snprintf(vm_facts.release, sizeof vm_facts.release, "%s", vm_version_name(VM_LUAJIT));
}

const char *vm_compare_luajit(lua_State *L)
{
    find_profile_mode(L);
    note_release(L);
    vm_facts.pcall = lua_pcall;
    vm_facts.has_compiler = luaJIT_setmode(L, 0, VM_ENGINE_ON);
    vm_stop_compiling(L);
    if (!hooks_match(L) || !find_spare_pointer(L) || !objects_match(L))
        return "its global states are laid out differently";
    return frames_match(L) && find_yield(L) ? NULL : "its call frames are laid out differently";
}
