/*
 * walker.c - a Lua module that walks the heap of the state that calls it, and builds its holders.
 *
 * walker.run(path, ...) runs a script in a new state whose allocator knows every block, and spoils
 * those that are freed. A walk there fails if it reports any other block, or one twice.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "holders/build.h"
#include "vm/api.h"
#include "vm/check.h"
#include "vm/heap_walk.h"
#include "vm/running.h"

#define IN_SOME_VERSIONS __attribute__((weak))

IN_SOME_VERSIONS void luaL_openlibs(lua_State *L);
IN_SOME_VERSIONS void luaL_openselectedlibs(lua_State *L, int load, int preload);
IN_SOME_VERSIONS void *lua_newuserdatauv(lua_State *L, size_t size, int user_values);
void lua_sethook(lua_State *L, lua_Hook hook, int mask, int count);
__attribute__((visibility("default"))) int luaopen_walker(lua_State *L);

enum {
    SPOILED = 0x45, /* as a tag it is a table's, and as an address it faults */
    GC_COLLECT = 2,
};

struct walk {
    struct graph *graph;
    enum graph_status status;
    struct map reported;
    const char *fault;
    uint64_t objects, bytes, heap_bytes;
    uint64_t walk_ns, read_ns, build_ns;
    struct holders holders;
};

static struct map sizes;   /* of the blocks of the state that walker.run has made */
static uint64_t allocated; /* their sum */
static uint64_t allocator_calls;
static struct walk latest; /* with references */
static uint64_t census_ns;
static struct {
    int event, skipped;
    bool collects;
} awaited;

static void *allocate(void *context, void *old, size_t old_size, size_t size)
{
    (void)context;
    void *block = size ? malloc(size) : NULL;
    if (size && (!block || !map_put(&sizes, (uintptr_t)block, (uint32_t)size)))
        abort();
    allocator_calls++;
    allocated += size;
    if (!old)
        return block;
    if (block)
        memcpy(block, old, old_size < size ? old_size : size);
    allocated -= old_size;
    map_remove(&sizes, (uintptr_t)old);
    memset(old, SPOILED, old_size);
    __asm__ volatile("" : : "r"(old) : "memory"); /* or the compiler drops those stores */
    free(old);
    return block;
}

/* A block's origin is its size. */
static uint64_t count_block(void *context, uint64_t address, uint64_t size)
{
    struct walk *walk = context;
    walk->bytes += size;
    if (!sizes.entries)
        return size;
    const size_t count = walk->reported.count;
    uint32_t number;
    if (map_get(&sizes, address) != size)
        walk->fault = "a block that the allocator does not have";
    else if (!map_number(&walk->reported, address, &number) || number < count)
        walk->fault = "a block twice";
    return size;
}

static bool take_chunk(void *context, const uint32_t *words, size_t count, uint64_t bytes)
{
    struct walk *walk = context;
    const uint64_t start = clock_monotonic_ns();
    walk->status = graph_add(walk->graph, words, count, count_block, walk);
    walk->read_ns += clock_monotonic_ns() - start;
    if (bytes != walk->bytes || count > VM_WALK_CHUNK_WORDS)
        walk->fault = "a wrong progress";
    return true;
}

static void walk_heap(lua_State *L, struct walk *walk, bool wants_references)
{
    holders_free(&walk->holders);
    *walk = (struct walk){ .graph = graph_new(), .heap_bytes = allocated };
    const struct vm_walk_request request = { wants_references, take_chunk, walk };
    const uint64_t calls = allocator_calls, start = clock_monotonic_ns();
    if (vm_walk_heap(L, &request) != VM_WALK_DONE || walk->status != GRAPH_COMPLETE)
        walk->fault = "an incomplete stream";
    if (allocator_calls != calls)
        walk->fault = "an allocation of its own";
    const uint64_t walked = clock_monotonic_ns();
    walk->walk_ns = walked - start - walk->read_ns;
    walk->objects = graph_object_count(walk->graph);
    map_free(&walk->reported);
    bool is_valid;
    if (!wants_references)
        graph_free(walk->graph);
    else if (!holders_build(&walk->holders, walk->graph, NULL) ||
             !holders_verify(&walk->holders, &is_valid) || !is_valid)
        walk->fault = "no valid tree";
    walk->graph = NULL;
    walk->build_ns = clock_monotonic_ns() - walked;
}

static void set_number(lua_State *L, const char *key, uint64_t number)
{
    lua_pushinteger(L, (int64_t)number);
    lua_setfield(L, -2, key);
}

static void push_row(lua_State *L, const struct holders *holders, uint32_t row)
{
    char path[HOLDERS_PATH_SIZE];
    holders_path(holders, row, path);
    lua_pushstring(L, path);
    lua_createtable(L, 0, 4);
    set_number(L, "bytes", holders->rows[row].bytes);
    set_number(L, "objects", holders->rows[row].objects);
    lua_pushstring(L, holders_kind_name(holders->rows[row].kind));
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, holders_label(holders, row));
    lua_setfield(L, -2, "label");
}

