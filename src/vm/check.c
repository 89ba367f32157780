/*
 * The state under test takes all its memory from one arena, and is read only through a cache that
 * refuses any other address. So no layout, however different, can make the check crash.
 */
#include "vm/check.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "vm/check_heap.h"
#include "vm/check_luajit.h"
#include "vm/code.h"
#include "vm/frames.h"
#include "vm/gc.h"
#include "vm/identify.h"
#include "vm/jit_engine.h"
#include "vm/lines.h"
#include "vm/state_facts.h"
#include "vm/tables.h"
#include "vm/versions/luajit.h"

/* An address is never bound lazily, so only a weak reference lets linker_open_bound supply it. */
__attribute__((weak)) extern const char lua_ident[];
__attribute__((weak)) void lua_sethook(lua_State *L, lua_Hook hook, int mask, int count);

/* Not every version has this. */
__attribute__((weak)) int lua_absindex(lua_State *L, int index);

struct buffer_header {
    char *bytes;
    size_t size, length;
    lua_State *L;
};

void luaL_buffinit(lua_State *L, struct buffer_header *buffer);

#define DIFFERENT(what) "its " what " are laid out differently"
#define OTHER_LUAJIT "it is a LuaJIT other than 2.1 for x86-64 with GC64"

struct vm_facts vm_facts;
static const char *mismatch = "out of memory";

static const char test_program[] = "local callback = ...\n"
                                   "local function inner(first)\n"
                                   "  callback('constant')\n"
                                   "end\n"
                                   "return inner\n";

enum {
    ARENA_SIZE = 256 * 1024,
    READ_MARGIN = 1024, /* never given out, and larger than any structure that is read */
    BLOCK_HEADER = alignof(max_align_t), /* it holds the block's size */
    UNWRITTEN = 0xA5,                    /* in every byte of a new block */
    ODD_NUMBER = 0x5A5A5A,
    /* Options of lua_gc. */
    GC_COLLECT = 2,
    GC_COUNT_KIB = 3,
    GC_COUNT_BYTES = 4,
    GC_GENERATIONAL = 10, /* the incremental mode follows it */
    GC_GENERATIONAL_5_5 = 7,
};

struct check {
    bool frames_match, finalizer_hides_hook;
    uintptr_t inner; /* the prototype */
    size_t used;
    alignas(max_align_t) char arena[ARENA_SIZE];
    struct memory_cache memory;
};

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context, (void)old_size;
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

lua_State *vm_private_state(void)
{
    return lua_newstate(allocate, VM_PRIVATE_TAG, ODD_NUMBER);
}

/* The allocator's context has to be VM_PRIVATE_TAG, so it finds the arena here. */
static struct check *check;

static struct vm under_test(void)
{
    return (struct vm){ &vm_facts.layout, &check->memory };
}

static size_t room_for(size_t size)
{
    return BLOCK_HEADER + ((size + BLOCK_HEADER - 1) & -(size_t)BLOCK_HEADER);
}

static void *allocate_in_arena(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    if (size == 0 || size > ARENA_SIZE || check->used + room_for(size) > ARENA_SIZE - READ_MARGIN)
        return NULL;
    char *header = memset(check->arena + check->used, UNWRITTEN, room_for(size));
    check->used += room_for(size);
    memcpy(header, &size, sizeof size);
    if (block)
        memcpy(header + BLOCK_HEADER, block, old_size < size ? old_size : size);
    return header + BLOCK_HEADER;
}

/* Empty if the address is in no block. */
static struct range block_around(uintptr_t address)
{
    for (size_t at = 0; at < check->used; at += room_for(vm_word(check->arena, at))) {
        const uintptr_t start = (uintptr_t)check->arena + at + BLOCK_HEADER;
        if (address - start < vm_word(check->arena, at))
            return (struct range){ start, start + vm_word(check->arena, at) };
    }
    return (struct range){ 0 };
}

