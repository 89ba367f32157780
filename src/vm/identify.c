#include "vm/identify.h"

#include "base/array.h"
#include "os/registers.h"
#include "vm/states.h"
#include "vm/versions/lua_5_1.h"
#include "vm/versions/lua_5_2.h"
#include "vm/versions/lua_5_3.h"
#include "vm/versions/lua_5_4.h"
#include "vm/versions/lua_5_5.h"
#include "vm/versions/luajit.h"

enum {
    LARGEST_STRING_HEADER = 48,
    LUAJIT_NARROW_TYPE = 5, /* where the type is in an object of a build without GC64 */
    LUAJIT_NARROW_GLOBAL = 8,
    CONFIRMING_READS = 4,
};

const struct vm_layout *vm_stock_layout(enum vm_version version)
{
    static const struct vm_layout *const layouts[VM_VERSION_COUNT] = {
        &vm_lua_5_1, &vm_lua_5_2, &vm_lua_5_3, &vm_lua_5_4, &vm_lua_5_5, &vm_luajit,
    };
    return layouts[version % VM_VERSION_COUNT];
}

const char *vm_version_name(enum vm_version version)
{
    static const char *const names[VM_VERSION_COUNT] = { "Lua 5.1", "Lua 5.2", "Lua 5.3",
                                                         "Lua 5.4", "Lua 5.5", "LuaJIT 2.1" };
    return names[version];
}

static void move_main_thread(struct vm_layout *layout, int bytes)
{
    layout->global.main_thread += bytes;
    layout->global.metamethod_names += bytes;
    layout->global.metatables += bytes;
}

static void before_5_3_2(struct vm_layout *layout)
{
    layout->thread.status = 10;
    layout->thread.allows_hook = 201;
    move_main_thread(layout, 24);
}

static void before_5_4_1(struct vm_layout *layout)
{
    layout->thread.stack = 56;
    layout->global.first_newly_old = 0;
    move_main_thread(layout, -8);
}

static void before_5_4_3(struct vm_layout *layout)
{
    layout->thread.handler = 80;
    layout->thread.base_frame = 88;
}

/* Early releases differ from the latest of their version in a few offsets. */
static const struct {
    enum vm_version version;
    void (*adjust)(struct vm_layout *layout);
} releases[] = {
    { VM_LUA_5_4, NULL },         { VM_LUA_5_3, NULL },         { VM_LUA_5_1, NULL },
    { VM_LUA_5_2, NULL },         { VM_LUA_5_5, NULL },         { VM_LUA_5_4, before_5_4_3 },
    { VM_LUA_5_4, before_5_4_1 }, { VM_LUA_5_3, before_5_3_2 },
};

/* Every Lua's global state points to the names of the metamethods, these two first. */
static const char index_name[] = "__index", second_name[] = "__newindex";

struct string_start {
    char bytes[LARGEST_STRING_HEADER + sizeof second_name];
};

/* How far into the string at this word the name starts; 0 if it is no such string. */
static size_t place_of_name(struct memory_cache *memory, uintptr_t word, const char *name,
                            struct string_start *start)
{
    uintptr_t string;
    if (!vm_get(memory, word, &string) || !vm_get(memory, string, start))
        return 0;
    const char *found = memmem(start->bytes, sizeof start->bytes, name, strlen(name) + 1);
    return found ? (size_t)(found - start->bytes) : 0;
}

/* Sets where strings keep their bytes and their length. A long one's comes just before the bytes.
 */
static bool fit_strings(struct memory_cache *memory, uintptr_t names, struct vm_layout *layout)
{
    struct string_start first, second;
    const size_t bytes = place_of_name(memory, names, index_name, &first);
    if (bytes < layout->string.bytes || bytes % sizeof(void *) != 0 ||
        place_of_name(memory, names + sizeof names, second_name, &second) != bytes)
        return false;
    layout->string.bytes = (uint8_t)bytes;
    layout->string.length = (uint8_t)(bytes - sizeof(size_t));
    const uint8_t short_length = layout->string.short_length;
    if (short_length && vm_byte(&first, short_length) == strlen(index_name) &&
        vm_byte(&second, short_length) == strlen(second_name))
        return true;
    layout->string.short_length = 0;
    for (; layout->string.length > VM_OBJECT_TYPE; layout->string.length -= sizeof(size_t))
        if (vm_word(&first, layout->string.length) == strlen(index_name) &&
            vm_word(&second, layout->string.length) == strlen(second_name))
            return true;
    return false;
}