/* Returns the figures of the latest walk, and its rows by path. */
static int result(lua_State *L)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (latest.fault)
        return luaL_error(L, "the walk gave %s", latest.fault);
    lua_createtable(L, 0, 0);
    set_number(L, "objects", latest.objects);
    set_number(L, "bytes", latest.bytes);
    set_number(L, "allocated", latest.heap_bytes);
    set_number(L, "census_ns", census_ns);
    set_number(L, "walk_ns", latest.walk_ns);
    set_number(L, "read_ns", latest.read_ns);
    set_number(L, "build_ns", latest.build_ns);
    set_number(L, "peak_kib", (uint64_t)usage.ru_maxrss);
    lua_createtable(L, 0, 0);
    for (uint32_t row = 0; row < latest.holders.row_count; row++) {
        push_row(L, &latest.holders, row);
        lua_rawset(L, -3);
    }
    return 2;
}

/* These two allocate nothing, and return the bytes that were reached and those of all blocks. */

static int push_totals(lua_State *L, const struct walk *walk)
{
    if (walk->fault)
        return luaL_error(L, "the walk gave %s", walk->fault);
    lua_pushinteger(L, (int64_t)walk->bytes);
    lua_pushinteger(L, (int64_t)walk->heap_bytes);
    return 2;
}

static int walk(lua_State *L)
{
    walk_heap(L, &latest, true);
    return push_totals(L, &latest);
}

static int census(lua_State *L)
{
    struct walk counted = { 0 };
    walk_heap(L, &counted, false);
    census_ns = counted.walk_ns + counted.read_ns;
    return push_totals(L, &counted);
}

static void walk_in_hook(lua_State *L, lua_Debug *event)
{
    if (event->event != awaited.event || awaited.skipped-- > 0)
        return;
    lua_sethook(L, NULL, 0, 0);
    if (awaited.collects)
        lua_gc(L, GC_COLLECT, 0);
    walk_heap(L, &latest, true);
}

/* walk_at(event, skipped, collects): walks in a hook, at such an event after `skipped` others. */
static int walk_at(lua_State *L)
{
    awaited.event = (int)luaL_checkinteger(L, 1);
    awaited.skipped = (int)luaL_checkinteger(L, 2);
    awaited.collects = lua_toboolean(L, 3);
    latest.fault = "nothing, as its event did not come";
    lua_sethook(L, walk_in_hook, 1 << awaited.event, 1);
    return 0;
}

/* userdata(size, user_values): only 5.4 and later heed the second. */
static int userdata(lua_State *L)
{
    const size_t size = (size_t)luaL_checkinteger(L, 1);
    if (lua_newuserdatauv)
        lua_newuserdatauv(L, size, (int)luaL_checkinteger(L, 2));
    else
        api_new_userdata(L, size);
    return 1;
}

/* closure(...): a C function with these upvalues. */
static int closure(lua_State *L)
{
    lua_pushcclosure(L, closure, lua_gettop(L));
    return 1;
}

/* register(value): keeps it as luatop keeps its own. */
static int register_own(lua_State *L)
{
    lua_settop(L, 1);
    api_register(L, &latest);
    return 0;
}

static int run(lua_State *L);

int luaopen_walker(lua_State *L)
{
    static const struct {
        const char *name;
        lua_CFunction function;
    } functions[] = {
        { "run", run },         { "walk", walk },
        { "census", census },   { "walk_at", walk_at },
        { "result", result },   { "userdata", userdata },
        { "closure", closure }, { "register", register_own },
    };
    const char *refusal = vm_check() ? vm_check() : vm_walk_refusal();
    if (refusal)
        return luaL_error(L, "refused: %s", refusal);
    lua_createtable(L, 0, ARRAY_LENGTH(functions));
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
        api_push_function(L, functions[i].function);
        lua_setfield(L, -2, functions[i].name);
    }
    return 1;
}

static int run(lua_State *L)
{
    const int count = lua_gettop(L);
    lua_State *state = map_init(&sizes) ? lua_newstate(allocate, NULL, 0) : NULL;
    if (!state)
        return luaL_error(L, "out of memory");
    if (luaL_openselectedlibs)
        luaL_openselectedlibs(state, ~0, 0);
    else
        luaL_openlibs(state);
    luaL_loadstring(
        state, "local open, script = ...\n"
               "package.preload.walker, package.path = open, script:gsub('[^/]*$', '?.lua', 1)\n"
               "assert(loadfile(script))(select(3, ...))");
    api_push_function(state, luaopen_walker);
    for (int i = 1; i <= count; i++)
        lua_pushstring(state, api_to_string(L, i));
    const bool has_failed = api_pcall(state, 1 + count, 0, 0) != LUA_OK;
    if (has_failed)
        lua_pushstring(L, api_to_string(state, -1));
    lua_close(state);
    map_free(&sizes);
    return has_failed ? lua_error(L) : 0;
}