static bool string_is(uintptr_t string, const char *text)
{
    char found[sizeof test_program];
    return vm_read_string(under_test(), string, found, sizeof found) == strlen(text) &&
           strcmp(found, text) == 0;
}

/* The registry's pseudo-index follows from LUAI_MAXSTACK. lua_absindex changes all above it. */
static bool registry_index_matches(lua_State *L)
{
    const int index = api_registry();
    return vm_facts.layout.version == VM_LUA_5_1 ||
           (lua_absindex(L, index) == index && lua_absindex(L, index + 1) != index + 1);
}

static bool numbers_match(lua_State *L)
{
    const int64_t large = ((int64_t)ODD_NUMBER << 24) + 1;
    lua_pushinteger(L, large);
    return luaL_checkinteger(L, -1) == large && luaL_checknumber(L, -1) == (double)large;
}

/* The table has the short key as a field, and the long text as its first item. */
static bool tables_match(lua_State *L)
{
    lua_createtable(L, 1, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "key");
    lua_pushstring(L, test_program);
    lua_rawseti(L, -2, 1);
    const uintptr_t table = (uintptr_t)lua_topointer(L, -1);
    struct vm_value item;
    for (size_t shape = 0; vm_choose_table_shape(&vm_facts.layout, shape); shape++)
        if (vm_field(under_test(), vm_fields_of(under_test(), table, 0), "key", VM_TAG_TABLE) ==
                table &&
            vm_list_item(under_test(), table, 0, &item) &&
            string_is(vm_value_string(item), test_program))
            return true;
    return false;
}

static void idle_hook(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
}

static size_t thread_size(void)
{
    return vm_facts.thread_block_size - vm_facts.thread_offset;
}

/* Where `wanted` lies in the thread; 0 if nowhere. */
static size_t offset_of(const lua_State *thread, const void *wanted, size_t size)
{
    const char *found = memmem(thread, thread_size(), wanted, size);
    return found ? (size_t)(found - (const char *)thread) : 0;
}

static bool threads_match(lua_State *L)
{
    lua_State *thread = lua_newthread(L);
    const struct range block = block_around((uintptr_t)thread);
    vm_facts.thread_block_size = block.high - block.low;
    vm_facts.thread_offset = (uintptr_t)thread - block.low;
    struct lua_thread copy;
    if (!block.low || thread_size() > VM_LARGEST_THREAD ||
        !vm_read_thread(under_test(), (uintptr_t)thread, &copy) ||
        copy.main_thread != (uintptr_t)L || copy.frame != copy.base_frame || copy.handler ||
        copy.is_suspended)
        return false;

    const lua_Hook hook = idle_hook;
    const int counts[] = { ODD_NUMBER, ODD_NUMBER };
    char before[VM_LARGEST_THREAD];
    lua_sethook(thread, hook, LUA_MASKCALL, ODD_NUMBER);
    memcpy(before, thread, thread_size());
    lua_sethook(thread, hook, UINT8_MAX, ODD_NUMBER);
    for (size_t offset = 0; offset < thread_size(); offset++)
        if (before[offset] == LUA_MASKCALL && vm_byte(thread, offset) == UINT8_MAX)
            vm_facts.hook_mask_offset = offset;
    /* Before 5.1.3, and in 5.3.2, this flag is elsewhere: just after the mask. */
    if (vm_byte(thread, vm_facts.layout.thread.allows_hook) != true)
        vm_facts.layout.thread.allows_hook = (uint8_t)(vm_facts.hook_mask_offset + 1);
    vm_facts.hook_offset = offset_of(thread, &hook, sizeof hook);
    vm_facts.hook_count_offset = offset_of(thread, counts, sizeof counts);
    vm_facts.set_hook = lua_sethook;
    return vm_byte(thread, vm_facts.layout.thread.allows_hook) == true && vm_facts.hook_offset &&
           vm_facts.hook_mask_offset && vm_facts.hook_count_offset;
}