static bool is_thread_of(struct vm vm, uintptr_t address, uintptr_t global)
{
    uint8_t type;
    uintptr_t found;
    return vm_get(vm.memory, address + VM_OBJECT_TYPE, &type) && type == VM_THREAD &&
           vm_get(vm.memory, address + vm.layout->thread.global, &found) && found == global;
}

/* Where the main thread ends the global state, the sizes of caches and of extra space move it. */
static bool fit_main_thread(struct memory_cache *memory, uintptr_t address,
                            struct vm_layout *layout)
{
    const struct vm vm = { layout, memory };
    uint16_t *offset = &layout->global.main_thread;
    uintptr_t global;
    if (!layout->global.holds_main_thread)
        return true;
    if (!vm_get(memory, address + layout->thread.global, &global))
        return false;
    if (is_thread_of(vm, global + *offset, global))
        return true;
    for (*offset = layout->global.metatables; *offset < VM_LARGEST_STATE; *offset += sizeof global)
        if (is_thread_of(vm, global + *offset, global))
            return true;
    return false;
}

/* Whether the thread, its base frame and its global state are as the layout says. */
static bool fits_thread(struct vm vm, uintptr_t address, struct lua_thread *thread)
{
    struct vm_value registry;
    uintptr_t stack, first_function;
    return vm_read_thread(vm, address, thread) &&
           is_thread_of(vm, thread->main_thread, thread->global) &&
           vm_read_value(vm, thread->global + vm.layout->global.registry, &registry) &&
           registry.tag == VM_TAG_TABLE &&
           vm_get(vm.memory, address + vm.layout->thread.stack, &stack) &&
           vm_get(vm.memory, thread->base_frame + vm.layout->frame.function, &first_function) &&
           first_function == stack;
}

/*
 * In every version of Lua, a main thread and its global state are parts of one block, which has the
 * metamethods' names. Other objects may lie near such names by chance, so the thread must also be
 * pointed to, unless it ends the block.
 */
static bool is_global_of(struct memory_cache *memory, uintptr_t global, uintptr_t thread)
{
    if (global - thread + VM_LARGEST_STATE >= 2 * (size_t)VM_LARGEST_STATE)
        return false;
    bool has_thread = thread > global, has_names = false;
    struct string_start start;
    for (uintptr_t word = global, value;
         word < (thread > global ? thread : global + VM_LARGEST_STATE) &&
         vm_get(memory, word, &value);
         word += sizeof word) {
        has_thread |= value == thread;
        has_names = has_names || (place_of_name(memory, word, index_name, &start) &&
                                  place_of_name(memory, word + sizeof word, second_name, &start));
    }
    return has_thread && has_names;
}

/* The fields by which any Lua's thread is recognised. */
struct any_thread {
    uintptr_t next;
    uint8_t type, luajit_type;
    uintptr_t luajit_global, global, global_of_5_1;
};

/* Builds since late 2025 have one more field before the running thread. */
static bool fits_luajit(struct memory_cache *memory, uintptr_t address, struct vm_layout *layout)
{
    const struct vm vm = { layout, memory };
    struct lua_thread thread, main_thread;
    struct vm_value registry;
    struct string_start start;
    *layout = vm_luajit;
    if (!vm_read_thread(vm, address, &thread) ||
        !vm_read_thread(vm, thread.main_thread, &main_thread) ||
        main_thread.global != thread.global ||
        !vm_read_value(vm, thread.global + layout->global.registry, &registry) ||
        registry.tag != VM_TAG_TABLE)
        return false;
    for (int form = 0; form < 2; form++, layout->global.metamethod_names += sizeof address)
        if (place_of_name(memory, thread.global + layout->global.metamethod_names, index_name,
                          &start) == layout->string.bytes)
            return true;
    return false;
}

