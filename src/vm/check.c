/* No pointer is followed before it has been compared with one that Lua's public API gave. */
#include "vm/check.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "vm/opcodes.h"

static const char no_memory[] = "out of memory";
static const char sample_name[] = "=sample";
static const char sample[] = "local callback = ...\n"
                             "local function inner(first)\n"
                             "  callback('constant')\n"
                             "end\n"
                             "return inner\n";

enum {
    ODD_HOOK_MASK = 0xD3,
    ODD_HOOK_COUNT = 0x5A5A5A
};

struct births {
    void *proto, *thread;
    size_t proto_size, thread_size;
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

static void *watch_births(void *context, void *block, size_t old_size, size_t size)
{
    struct births *births = context;
    const size_t type = block ? 0 : old_size;
    void *result = allocate(NULL, block, old_size, size);
    if (type == VM_PROTO) {
        births->proto = result;
        births->proto_size = size;
    } else if (type == VM_THREAD) {
        births->thread = result ? memset(result, 0, size) : NULL; /* all of it will be searched */
        births->thread_size = size;
    }
    return result;
}

static bool says(const struct vm_string *string, const char *text)
{
    return string && vm_string_length(string) == strlen(text) && strcmp(string->bytes, text) == 0;
}

/* Called from `inner`, with one argument; upvalue 1 is where to put the verdict. */
static int check_frames(lua_State *L)
{
    lua_Debug own, caller;
    lua_getstack(L, 0, &own);
    lua_getstack(L, 1, &caller);
    lua_getinfo(L, "f", &caller);
    const struct vm_frame *frame = vm_event_frame(&own);
    *(bool *)lua_touserdata(L, lua_upvalueindex(1)) =
        vm_thread(L)->frame == frame && frame->previous == vm_event_frame(&caller) &&
        frame->function->tag == VM_TAG_C_CLOSURE && vm_frame_c_function(frame) == check_frames &&
        frame->previous->function->tag == VM_TAG_LUA_CLOSURE &&
        frame->previous->function->closure == lua_topointer(L, -1) &&
        frame->previous->next_instruction == vm_frame_proto(frame->previous)->code + 3 &&
        says(vm_value_string(&frame->function[1]), "constant");
    return 0;
}

/* `inner` is on top of the stack, its chunk beneath it. */
static bool protos_match(lua_State *L, const struct births *births)
{
    const struct vm_proto *chunk = ((const struct vm_closure *)lua_topointer(L, -2))->proto;
    struct vm_proto *inner = ((const struct vm_closure *)lua_topointer(L, -1))->proto;
    if (inner != births->proto || births->proto_size != sizeof *inner)
        return false;
    lua_Debug info;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &info);
    const bool fields_match =
        inner->type == VM_PROTO && !(inner->marks & VM_SPARE_MARK) && inner->line == 2 &&
        inner->last_line == 4 && inner->parameter_count == 1 && inner->constant_count == 1 &&
        inner->local_count == 1 && inner->upvalue_count == 1 && inner->code_count == 4 &&
        (uintptr_t)inner->source + offsetof(struct vm_string, bytes) == (uintptr_t)info.source &&
        chunk->child_count == 1 && chunk->children[0] == inner &&
        vm_opcode(chunk->code[2]) == OP_CLOSURE && vm_opcode(inner->code[0]) == OP_GETUPVAL &&
        says(vm_value_string(inner->constants), "constant") && says(inner->locals->name, "first") &&
        says(inner->upvalues->name, "callback");
    if (!fields_match)
        return false;

    inner->marks |= VM_SPARE_MARK;
    lua_gc(L, LUA_GCGEN, 0, 0);
    lua_gc(L, LUA_GCINC, 0, 0, 0);
    lua_gc(L, LUA_GCCOLLECT);
    return inner->marks & VM_SPARE_MARK;
}

static void idle_hook(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
}