/* The newest object is on top of the stack. */
static bool global_state_matches(lua_State *L)
{
    const struct vm_layout *layout = &vm_facts.layout;
    const char *global = (const char *)vm_state_of(L);
    const uint64_t heap_bytes =
        (uint64_t)lua_gc(L, GC_COUNT_KIB, 0) * 1024 + (uint64_t)lua_gc(L, GC_COUNT_BYTES, 0);
    struct vm_gc gc;
    if (!vm_read_gc(under_test(), (uintptr_t)global, &gc) || vm_gc_heap_bytes(&gc) != heap_bytes ||
        gc.objects != (uintptr_t)lua_topointer(L, -1) ||
        vm_pointer(global, layout->global.registry) != lua_topointer(L, api_registry()) ||
        vm_allocator(L)->allocate != allocate_in_arena)
        return false;

    lua_pushboolean(L, true);
    lua_createtable(L, 0, 0);
    const void *metatable = lua_topointer(L, -1);
    lua_setmetatable(L, -2);
    const char *spare = layout->version == VM_LUA_5_4
                            ? (const char *)vm_base_frame(L) + layout->frame.next_instruction
                            : global + layout->global.metatables + LUA_TTABLE * sizeof(void *);
    vm_facts.spare_pointer_offset = spare - global;
    return !*vm_spare_pointer(L) &&
           vm_pointer(global, layout->global.metatables + LUA_TBOOLEAN * sizeof(void *)) ==
               metatable;
}

/* Returns the prototype's address, or 0. */
static uintptr_t read_function(lua_State *L, int index, struct vm_proto *proto)
{
    const struct vm_value function = { (uintptr_t)lua_topointer(L, index), VM_TAG_LUA_CLOSURE };
    struct vm_closure closure;
    return vm_read_closure(under_test(), function, &closure) &&
                   vm_read_proto(under_test(), closure.code, proto)
               ? closure.code
               : 0;
}

/* `inner` is on top of the stack, its chunk beneath it. */
static bool protos_match(lua_State *L)
{
    static const uint8_t unwritten[VM_SPARE_BYTE_COUNT] = { UNWRITTEN, UNWRITTEN, UNWRITTEN };
    const struct vm vm = under_test();
    struct vm_proto chunk, inner;
    struct vm_local local;
    uintptr_t child;
    check->inner = read_function(L, -1, &inner);
    const bool fields_match =
        check->inner && read_function(L, -2, &chunk) &&
        block_around(check->inner).high == check->inner + vm.layout->proto.size &&
        !vm_is_marked(inner.header) &&
        memcmp((const char *)check->inner + VM_SPARE_BYTES, unwritten, sizeof unwritten) == 0 &&
        inner.line == 2 && inner.last_line == 4 && inner.parameter_count == 1 &&
        inner.constant_count == 1 && inner.local_count == 1 && inner.upvalue_count == 1 &&
        inner.code_count == 4 && string_is(inner.source, test_program) && chunk.child_count == 1 &&
        vm_get(vm.memory, chunk.children, &child) && child == check->inner &&
        string_is(vm_string_constant(vm, &inner, 0), "constant") &&
        vm_get(vm.memory, inner.locals, &local) && string_is(local.name, "first") &&
        string_is(vm_upvalue_name(vm, &inner, 0), "callback") &&
        vm_line_before(vm, check->inner, inner.code + sizeof(uint32_t)) == 3;
    if (!fields_match)
        return false;

    const int generational =
        vm.layout->version == VM_LUA_5_5 ? GC_GENERATIONAL_5_5 : GC_GENERATIONAL;
    vm_mark_id(check->inner, 1);
    for (int mode = 0; mode < 2 && vm.layout->gc.generational_kind; mode++)
        lua_gc(L, generational + mode, 0, 0, 0);
    lua_gc(L, GC_COLLECT, 0);
    return vm_marked_id(vm_header(check->inner)) == 1;
}