/* Without GC64, references have 32 bits. The global state follows the main thread. */
static bool is_narrow_luajit(struct memory_cache *memory, uintptr_t address,
                             const struct any_thread *any)
{
    const uintptr_t global = (uint32_t)vm_int(any, LUAJIT_NARROW_GLOBAL);
    if (vm_byte(any, LUAJIT_NARROW_TYPE) != LUAJIT_THREAD || global - address > VM_LARGEST_THREAD)
        return false;
    uint32_t string;
    struct string_start start;
    for (uintptr_t word = global; word < global + VM_LARGEST_STATE && vm_get(memory, word, &string);
         word += sizeof string)
        if (vm_get(memory, string, &start) &&
            memmem(&start, sizeof start, second_name, sizeof second_name))
            return true;
    return false;
}

/* The readers of LuaJIT's registers and machine code know only x86-64. */
static enum vm_kind guess_luajit(struct memory_cache *memory, uintptr_t address,
                                 const struct any_thread *any, struct vm_layout *layout)
{
    if (any->luajit_type != LUAJIT_THREAD)
        return is_narrow_luajit(memory, address, any) ? VM_KIND_NARROW_LUAJIT : VM_KIND_NONE;
    if (REGISTERS_ARE_KNOWN && fits_luajit(memory, address, layout))
        return VM_KIND_SUPPORTED;
    return any->luajit_global > address && is_global_of(memory, any->luajit_global, address)
               ? VM_KIND_OTHER_LUAJIT
               : VM_KIND_NONE;
}

static enum vm_kind guess_kind(struct memory_cache *memory, uintptr_t address,
                               struct vm_layout *layout)
{
    struct any_thread any;
    if (!remote_is_plausible(address) || !vm_get(memory, address, &any))
        return VM_KIND_NONE;
    if (any.type != VM_THREAD)
        return guess_luajit(memory, address, &any, layout);
    bool is_idle = false;
    for (size_t i = 0; i < ARRAY_LENGTH(releases); i++) {
        struct lua_thread thread;
        *layout = *vm_stock_layout(releases[i].version);
        if (releases[i].adjust)
            releases[i].adjust(layout);
        if (!fit_main_thread(memory, address, layout) ||
            !fits_thread((struct vm){ layout, memory }, address, &thread))
            continue;
        if (fit_strings(memory, thread.global + layout->global.metamethod_names, layout))
            return VM_KIND_SUPPORTED;
        /* A supported state lacks the names while it is made and closed, but has no frames then. */
        is_idle |= thread.frame == thread.base_frame;
    }
    return !is_idle && (is_global_of(memory, any.global, address) ||
                        is_global_of(memory, any.global_of_5_1, address))
               ? VM_KIND_OTHER
               : VM_KIND_NONE;
}

/* A state that is replaced while it is being read can look like another Lua, but not repeatedly. */
enum vm_kind vm_identify(struct memory_cache *memory, uintptr_t address, struct vm_layout *layout)
{
    enum vm_kind kind = guess_kind(memory, address, layout);
    for (int reads = 1; vm_is_unreadable(kind) && reads < CONFIRMING_READS; reads++) {
        memory_cache_forget(memory);
        kind = guess_kind(memory, address, layout);
    }
    return kind;
}

/* A main thread has the address of its global state, which is close by, a few words after its type.
 */
static bool finds_no_state(void *context, uintptr_t address, const uintptr_t *words, size_t count)
{
    static const size_t offsets[] = { offsetof(struct any_thread, global),
                                      offsetof(struct any_thread, global_of_5_1),
                                      offsetof(struct any_thread, luajit_global) };
    struct vm_layout layout;
    for (size_t i = 0; i < count; i++, address += sizeof *words) {
        if (words[i] - address + VM_LARGEST_STATE >= 2 * (size_t)VM_LARGEST_STATE)
            continue;
        for (size_t form = 0; form < ARRAY_LENGTH(offsets); form++) {
            const size_t back = (offsets[form] - VM_OBJECT_TYPE) / sizeof *words;
            if ((i < back || vm_byte(&words[i - back], 0) == VM_THREAD ||
                 vm_byte(&words[i - back], 1) == LUAJIT_THREAD) &&
                vm_identify(context, address - offsets[form], &layout) == VM_KIND_SUPPORTED)
                return false;
        }
    }
    return true;
}

bool vm_range_has_state(struct memory_cache *memory, struct range range)
{
    return !remote_visit(memory->tid, range, finds_no_state, memory);
}
