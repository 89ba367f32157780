/*
 * attach.c - the collector's entry points in a process that luatop started.
 *
 * The stock interpreter comes through luatop_attach, called by the chunk in LUA_INIT_5_4. That puts
 * the environment back and runs whatever the user had there, so the script finds no trace of it.
 * Other hosts come through luatop_adopt, called by preload.c for each new state.
 *
 * A ring has one writer. States take turns at it, and one that finds it taken runs unprofiled.
 */
#include <errno.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/events.h"
#include "collector/hooks.h"
#include "collector/host.h"
#include "collector/start_up.h"
#include "collector/threads.h"

#define EXPORTED __attribute__((visibility("default")))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these two */
static struct ring *ring;
static struct collector *attached;

static void release_ring(const struct collector *collector)
{
    int owner = getpid();
    if (collector->state == COLLECTOR_STOPPED)
        atomic_compare_exchange_strong(&ring->owner, &owner, 0);
}

/* An owner may also have been killed, or have been this process before an exec. */
static bool claim_ring(void)
{
    int owner = 0;
    if (atomic_compare_exchange_strong(&ring->owner, &owner, getpid()))
        return true;
    const bool is_gone = owner == getpid() ? !attached : kill(owner, 0) != 0 && errno == ESRCH;
    return is_gone && atomic_compare_exchange_strong(&ring->owner, &owner, getpid());
}

static void finish_at_exit(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    if (attached) {
        collector_finish(attached);
        release_ring(attached);
    }
    pthread_mutex_unlock(&lock);
}

static int finish_at_close(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector || !collector->has_viewer)
        return 0;
    pthread_mutex_lock(&lock);
    collector_finish(collector);
    if (attached == collector) {
        release_ring(collector);
        attached = NULL;
    }
    pthread_mutex_unlock(&lock);
    /* The stock interpreter is ending, and its hook and signal handler still use the collector. */
    if (collector->standalone)
        threads_unwatch(collector);
    else
        collector_destroy(collector);
    return 0;
}

/* Made before the script's own objects, it is finalized after them. */
static int watch_for_close(lua_State *L)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &attached) != LUA_TNIL)
        return 0;
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finish_at_close);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &attached);
    return 0;
}

/* NULL if the state is to run unprofiled. */
static struct collector *take_turn(lua_State *L, const char *ring_path)
{
    lua_pushcfunction(L, watch_for_close);
    if (lua_pcall(L, 0, 0, 0) != LUA_OK) {
        lua_pop(L, 1);
        return NULL;
    }
    struct collector *collector = NULL;
    pthread_mutex_lock(&lock);
    if (!ring && (ring = ring_open(ring_path)))
        atexit(finish_at_exit);
    if (ring && !ring->closed && claim_ring()) {
        attached = collector = collector_create_writer(L, ring);
        if (collector)
            collector->has_viewer = true;
        else
            atomic_fetch_or(&ring->troubles, TROUBLE_NO_MEMORY);
    } else if (ring) {
        atomic_fetch_or(&ring->troubles, TROUBLE_UNCOVERED);
    }
    pthread_mutex_unlock(&lock);
    return collector;
}

static void await_first_call(struct collector *collector)
{
    collector->state = COLLECTOR_STARTING;
    hooks_arm_all(collector);
}

EXPORTED void luatop_adopt(lua_State *L, const char *ring_path);

void luatop_adopt(lua_State *L, const char *ring_path)
{
    struct collector *collector = collector_prepare() ? NULL : take_turn(L, ring_path);
    if (collector)
        await_first_call(collector);
}

/* luatop_attach(the ring's path, the user's LUA_INIT_5_4 or nil): nothing, or why it failed. */
EXPORTED int luatop_attach(lua_State *L);

int luatop_attach(lua_State *L)
{
    start_up_restore_environment(lua_tostring(L, 2));
    const char *mismatch = collector_prepare();
    if (mismatch) {
        lua_pushfstring(L, "cannot profile this build of Lua: %s", mismatch);
        return 1;
    }
    struct collector *collector = *collector_slot(L);
    if (collector) { /* it was adopted at its birth */
        collector_stop(collector);
        hooks_disarm(L);
    } else {
        collector = take_turn(L, luaL_checkstring(L, 1));
    }
    if (collector) {
        collector->standalone = true;
        events_standalone = collector;
        /* Beneath this function and the chunk that called it is the interpreter's own main. */
        collector->floor = vm_thread(L)->frame->previous->previous;
        host_prepare_libraries(collector, L);
    }
    start_up_run_users_init(L);
    if (collector && !collector->forked)
        await_first_call(collector);
    return 0;
}