static bool opcodes_match(void)
{
    struct vm_proto inner;
    struct vm_instruction *code = vm_read_proto(under_test(), check->inner, &inner)
                                      ? vm_decode(under_test(), &inner, 0, inner.code_count)
                                      : NULL;
    const bool is_match = code && code[0].opcode == OP_GETUPVAL && code[1].opcode == OP_LOADK &&
                          code[1].a == 2 && code[2].opcode == OP_CALL && code[2].b.index == 2 &&
                          (code[3].opcode == OP_RETURN || code[3].opcode == OP_RETURN0);
    free(code);
    return is_match;
}

/* Called by `inner`, with one argument. Beneath `inner` in the stack is the message handler. */
static int check_frames(lua_State *L)
{
    const struct vm vm = under_test();
    struct lua_thread thread;
    struct vm_frame_copy frame, caller;
    struct vm_closure closure;
    struct vm_value argument;
    check->frames_match =
        vm_read_thread(vm, (uintptr_t)L, &thread) && thread.handler &&
        vm_read_frame(vm, thread.frame, &frame) && !frame.is_lua &&
        vm_read_closure(vm, frame.function, &closure) && closure.code == (uintptr_t)check_frames &&
        closure.first_upvalue && vm_read_value(vm, frame.slot + VM_VALUE_SIZE, &argument) &&
        string_is(vm_value_string(argument), "constant") &&
        vm_word(L, VM_THREAD_TOP) == frame.slot + 2 * (size_t)VM_VALUE_SIZE &&
        vm_read_frame(vm, frame.previous, &caller) && caller.is_lua && !caller.is_tail &&
        vm_line_before(vm, check->inner, caller.next_instruction) == 3 &&
        vm_callee(vm_caller(vm_top_frame(L))) == vm_top_frame(L) &&
        vm_call_position(vm_top_record(L)) == 3;
    if (check->frames_match) {
        const size_t handler = caller.slot - VM_VALUE_SIZE - vm_word(L, vm.layout->thread.stack);
        vm_facts.message_handler_offset = offset_of(L, &handler, sizeof handler);
    }
    return 0;
}

static int note_finalizer_signs(lua_State *L)
{
    struct vm_gc gc;
    if (vm_read_gc(under_test(), (uintptr_t)vm_state_of(L), &gc))
        vm_facts.finalizer_signs.setting = vm_facts.finalizer_signs.usual_setting ^ gc.settings;
    check->finalizer_hides_hook = !vm_byte(L, vm_facts.layout.thread.allows_hook);
    return 0;
}

static bool finalizers_match(lua_State *L)
{
    const uintptr_t global = (uintptr_t)vm_state_of(L);
    struct vm_finalizer_signs *signs = &vm_facts.finalizer_signs;
    const uintptr_t object = block_around((uintptr_t)api_new_userdata(L, 1)).low;
    api_set_metamethod(L, "__gc", note_finalizer_signs);
    api_pop(L, 1);
    struct vm_gc gc;
    if (!vm_read_gc(under_test(), global, &gc) ||
        (vm_facts.layout.global.finalizable && gc.finalizable != object))
        return false;
    signs->usual_setting = gc.settings;
    lua_gc(L, GC_COLLECT, 0);
    signs->usual_setting &= signs->setting;
    return signs->setting && check->finalizer_hides_hook && vm_read_gc(under_test(), global, &gc) &&
           gc.phase == VM_PHASE_PAUSE;
}

static void note_other_facts(lua_State *L)
{
    const enum vm_version version = vm_facts.layout.version;
    vm_facts.traces_by_address = version == VM_LUA_5_4 && !vm_facts.layout.global.first_newly_old;
    if (!vm_name_release(lua_ident, version, vm_facts.release, sizeof vm_facts.release))
        snprintf(vm_facts.release, sizeof vm_facts.release, "%s", vm_version_name(version));
    api_open_coroutines(L);
    lua_getfield(L, -1, "yield");
    vm_facts.yield = lua_tocfunction(L, -1);
    /* Older versions keep buffers in their heap, and 5.5 makes a string of the block. */
    struct buffer_header buffer = { .size = SIZE_MAX };
    if (version == VM_LUA_5_3 || version == VM_LUA_5_4)
        luaL_buffinit(L, &buffer);
    vm_facts.stack_buffer_size = buffer.size;
}

