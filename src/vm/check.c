/*
 * The state under test takes all its memory from one arena, and no pointer is followed unless it
 * points into that. So no layout, however different, can make the check crash.
 */
#include "vm/check.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "vm/running.h"

/* Data is never bound lazily, so only a weak reference lets linker_open_bound supply it. */
#pragma weak lua_ident

#define DIFFERENT(what) "its " what " are laid out differently"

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
    UNWRITTEN = 0xA5,   /* in every byte of a new block */
    ODD_HOOK_MASK = 0xD3,
    ODD_HOOK_COUNT = 0x5A5A5A
};

struct allocation {
    void *block;
    size_t size;
};

struct check {
    bool frames_match;
    struct allocation latest_proto, latest_thread;
    size_t used;
    alignas(max_align_t) char arena[ARENA_SIZE];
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
    return lua_newstate(allocate, VM_PRIVATE_TAG);
}

/* The allocator's context has to be VM_PRIVATE_TAG, so it finds the arena here. */
static struct check *check;

static void *allocate_in_arena(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    const size_t padded = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size == 0 || check->used + padded > ARENA_SIZE - READ_MARGIN)
        return NULL;
    void *result = memset(check->arena + check->used, UNWRITTEN, padded);
    check->used += padded;
    if (block)
        memcpy(result, block, old_size < size ? old_size : size);
    else if (old_size == VM_PROTO)
        check->latest_proto = (struct allocation){ result, size };
    else if (old_size == VM_THREAD)
        check->latest_thread = (struct allocation){ result, size };
    return result;
}

static bool is_readable(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)check->arena < check->used &&
           (uintptr_t)pointer % alignof(uint32_t) == 0;
}

static bool string_is(const struct vm_string *string, const char *text)
{
    return is_readable(string) && vm_string_length(string) == strlen(text) &&
           memcmp(string->bytes, text, strlen(text) + 1) == 0;
}

/* The registry's pseudo-index follows from LUAI_MAXSTACK. lua_absindex changes all above it. */
static bool registry_index_matches(lua_State *L)
{
    return lua_absindex(L, LUA_REGISTRYINDEX) == LUA_REGISTRYINDEX &&
           lua_absindex(L, LUA_REGISTRYINDEX + 1) != LUA_REGISTRYINDEX + 1;
}

static bool string_matches(lua_State *L, const char *text)
{
    lua_pushstring(L, text);
    return string_is(lua_topointer(L, -1), text);
}

static bool tables_match(lua_State *L)
{
    lua_createtable(L, 0, 1);
    lua_pushinteger(L, ODD_HOOK_COUNT);
    lua_setfield(L, -2, "key");
    const struct vm_table *table = lua_topointer(L, -1);
    return table->log_node_count == 0 && is_readable(table->nodes) &&
           table->nodes->value == ODD_HOOK_COUNT && table->nodes->value_tag == VM_TAG_INTEGER &&
           string_is((const struct vm_string *)table->nodes->key, "key");
}

static void idle_hook(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
}

/* Where `wanted` lies in the thread, searching from `start`; 0 if nowhere. */
static size_t offset_of(const lua_State *thread, size_t start, const void *wanted, size_t size)
{
    const size_t end = vm_facts.thread_block_size - vm_facts.thread_offset;
    for (size_t offset = start; offset + size <= end; offset += size)
        if (memcmp((const char *)thread + offset, wanted, size) == 0)
            return offset;
    return 0;
}

