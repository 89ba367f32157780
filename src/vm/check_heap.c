/*
 * Each kind of object is made through the API, and what the walk would take for its blocks is
 * compared with what the allocator gave out. A pointer is followed only once it has proved to be a
 * block, and the arena has a margin for reading past the end of one.
 */
#include "vm/check_heap.h"

#include "vm/api.h"
#include "vm/heap_objects.h"
#include "vm/heap_tables.h"
#include "vm/heap_threads.h"
#include "vm/running.h"

#define IN_SOME_VERSIONS __attribute__((weak))

IN_SOME_VERSIONS size_t lua_rawlen(lua_State *L, int index);
IN_SOME_VERSIONS int lua_setfenv(lua_State *L, int index);
IN_SOME_VERSIONS void lua_setuservalue(lua_State *L, int index);
IN_SOME_VERSIONS int lua_setiuservalue(lua_State *L, int index, int number);
IN_SOME_VERSIONS void *lua_newuserdatauv(lua_State *L, size_t size, int user_values);
IN_SOME_VERSIONS const char *lua_pushexternalstring(lua_State *L, const char *text, size_t length,
                                                    lua_Alloc allocate, void *context);

#define DIFFERENT(what) "its " what " are laid out differently"

enum {
    ITEMS = 8,
    USERDATA_LENGTH = 13,
    USER_VALUES = 3,
    REGISTERS = 7, /* of the test program */
};

static const char test_program[] = "local callback, first, second = ...\n"
                                   "local function inner() return first, second, 'constant' end\n"
                                   "callback(inner, nil)\n";

static struct {
    struct vm vm;
    vm_block_finder *block_around;
    const char *stack_refusal;
} probe;

static bool is_block(struct range range)
{
    const struct range block = probe.block_around(range.low);
    return range.low == range.high || (block.low == range.low && block.high == range.high);
}

/* 0 if no block starts there. */
static size_t size_at(const void *address)
{
    const struct range block = probe.block_around((uintptr_t)address);
    return block.low == (uintptr_t)address ? block.high - block.low : 0;
}

static const char *object_on_top(const lua_State *L)
{
    return vm_pointer((const char *)vm_pointer(L, VM_THREAD_TOP) - VM_VALUE_SIZE, 0);
}

static const char *push_table(lua_State *L, int items, int fields)
{
    lua_createtable(L, items, fields);
    return object_on_top(L);
}

/* Taking the length of a table whose last item is missing makes 5.4 keep a hint. */
static bool array_hint_matches(lua_State *L, const char *table)
{
    char before[VM_OBJECT_MARKS + 2];
    memcpy(before, table, sizeof before);
    lua_rawlen(L, -1);
    for (size_t offset = VM_OBJECT_MARKS; offset < sizeof before; offset++)
        if (before[offset] != table[offset])
            vm_facts.heap.hint_flag = offset;
    return is_block(vm_array_block(table));
}

static bool tables_match(lua_State *L)
{
    struct vm_heap_facts *facts = &vm_facts.heap;
    const char *empty = push_table(L, 0, 0), *small = push_table(L, 1, ITEMS / 2),
               *table = push_table(L, ITEMS, ITEMS);
    facts->table_size = size_at(table);
    facts->no_nodes = vm_word(empty, vm_facts.layout.table.nodes);
    for (int i = 1; i < ITEMS; i++) {
        lua_pushboolean(L, true);
        lua_rawseti(L, -2, i);
    }
    const char *metatable = push_table(L, 0, 0);
    lua_setmetatable(L, -2);
    for (size_t offset = 2 * sizeof table; offset < facts->table_size; offset += sizeof table)
        if (vm_pointer(table, offset) == metatable && !vm_pointer(empty, offset))
            facts->table_metatable = offset;
    return facts->table_metatable && !probe.block_around(facts->no_nodes).low &&
           is_block(vm_array_block(small)) && is_block(vm_hash_block(small)) &&
           is_block(vm_array_block(table)) && is_block(vm_hash_block(table)) &&
           (!vm_facts.layout.heap.has_array_hint || array_hint_matches(L, table));
}

static bool top_is_string_block(const lua_State *L)
{
    return vm_string_size(object_on_top(L)) == size_at(object_on_top(L));
}

static void *keep_bytes(void *context, void *block, size_t old_size, size_t size)
{
    (void)context, (void)block, (void)old_size, (void)size;
    return NULL;
}

static bool strings_match(lua_State *L)
{
    const char *global = (const char *)vm_state_of(L);
    const struct range table = vm_string_table_block(global + vm_facts.layout.heap.strings);
    if (table.low == table.high || !is_block(table))
        return false;
    lua_pushstring(L, "__mode");
    bool is_match = top_is_string_block(L) && (uintptr_t)object_on_top(L) == vm_mode_name(L);
    lua_pushstring(L, test_program);
    is_match &= top_is_string_block(L);
    for (int frees = 0; frees < 2 && vm_facts.layout.string.long_is_apart; frees++) {
        lua_pushexternalstring(L, test_program, strlen(test_program), frees ? keep_bytes : NULL,
                               NULL);
        is_match &= top_is_string_block(L);
    }
    return is_match;
}

/* Gives the userdata on top of the stack a user value, its last. */
static bool user_value_matches(lua_State *L, const char *userdata)
{
    const __typeof__(vm_facts.layout.heap.userdata) *at = &vm_facts.layout.heap.userdata;
    const char *value = push_table(L, 0, 0);
    if (at->value_count)
        lua_setiuservalue(L, -2, USER_VALUES);
    else if (vm_facts.layout.heap.environment)
        lua_setfenv(L, -2);
    else
        lua_setuservalue(L, -2);
    return vm_pointer(userdata, at->value_count ? vm_user_value_offset(USER_VALUES - 1)
                                                : at->value) == value &&
           (!at->value_tag || vm_byte(userdata, at->value_tag) == VM_TAG_TABLE);
}