/* Returns NULL, or what does not match. */
static const char *compare(lua_State *L)
{
    if (!numbers_match(L))
        return "its number types differ";
    if (!registry_index_matches(L))
        return "its LUAI_MAXSTACK differs";
    if (!tables_match(L))
        return DIFFERENT("tables");
    if (!threads_match(L))
        return DIFFERENT("threads");
    if (!global_state_matches(L))
        return DIFFERENT("global states");

    if (luaL_loadstring(L, test_program) != LUA_OK)
        return "it cannot compile Lua source";
    lua_pushvalue(L, -1);
    lua_pushnil(L);
    lua_pushcclosure(L, check_frames, 1);
    if (api_pcall(L, 1, 1, 0) != LUA_OK || !protos_match(L))
        return DIFFERENT("prototypes");
    if (!opcodes_match())
        return "its opcodes differ";
    api_push_function(L, check_frames);
    lua_pushvalue(L, -2);
    if (api_pcall(L, 0, 0, -2) != LUA_OK || !check->frames_match ||
        !vm_facts.message_handler_offset)
        return DIFFERENT("call frames");
    if (!finalizers_match(L))
        return DIFFERENT("global states");
    note_other_facts(L);
    return NULL;
}

static int compare_protected(lua_State *L)
{
    mismatch = vm_has_luajit() ? vm_compare_luajit(L) : compare(L);
    if (!mismatch)
        vm_check_heap(L, under_test(), block_around);
    return 0;
}

/* Patches that change strings, such as skynet's, share prototypes, which can hold only one id. */
static void check_state(lua_State *L)
{
    const struct vm_layout *layout = &vm_facts.layout;
    if (vm_identify(&check->memory, (uintptr_t)L, &vm_facts.layout) != VM_KIND_SUPPORTED)
        mismatch = vm_has_luajit() ? OTHER_LUAJIT : "it is laid out like no Lua from 5.1 to 5.5";
    else if (layout->string.bytes != vm_stock_layout(layout->version)->string.bytes)
        mismatch = DIFFERENT("strings");
    else if (!api_protect(L, compare_protected, NULL))
        mismatch = "it failed to run a small test program";
}

static const char *_Atomic luajit_refusal =
    "it is LuaJIT, which only the luatop command can profile";

/* Without GC64 the type is elsewhere, and the global state's address has 32 bits. */
void vm_allow_luajit(const lua_State *L)
{
    const bool has_gc64 = vm_byte(L, LUAJIT_OBJECT_TYPE) == LUAJIT_THREAD &&
                          vm_word(L, vm_luajit.thread.global) - (uintptr_t)L <= VM_LARGEST_THREAD;
    luajit_refusal = has_gc64 ? NULL : OTHER_LUAJIT;
}

static void run_check(void)
{
    if (vm_has_luajit() && luajit_refusal) {
        mismatch = luajit_refusal;
        return;
    }
    check = calloc(1, sizeof *check);
    lua_State *L = check ? lua_newstate(allocate_in_arena, VM_PRIVATE_TAG, ODD_NUMBER) : NULL;
    if (L) {
        const uintptr_t arena = (uintptr_t)check->arena;
        check->memory.local = (struct range){ arena, arena + ARENA_SIZE };
        check_state(L);
        lua_close(L);
    }
    free(check);
}

/* LuaJIT's yield is written in assembly, and has no address of its own. */
const void *vm_own_code(void)
{
    return (const void *)(vm_has_luajit() ? (uintptr_t)luaJIT_setmode : (uintptr_t)vm_facts.yield);
}

const char *vm_check(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, run_check);
    return mismatch;
}
