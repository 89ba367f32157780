#include "collector/intercepts.h"

#include <dlfcn.h>

#include "base/array.h"
#include "collector/allocations.h"
#include "collector/hooks.h"
#include "collector/threads.h"
#include "os/linker.h"
#include "vm/check.h"
#include "vm/elf_image.h"

static struct range lua_code; /* empty before 5.5 */

/* Before 5.3 it has a result. */
static int set_hook(lua_State *L, lua_Hook hook, int mask, int count)
{
    hooks_set_chained(L, (struct hook_setting){ mask ? hook : NULL, mask, count });
    return 1;
}

static lua_Hook get_hook(lua_State *L)
{
    return hooks_chained(L).hook;
}

static int get_hook_mask(lua_State *L)
{
    return hooks_chained(L).mask;
}

static int get_hook_count(lua_State *L)
{
    return hooks_chained(L).count;
}

struct allocator *intercepts_inner_allocator(const struct allocator *allocator)
{
    struct collector *collector = allocator->context;
    if (allocator->allocate == threads_allocate)
        return &collector->inner_for_threads;
    return allocator->allocate == allocations_allocate ? &collector->inner_for_allocations : NULL;
}

static struct allocator *hosts_allocator(lua_State *L)
{
    struct allocator *allocator = vm_allocator(L);
    while (intercepts_inner_allocator(allocator))
        allocator = intercepts_inner_allocator(allocator);
    return allocator;
}

/* 5.5's own library makes long strings of blocks that it allocates itself, and those must be seen.
 */
static lua_Alloc get_allocator(lua_State *L, void **context)
{
    const bool is_for_lua = range_holds(lua_code, (uintptr_t)__builtin_return_address(0));
    const struct allocator *allocator = is_for_lua ? vm_allocator(L) : hosts_allocator(L);
    if (context)
        *context = allocator->context;
    return allocator->allocate;
}

static void set_allocator(lua_State *L, lua_Alloc allocate, void *context)
{
    /* A wrapper that the caller has got past this module must not come to call itself. */
    const struct allocator allocator = { allocate, context };
    *(intercepts_inner_allocator(&allocator) ? vm_allocator(L) : hosts_allocator(L)) = allocator;
}

static void install(void)
{
    static const struct linker_replacement replacements[] = {
        { "lua_sethook", (void (*)(void))set_hook },
        { "lua_gethook", (void (*)(void))get_hook },
        { "lua_gethookmask", (void (*)(void))get_hook_mask },
        { "lua_gethookcount", (void (*)(void))get_hook_count },
        { "lua_getallocf", (void (*)(void))get_allocator },
        { "lua_setallocf", (void (*)(void))set_allocator },
        { "lua_pcall", (void (*)(void))events_luajit_pcall }, /* only on LuaJIT */
    };
    const uintptr_t function = (uintptr_t)vm_own_code();
    Dl_info place;
    struct elf_image image;
    if (vm_facts.layout.string.long_is_apart && dladdr((const void *)function, &place) &&
        elf_image_open(&image, NULL, (uintptr_t)place.dli_fbase, function))
        lua_code = image.code;
    linker_replace(function, replacements, ARRAY_LENGTH(replacements) - !vm_runs_luajit());
}

void intercepts_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}