static bool userdata_match(lua_State *L)
{
    const __typeof__(vm_facts.layout.heap.userdata) *at = &vm_facts.layout.heap.userdata;
    size_t *headers = vm_facts.heap.userdata_headers;
    const char *contents = api_new_userdata(L, USERDATA_LENGTH), *userdata = object_on_top(L);
    const char *metatable = push_table(L, 0, 0);
    lua_setmetatable(L, -2);
    headers[0] = (size_t)(contents - userdata);
    if (vm_userdata_size(userdata) != size_at(userdata) ||
        vm_pointer(userdata, at->metatable) != metatable)
        return false;
    if (at->value_count) {
        contents = lua_newuserdatauv(L, USERDATA_LENGTH, USER_VALUES);
        userdata = object_on_top(L);
        headers[1] = (size_t)(contents - userdata) - (size_t)USER_VALUES * VM_VALUE_SIZE;
    }
    return vm_userdata_size(userdata) == size_at(userdata) && user_value_matches(L, userdata);
}

static bool closure_matches(lua_State *L, const char *closure)
{
    const size_t environment = vm_facts.layout.heap.environment;
    return vm_closure_size(closure) == size_at(closure) &&
           (!environment || vm_pointer(closure, environment) == lua_topointer(L, api_upvalue(0)));
}

static bool proto_matches(const void *proto)
{
    struct range blocks[VM_PROTO_ARRAYS];
    if (size_at(proto) != vm_facts.layout.proto.size)
        return false;
    vm_proto_blocks(proto, blocks);
    for (size_t i = 0; i < VM_PROTO_ARRAYS; i++)
        if (!is_block(blocks[i]))
            return false;
    return true;
}

static bool thread_matches(lua_State *L)
{
    const struct vm_layout *layout = &vm_facts.layout;
    const struct range stack = vm_stack_block(L);
    vm_facts.heap.stack_margin = stack.low + size_at((const void *)stack.low) - stack.high;
    vm_facts.heap.frame_size = size_at(vm_pointer(L, layout->thread.frame));
    return stack.low < stack.high && range_holds(probe.block_around(stack.low), stack.high) &&
           (layout->frame.size_in_array ? is_block(vm_frame_array_block(L))
                                        : vm_facts.heap.frame_size > 0) &&
           (!layout->heap.globals ||
            vm_pointer(L, layout->heap.globals) == lua_topointer(L, api_upvalue(0)));
}

/* The upvalues of `inner` are the second and third registers of the test program. */
static bool open_upvalues_match(const lua_State *L, const char *inner, uintptr_t registers)
{
    const struct vm_layout *layout = &vm_facts.layout;
    const void *first = vm_pointer(inner, layout->closure.code + sizeof(void *)),
               *second = vm_pointer(inner, layout->closure.code + 2 * sizeof(void *));
    vm_facts.heap.upvalue_size = size_at(first);
    return size_at(first) && size_at(second) &&
           vm_word(first, layout->heap.upvalue.value) == registers + VM_VALUE_SIZE &&
           (!layout->heap.upvalue.next || (vm_first_open_upvalue(L) == (uintptr_t)second &&
                                           vm_pointer(second, layout->heap.upvalue.next) == first));
}

static const char *compare_stack(lua_State *L)
{
    const struct vm_layout *layout = &vm_facts.layout;
    const char *inner = lua_topointer(L, 1);
    struct vm_frame_copy own, caller;
    struct vm_closure chunk;
    if (!thread_matches(L) || !vm_read_frame(probe.vm, vm_word(L, layout->thread.frame), &own) ||
        !vm_read_frame(probe.vm, own.previous, &caller))
        return DIFFERENT("threads");
    if (!closure_matches(L, inner) || !closure_matches(L, vm_pointer((const void *)own.slot, 0)))
        return DIFFERENT("closures");
    if (!vm_read_closure(probe.vm, caller.function, &chunk) ||
        !proto_matches((const void *)chunk.code) ||
        !proto_matches(vm_pointer(inner, layout->closure.code)) ||
        vm_byte((const void *)chunk.code, layout->heap.register_count) != REGISTERS)
        return DIFFERENT("prototypes");
    return open_upvalues_match(L, inner, vm_first_register((const void *)own.previous))
               ? NULL
               : DIFFERENT("upvalues");
}

static int note_stack(lua_State *L)
{
    probe.stack_refusal = compare_stack(L);
    return 0;
}

static const char *compare(lua_State *L)
{
    if (!tables_match(L))
        return DIFFERENT("tables");
    if (!strings_match(L))
        return DIFFERENT("strings");
    if (!userdata_match(L))
        return DIFFERENT("userdata");
    lua_settop(L, 0);
    if (luaL_loadstring(L, test_program) != LUA_OK)
        return vm_facts.heap.refusal;
    lua_pushnil(L);
    lua_pushcclosure(L, note_stack, 1);
    return api_pcall(L, 1, 0, 0) == LUA_OK ? probe.stack_refusal : vm_facts.heap.refusal;
}

static int compare_protected(lua_State *L)
{
    vm_facts.heap.refusal = compare(L);
    return 0;
}

void vm_check_heap(lua_State *L, struct vm vm, vm_block_finder *block_around)
{
    if (vm_is_luajit(vm.layout)) {
        vm_facts.heap.refusal = "it is LuaJIT";
        return;
    }
    probe.vm = vm;
    probe.block_around = block_around;
    vm_facts.heap.refusal = "it failed to run a small test program";
    api_protect(L, compare_protected, NULL);
}
