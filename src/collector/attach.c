/*
 * attach.c - the collector's entry points in a process that luatop started.
 *
 * The stock interpreter comes through luatop_attach, called by luatop's chunk in LUA_INIT. That
 * puts the environment back, or with --exec hides it from os.getenv. Every other state comes
 * through luatop_adopt, called by preload.c.
 *
 * A LuaJIT that is to be sampled gets no collector and no ring, but only what jit_watch.h gives it.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/environment.h"
#include "collector/final_walk.h"
#include "collector/hooks.h"
#include "collector/host.h"
#include "collector/injection_names.h"
#include "collector/jit_watch.h"
#include "collector/lifecycle.h"
#include "collector/preload.h"
#include "collector/rings.h"
#include "collector/threads.h"
#include "os/channel.h"
#include "os/linker.h"
#include "vm/check.h"
#include "vm/jit_engine.h"

#define EXPORTED __attribute__((visibility("default")))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held while the group is made */
static struct collector_group *_Atomic group;

static const struct adoption *_Atomic adopted_as; /* NULL unless a state was adopted */

static void finish_at_exit(void)
{
    collector_finish_thread(group);
}

static int finish_at_close(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector || collector->group != group)
        return 0;
    final_walk_at_close(collector);
    /* The stock interpreter is ending, and its hook and signal handler still use the collector. */
    if (collector->standalone) {
        collector_finish(collector);
        threads_unwatch(collector);
    } else {
        collector_destroy(collector);
    }
    return 0;
}

/*
 * Has finish_at_close called when the state closes. Lua finalizes the oldest objects last, so it
 * runs after the script's own finalizers.
 */
static int watch_for_close(lua_State *L)
{
    if (api_get_registered(L, &lock) != LUA_TNIL)
        return 0;
    api_new_userdata(L, 0);
    api_set_metamethod(L, "__gc", finish_at_close);
    api_register(L, &lock);
    return 0;
}

/* The module lies beside the collector's file, and has to get the same Lua. */
static void *open_module(void)
{
    const struct adoption *adoption = adopted_as;
    Dl_info self;
    const char *own = adoption ? adoption->path : dladdr(&lock, &self) ? self.dli_fname : "";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s" INJECTION_MODULE_FILE, (int)(basename(own) - own), own);
    if (!adoption || !adoption->lua)
        return dlopen(path, RTLD_NOW);
    static void *_Atomic module;
    if (!module)
        module = linker_open_bound(path, adoption->is_copy, INJECTION_API_PREFIX, adoption->lua);
    return module;
}

/* NULL if luatop cannot be reached. */
static struct collector_group *find_group(const char *address)
{
    if (group)
        return group;
    pthread_mutex_lock(&lock);
    struct reader_link *link = group ? NULL : rings_connect(address);
    struct collector_group *opened = link ? collector_open_group(link, rings_claim) : NULL;
    if (opened) {
        opened->open_module = open_module;
        opened->copies = adopted_as ? adopted_as->copies : opened->copies;
        group = opened;
        atexit(finish_at_exit);
    }
    pthread_mutex_unlock(&lock);
    return group;
}

static bool is_traced(const char *address)
{
    return channel_purpose(address) & (vm_has_luajit() ? PLAN_TRACE_LUAJIT : PLAN_TRACE_PUC);
}

static bool is_supported(const lua_State *L, const char *address)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (vm_has_luajit())
        vm_allow_luajit(L);
    const char *mismatch = collector_prepare();
    if (mismatch && !atomic_flag_test_and_set(&reported)) {
        char text[CHANNEL_TEXT_SIZE];
        snprintf(text, sizeof text, "cannot profile this build of Lua: %s", mismatch);
        channel_call(address, INJECTION_UNSUPPORTED, text);
    }
    return !mismatch;
}