/* Where `wanted` lies in the thread's block, searching from `start`; 0 if nowhere. */
static size_t offset_of(const lua_State *thread, const struct vm_facts *facts, size_t start,
                        const void *wanted, size_t size)
{
    const size_t end = facts->thread_block_size - facts->thread_lead;
    for (size_t offset = start; offset + size <= end; offset += size)
        if (memcmp((const char *)thread + offset, wanted, size) == 0)
            return offset;
    return 0;
}

static bool threads_match(lua_State *L, const struct births *births, struct vm_facts *facts)
{
    lua_State *thread = lua_newthread(L);
    facts->thread_block_size = births->thread_size;
    facts->thread_lead = (uintptr_t)thread - (uintptr_t)births->thread;
    facts->base_frame_offset = (uintptr_t)vm_thread(thread)->frame - (uintptr_t)thread;
    const struct vm_global *global = vm_thread(L)->global;
    if (facts->thread_lead >= births->thread_size ||
        facts->base_frame_offset >= births->thread_size || vm_thread(thread)->type != VM_THREAD ||
        vm_thread(thread)->global != global ||
        (uintptr_t)global - (uintptr_t)L > births->thread_size)
        return false;

    const struct vm_frame *base = vm_base_frame(facts, L);
    facts->spare_pointer_offset = (const char *)&base->next_instruction - (const char *)global;
    if (base->previous || base->next_instruction)
        return false;

    const lua_Hook hook = idle_hook;
    const int mask = ODD_HOOK_MASK;
    lua_sethook(thread, hook, mask, ODD_HOOK_COUNT);
    facts->hook_offset = offset_of(thread, facts, facts->base_frame_offset, &hook, sizeof hook);
    facts->hook_mask_offset = offset_of(thread, facts, facts->hook_offset, &mask, sizeof mask);

    const uint64_t heap_bytes =
        (uint64_t)lua_gc(L, LUA_GCCOUNT) * 1024 + (uint64_t)lua_gc(L, LUA_GCCOUNTB);
    return facts->hook_offset && facts->hook_mask_offset &&
           vm_hook_fields(facts, thread)->base_count == ODD_HOOK_COUNT &&
           vm_hook_fields(facts, thread)->count == ODD_HOOK_COUNT &&
           vm_heap_bytes(global) == heap_bytes &&
           global->objects == (const struct vm_object *)thread;
}

/* Runs protected, so that running out of memory is a message like any other. */
static int check_all(lua_State *L)
{
    struct vm_facts *facts = lua_touserdata(L, 1);
    const char **mismatch = lua_touserdata(L, 2);
    void *births;
    lua_getallocf(L, &births);

    *mismatch = "its version or number types differ";
    luaL_checkversion(L);
    *mismatch = "its threads are laid out differently";
    if (!threads_match(L, births, facts))
        return 0;

    luaopen_coroutine(L);
    lua_getfield(L, -1, "yield");
    facts->yield = lua_tocfunction(L, -1);

    *mismatch = "its prototypes are laid out differently";
    bool frames_match = false;
    const int status = luaL_loadbuffer(L, sample, strlen(sample), sample_name);
    if (status == LUA_ERRMEM)
        *mismatch = no_memory;
    if (status != LUA_OK)
        return 0;
    lua_pushvalue(L, -1);
    lua_pushlightuserdata(L, &frames_match);
    lua_pushcclosure(L, check_frames, 1);
    lua_call(L, 1, 1);
    if (!protos_match(L, births))
        return 0;

    lua_call(L, 0, 0);
    *mismatch = frames_match ? NULL : "its call frames are laid out differently";
    return 0;
}

const char *vm_check(struct vm_facts *facts)
{
    const char *mismatch = NULL;
    struct births births = { 0 };
    lua_State *L = vm_private_state();
    if (!L)
        return no_memory;
    lua_setallocf(L, watch_births, &births);
    lua_pushcfunction(L, check_all);
    lua_pushlightuserdata(L, facts);
    lua_pushlightuserdata(L, &mismatch);
    if (lua_pcall(L, 2, 0, 0) == LUA_ERRMEM)
        mismatch = no_memory;
    lua_close(L);
    return mismatch;
}
