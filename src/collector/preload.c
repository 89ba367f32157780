/*
 * preload.c - a library of its own, for LD_PRELOAD: hands each new Lua state to the collector.
 *
 * The stock interpreter's collector loads it too, for the states that C modules make. With --exec
 * it is loaded into every program that the command starts, so it needs nothing of Lua's. Nor does
 * it define any of Lua's symbols: a process may hold several Luas, and only the dynamic linker
 * knows which of them a caller gets. Instead, each Lua library gets wrappers of its own.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/environment.h"
#include "collector/injection_names.h"
#include "collector/preload.h"
#include "os/channel.h"
#include "os/linker.h"
#include "vm/api.h"
#include "vm/check.h"

#define EXPORTED __attribute__((visibility("default")))

/* Copies, since a daemon may clear or overwrite its environment. Empty outside a run. */
static char address[CHANNEL_ADDRESS_SIZE], collector_path[PATH_MAX];

struct bound_collector {
    preload_adopter *adopt;
    struct adoption adoption;
};

struct served_lua {
    _Atomic(void *) base; /* where its file is loaded; NULL in an entry that is free */
    const struct bound_collector *_Atomic collector; /* NULL until that is loaded */
};

static struct served_lua served[MOST_COPIES];
static struct collector_copies own_copies, *copies = &own_copies;

/* Tells luatop of the first Lua that this process runs unprofiled. */
static void report_missed(enum injection_request kind, const char *library, const char *reason)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&reported))
        return;
    char text[CHANNEL_TEXT_SIZE];
    snprintf(text, sizeof text, "cannot profile the Lua of %s in %s: %s", library,
             program_invocation_short_name,
             reason ? reason : "the collector cannot be bound to it");
    channel_call(address, (int)kind, text);
}

/* The entry of the Lua that is loaded at `base`, which is given one if need be; NULL without room.
 */
static struct served_lua *entry_of(void *base)
{
    for (size_t i = 0; i < MOST_COPIES; i++) {
        void *there = NULL;
        if (atomic_compare_exchange_strong(&served[i].base, &there, base) || there == base)
            return &served[i];
    }
    return NULL;
}

/* It does nothing if the entry has a collector by now. */
static void keep_collector(struct served_lua *entry, struct bound_collector collector)
{
    struct bound_collector *kept = malloc(sizeof *kept);
    const struct bound_collector *none = NULL;
    if (!kept)
        return;
    *kept = collector;
    if (!atomic_compare_exchange_strong(&entry->collector, &none, kept))
        free(kept);
}

/*
 * Tells luatop why, if the collector cannot serve this Lua library. Both then stay loaded. A run
 * that only samples wants a collector for LuaJIT alone.
 */
static void load_collector(struct served_lua *entry, const char *library)
{
    void *lua = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (!lua)
        return;
    const bool is_wanted =
        channel_purpose(address) & PLAN_TRACE_PUC || dlsym(lua, "luaJIT_setmode");
    dlerror();
    if (!is_wanted) {
        dlclose(lua);
        return;
    }
    const struct adoption adoption = { address, collector_path, lua, entry != served, copies };
    void *collector =
        linker_open_bound(collector_path, adoption.is_copy, INJECTION_API_PREFIX, lua);
    void *adopt = collector ? dlsym(collector, "luatop_adopt") : NULL;
    if (adopt)
        keep_collector(entry,
                       (struct bound_collector){ (preload_adopter *)(uintptr_t)adopt, adoption });
    else
        report_missed(INJECTION_UNSUPPORTED, library, dlerror());
}

/*
 * Threads may make a Lua's first states at once. No lock can keep them apart, since one of them may
 * hold the dynamic linker's. So each loads a collector, and the first to finish has its own used.
 */
static void adopt_state(lua_State *L, const Dl_info *place)
{
    struct served_lua *entry = entry_of(place->dli_fbase);
    if (!entry)
        report_missed(INJECTION_UNCOVERED, place->dli_fname, "the process has too many Luas");
    else if (!entry->collector)
        load_collector(entry, place->dli_fname);
    const struct bound_collector *collector = entry ? entry->collector : NULL;
    if (collector)
        collector->adopt(L, &collector->adoption);
}

/* luaL_newstate may call lua_newstate, and the state is to be adopted once. */
static _Thread_local unsigned depth;

static lua_State *adopted(lua_State *L, const void *made_by)
{
    const int host_errno = errno;
    Dl_info place;
    if (L && depth == 0 && dladdr(made_by, &place))
        adopt_state(L, &place);
    errno = host_errno;
    return L;
}

static lua_State *call_luaL_newstate(void *original)
{
    depth++;
    lua_State *L = ((lua_State * (*)(void))(uintptr_t)original)();
    depth--;
    return adopted(L, original);
}

/* Lua 5.5 takes a third argument, which is passed on; older callers leave it undefined. */
static lua_State *call_lua_newstate(void *original, lua_Alloc allocate, void *context,
                                    unsigned seed)
{
    lua_State *L = ((lua_State * (*)(lua_Alloc, void *, unsigned))(uintptr_t)original)(
        allocate, context, seed);
    return context == VM_PRIVATE_TAG ? L : adopted(L, original);
}