/* NULL if the state is to run unprofiled. */
static struct collector *start_collector(lua_State *L, const char *address)
{
    if (!api_protect(L, watch_for_close, NULL) || !find_group(address) ||
        !reader_link_is_alive(group->link))
        return NULL;
    const unsigned refusals = rings_count_refusals();
    struct collector *collector = collector_add(L, group);
    if (!collector && rings_count_refusals() == refusals)
        channel_call(address, INJECTION_UNCOVERED, "");
    return collector;
}

static _Thread_local const char *address_to_ask;
static struct abort_table *aborts; /* NULL if luatop cannot be reached, or does not sample */

static void announce_luajit(void)
{
    const int fd = channel_call(address_to_ask, INJECTION_NOTE_LUAJIT, "");
    if (fd >= 0) {
        aborts = abort_table_map(fd);
        close(fd);
    }
}

/* Forks keep the table, so they need not ask again. */
static void prepare_for_sampling(lua_State *L, const char *address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    address_to_ask = address;
    pthread_once(&once, announce_luajit);
    if (channel_purpose(address) & PLAN_SAMPLE_LUAJIT)
        jit_watch_start(L, aborts);
}

static void await_first_call(struct collector *collector)
{
    collector->state = COLLECTOR_STARTING;
    hooks_arm_all(collector);
}

EXPORTED void luatop_adopt(lua_State *L, const struct adoption *adoption)
{
    adopted_as = adoption;
    if (!is_supported(L, adoption->address))
        return;
    if (!is_traced(adoption->address)) {
        prepare_for_sampling(L, adoption->address);
        return;
    }
    struct collector *collector = start_collector(L, adoption->address);
    if (collector)
        await_first_call(collector);
}

/* The library is global, so that it also hears of each library that is loaded later. */
static void adopt_later_states(const char *address, const char *preload_path)
{
    void *preload = dlopen(preload_path, RTLD_NOW | RTLD_GLOBAL);
    void *serve = preload ? dlsym(preload, "luatop_serve_interpreter") : NULL;
    static struct collector_copies copies; /* for another Lua, if this one has no group */
    Dl_info self;
    if (serve && dladdr(&lock, &self))
        ((preload_server *)(uintptr_t)serve)(
            &(struct adoption){ address, self.dli_fname,
                                .copies = group ? group->copies : &copies },
            luatop_adopt, vm_own_code());
    dlerror();
}

static void trace_interpreter(lua_State *L, const char *address, const char *preload_path)
{
    struct collector *collector = *collector_slot(L);
    if (collector) { /* the interpreter uses the shared library, so the state was adopted */
        collector_stop(collector);
        hooks_disarm(L);
    } else {
        collector = start_collector(L, address);
    }
    if (!collector)
        return;
    collector->standalone = true;
    events_standalone = collector;
    /* Beneath luatop_attach and the chunk that called it is the interpreter's own main. */
    collector->floor = vm_caller(vm_caller(vm_top_frame(L)));
    host_prepare_libraries(collector, L);
    adopt_later_states(address, preload_path);
    await_first_call(collector);
}

/*
 * Its arguments are the address of luatop's channel, the path of the library of preload.c, and
 * whether the programs that this one starts are to be profiled too. It returns true unless this
 * Lua is one that the collector cannot work with.
 */
EXPORTED int luatop_attach(lua_State *L);

int luatop_attach(lua_State *L)
{
    const char *address = luaL_checklstring(L, 1, NULL),
               *preload_path = luaL_checklstring(L, 2, NULL);
    const bool is_inherited = lua_toboolean(L, 3);
    if (!is_inherited)
        environment_restore();
    if (!is_supported(L, address))
        return 0;
    if (is_inherited)
        host_hide_environment(L);
    if (is_traced(address)) {
        trace_interpreter(L, address, preload_path);
    } else {
        prepare_for_sampling(L, address);
        adopt_later_states(address, preload_path);
    }
    lua_pushboolean(L, true);
    return 1;
}