static bool threads_match(lua_State *L)
{
    lua_State *thread = lua_newthread(L);
    vm_facts.thread_block_size = check->latest_thread.size;
    vm_facts.thread_offset = (uintptr_t)thread - (uintptr_t)check->latest_thread.block;
    vm_facts.base_frame_offset = (uintptr_t)vm_thread(thread)->frame - (uintptr_t)thread;
    if (vm_facts.thread_offset >= vm_facts.thread_block_size ||
        vm_facts.base_frame_offset >= vm_facts.thread_block_size ||
        vm_thread(thread)->type != VM_THREAD || vm_thread(thread)->status != LUA_OK ||
        vm_thread(thread)->global != vm_thread(L)->global || !is_readable(vm_thread(L)->global))
        return false;

    const lua_Hook hook = idle_hook;
    const int mask = ODD_HOOK_MASK;
    lua_sethook(thread, hook, mask, ODD_HOOK_COUNT);
    vm_facts.hook_offset = offset_of(thread, vm_facts.base_frame_offset, &hook, sizeof hook);
    vm_facts.hook_mask_offset = offset_of(thread, vm_facts.hook_offset, &mask, sizeof mask);
    return vm_facts.hook_offset && vm_facts.hook_mask_offset &&
           vm_hook_fields(thread)->base_count == ODD_HOOK_COUNT &&
           vm_hook_fields(thread)->count == ODD_HOOK_COUNT;
}

/* The newest object is on top of the stack. */
static bool global_state_matches(lua_State *L)
{
    const struct vm_global *global = vm_thread(L)->global;
    const uint64_t heap_bytes =
        (uint64_t)lua_gc(L, LUA_GCCOUNT) * 1024 + (uint64_t)lua_gc(L, LUA_GCCOUNTB);
    return vm_heap_bytes(global) == heap_bytes && global->objects == lua_topointer(L, -1) &&
           global->registry.bits == (uintptr_t)lua_topointer(L, LUA_REGISTRYINDEX);
}

static const struct vm_proto *proto_at(lua_State *L, int index)
{
    return vm_closure_proto(lua_topointer(L, index));
}

static bool is_unwritten(const void *field, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)field)[i] != UNWRITTEN)
            return false;
    return true;
}

/* `inner` is on top of the stack, its chunk beneath it. */
static bool protos_match(lua_State *L)
{
    const struct vm_proto *chunk = proto_at(L, -2);
    struct vm_proto *inner = check->latest_proto.block;
    const bool fields_match =
        check->latest_proto.size == sizeof *inner && inner->type == VM_PROTO &&
        !(inner->marks & VM_SPARE_MARK) &&
        is_unwritten(inner->spare_bytes, sizeof inner->spare_bytes) &&
        is_unwritten(&inner->spare_word, sizeof inner->spare_word) && inner->line == 2 &&
        inner->last_line == 4 && inner->parameter_count == 1 && inner->constant_count == 1 &&
        inner->local_count == 1 && inner->upvalue_count == 1 && inner->code_count == 4 &&
        is_readable(inner->code) && is_readable(chunk->code) &&
        string_is(inner->source, test_program) && chunk->child_count == 1 &&
        is_readable(chunk->children) && chunk->children[0] == inner &&
        is_readable(inner->constants) && string_is(vm_value_string(inner->constants), "constant") &&
        is_readable(inner->locals) && string_is(inner->locals->name, "first") &&
        is_readable(inner->upvalues) && string_is(inner->upvalues->name, "callback");
    if (!fields_match)
        return false;

    inner->marks |= VM_SPARE_MARK;
    lua_gc(L, LUA_GCGEN, 0, 0);
    lua_gc(L, LUA_GCINC, 0, 0, 0);
    lua_gc(L, LUA_GCCOLLECT);
    return inner->marks & VM_SPARE_MARK;
}

static bool is_frame(const struct vm_frame *frame, enum vm_tag tag)
{
    return is_readable(frame) && is_readable(frame->function) && frame->function->tag == tag &&
           !(frame->flags & VM_FRAME_IS_C) == (tag == VM_TAG_LUA_CLOSURE);
}

/* Called by `inner`, with one argument. It is also the message handler. */
static int check_frames(lua_State *L)
{
    const struct vm_frame *frame = vm_thread(L)->frame, *base = vm_base_frame(L);
    const struct vm_proto *inner = check->latest_proto.block;
    const struct vm_value *handler = vm_message_handler(L);
    check->frames_match =
        !base->previous && !base->next_instruction && is_frame(frame, VM_TAG_C_CLOSURE) &&
        is_readable(frame->function->closure) && vm_frame_c_function(frame) == check_frames &&
        string_is(vm_value_string(&frame->function[1]), "constant") &&
        is_frame(frame->previous, VM_TAG_LUA_CLOSURE) && frame->previous->next == frame &&
        frame->previous->next_instruction == inner->code + 3 && is_readable(handler) &&
        handler->light_function == check_frames;
    return 0;
}