/*
 * A wrapper has no argument to say which library it stands for, so each library gets its own two.
 */
#define FOR_EACH_LIBRARY(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

enum {
    MOST_LIBRARIES = MOST_COPIES
};

struct wrappers {
    void (*wrapper[MOST_LIBRARIES])(void);
    void *original[MOST_LIBRARIES];
};

static struct wrappers of_luaL_newstate, of_lua_newstate;

#define DEFINE_WRAPPERS(i)                                                               \
    static lua_State *luaL_newstate_##i(void)                                            \
    {                                                                                    \
        return call_luaL_newstate(of_luaL_newstate.original[i]);                         \
    }                                                                                    \
    static lua_State *lua_newstate_##i(lua_Alloc allocate, void *context, unsigned seed) \
    {                                                                                    \
        return call_lua_newstate(of_lua_newstate.original[i], allocate, context, seed);  \
    }
#define LUAL_NEWSTATE(i) (void (*)(void)) luaL_newstate_##i,
#define LUA_NEWSTATE(i) (void (*)(void)) lua_newstate_##i,

FOR_EACH_LIBRARY(DEFINE_WRAPPERS)
static struct wrappers of_luaL_newstate = { .wrapper = { FOR_EACH_LIBRARY(LUAL_NEWSTATE) } };
static struct wrappers of_lua_newstate = { .wrapper = { FOR_EACH_LIBRARY(LUA_NEWSTATE) } };

/* An entry is free again once its library has been unloaded. */
static void *choose_wrapper(void *context, void *function)
{
    struct wrappers *wrappers = context;
    for (size_t i = 0; i < MOST_LIBRARIES; i++)
        if ((uintptr_t)function == (uintptr_t)wrappers->wrapper[i])
            return function;
    for (size_t i = 0; i < MOST_LIBRARIES; i++) {
        void **original = &wrappers->original[i];
        if (!*original || *original == function || !dladdr(*original, &(Dl_info){ 0 })) {
            *original = function;
            return (void *)(uintptr_t)wrappers->wrapper[i];
        }
    }
    return function;
}

static void wrap_definitions(bool in_program)
{
    linker_wrap("luaL_newstate", in_program, choose_wrapper, &of_luaL_newstate);
    linker_wrap("lua_newstate", in_program, choose_wrapper, &of_lua_newstate);
}

/* The first call may come from a library that starts before this one. */
__attribute__((constructor)) static void wrap_new_libraries(void)
{
    const int host_errno = errno;
    const char *ring = getenv(INJECTION_RING), *collector = getenv(INJECTION_COLLECTOR);
    if (!*address && ring && collector) {
        snprintf(address, sizeof address, "%s", ring);
        snprintf(collector_path, sizeof collector_path, "%s", collector);
    }
    if (*address && linker_has_new_libraries())
        wrap_definitions(false);
    errno = host_errno;
}

/*
 * Lua that is part of the program is profiled only if it runs luatop's start-up code, which loads
 * the collector. `lua -E` does not.
 */
__attribute__((destructor)) static void report_own_lua(void)
{
    if (channel_purpose(address) & PLAN_TRACE_PUC && !served->base &&
        linker_program_defines("lua_newstate") && !dlopen(collector_path, RTLD_LAZY | RTLD_NOLOAD))
        channel_call(address, INJECTION_UNCOVERED, "");
}

EXPORTED void luatop_serve_interpreter(const struct adoption *adoption, preload_adopter *adopt,
                                       const void *lua_code)
{
    Dl_info place;
    struct served_lua *entry = dladdr(lua_code, &place) ? entry_of(place.dli_fbase) : NULL;
    if (!entry)
        return;
    snprintf(address, sizeof address, "%s", adoption->address);
    snprintf(collector_path, sizeof collector_path, "%s", adoption->path);
    copies = adoption->copies;
    keep_collector(
        entry, (struct bound_collector){ adopt, { address, collector_path, .copies = copies } });
    wrap_definitions(true);
}

#ifdef __GLIBC__
/*
 * The start-up code of every library calls this hook for profilers, if it exists, before the
 * library's constructors. Wrapping dlopen instead would change where it searches, which in glibc
 * depends on its caller.
 */
EXPORTED void on_library_start(void) __asm__("__gmon_start__");

void on_library_start(void)
{
    wrap_new_libraries();
}
#else
EXPORTED void *dlopen(const char *path, int flags)
{
    void *library =
        ((void *(*)(const char *, int))(uintptr_t)dlsym(RTLD_NEXT, "dlopen"))(path, flags);
    wrap_new_libraries();
    return library;
}
#endif

/* Keeps the option in force even if a wrapper script has overwritten ASAN_OPTIONS. */
EXPORTED const char *default_asan_options(void) __asm__("__asan_default_options");

const char *default_asan_options(void)
{
    return INJECTION_ASAN_OPTION;
}

/*
 * A lua_CFunction, for an interpreter that cannot load the collector. It calls nothing of Lua's,
 * because such an interpreter may not export Lua's API.
 */
EXPORTED int luatop_restore_environment(lua_State *L);

int luatop_restore_environment(lua_State *L)
{
    (void)L;
    environment_restore();
    return 0;
}