static int note_finalizer_signs(lua_State *L)
{
    struct vm_finalizer_signs *signs = &vm_facts.finalizer_signs;
    signs->setting = signs->usual_setting ^ vm_state_of(L)->settings;
    signs->frame_flag = vm_caller(vm_top_frame(L))->flags & VM_FRAME_IS_INTERRUPTED;
    return 0;
}

static bool finalizers_match(lua_State *L)
{
    const struct vm_global *global = vm_state_of(L);
    struct vm_finalizer_signs *signs = &vm_facts.finalizer_signs;
    const void *object = lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, note_finalizer_signs);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
    const bool is_listed = (uintptr_t)object - (uintptr_t)global->finalizable < READ_MARGIN;
    signs->usual_setting = global->settings;
    lua_gc(L, LUA_GCCOLLECT);
    signs->usual_setting &= signs->setting;
    return is_listed && signs->setting && signs->frame_flag && global->phase == VM_PHASE_PAUSE;
}

/* Returns NULL, or what does not match. */
static const char *compare(lua_State *L)
{
    luaL_checkversion(L);
    if (!registry_index_matches(L))
        return "its LUAI_MAXSTACK differs";
    if (!string_matches(L, "short") || !string_matches(L, test_program))
        return DIFFERENT("strings");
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
    lua_call(L, 1, 1);
    if (proto_at(L, -1) != check->latest_proto.block)
        return DIFFERENT("closures");
    if (!protos_match(L))
        return DIFFERENT("prototypes");
    if (vm_opcode(proto_at(L, -2)->code[2]) != OP_CLOSURE ||
        vm_opcode(proto_at(L, -1)->code[0]) != OP_GETUPVAL)
        return "its opcodes differ";
    lua_pushcfunction(L, check_frames);
    lua_insert(L, -2);
    if (lua_pcall(L, 0, 0, -2) != LUA_OK || !check->frames_match)
        return DIFFERENT("call frames");
    if (!finalizers_match(L))
        return DIFFERENT("global states");
    vm_facts.spare_pointer_offset =
        (const char *)&vm_base_frame(L)->next_instruction - (const char *)vm_thread(L)->global;

    /* Only 5.4.0 has one more field before the stack's address, which moves that to `unused`. */
    vm_facts.traces_by_address = vm_thread(L)->unused[0] == vm_base_frame(L)->function;

    const char *release = strstr(lua_ident, "Lua 5"); /* two spaces end it */
    const char *end = release ? strstr(release, "  ") : NULL;
    snprintf(vm_facts.release, sizeof vm_facts.release, "%.*s", end ? (int)(end - release) : 7,
             end ? release : "Lua 5.4");

    luaopen_coroutine(L);
    lua_getfield(L, -1, "yield");
    vm_facts.yield = lua_tocfunction(L, -1);
    luaL_Buffer buffer; /* only its header is written, whose place no setting changes */
    luaL_buffinit(L, &buffer);
    vm_facts.stack_buffer_size = buffer.size;
    return NULL;
}

static int compare_protected(lua_State *L)
{
    mismatch = compare(L);
    return 0;
}

static void run_check(void)
{
    check = calloc(1, sizeof *check);
    lua_State *L = check ? lua_newstate(allocate_in_arena, VM_PRIVATE_TAG) : NULL;
    if (L) {
        lua_pushcfunction(L, compare_protected);
        if (lua_pcall(L, 0, 0, 0) == LUA_ERRRUN)
            mismatch = "its version or number types differ";
        lua_close(L);
    }
    free(check);
}

const char *vm_check(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, run_check);
    return mismatch;
}
