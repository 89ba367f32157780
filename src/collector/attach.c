/*
 * attach.c - the collector's entry point in an interpreter that luatop started.
 *
 * luatop sets LUA_INIT_5_4 to a chunk that loads this library and calls luatop_attach. That puts
 * the variable back and runs whatever the user had there, so the script finds no trace of it.
 */
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/calibration.h"
#include "collector/hooks.h"
#include "collector/threads.h"

#define INIT_VARIABLE "LUA_INIT"
#define VERSIONED_INIT_VARIABLE INIT_VARIABLE LUA_VERSUFFIX

/* Unlike collector_current, this stays the same during calibration. */
static struct collector *attached;

static void stop_in_forked_child(void)
{
    collector_stop(attached);
}

static void finish_at_exit(void)
{
    collector_finish(attached);
}

static int finish_at_close(lua_State *L)
{
    (void)L;
    collector_finish(attached);
    threads_unwatch(attached);
    return 0;
}

static void watch_for_the_end(lua_State *L)
{
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finish_at_close);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &attached);
    atexit(finish_at_exit);
    pthread_atfork(NULL, NULL, stop_in_forked_child);
}

/* By the interpreter's own rules. */
static void run_users_init(lua_State *L)
{
    const char *name =
        getenv(VERSIONED_INIT_VARIABLE) ? "=" VERSIONED_INIT_VARIABLE : "=" INIT_VARIABLE;
    const char *code = getenv(name + 1);
    if (!code)
        return;
    const int status =
        code[0] == '@' ? luaL_loadfile(L, code + 1) : luaL_loadbuffer(L, code, strlen(code), name);
    if (status != LUA_OK)
        lua_error(L);
    lua_call(L, 0, 0);
}

static lua_CFunction find_yield(lua_State *L)
{
    const int top = lua_gettop(L);
    lua_CFunction yield = NULL;
    if (lua_getglobal(L, LUA_COLIBNAME) == LUA_TTABLE && lua_getfield(L, -1, "yield"))
        yield = lua_tocfunction(L, -1);
    lua_settop(L, top);
    return yield;
}

static void publish_landmarks(const struct collector *collector, struct ring *ring)
{
    ring->landmarks = (struct ring_landmarks){
        .position = (uintptr_t)&collector->stacks.position,
        .heap = (uintptr_t)collector->global->heap_counters,
        .status_offset = offsetof(struct vm_thread, status),
        .frame_offset = offsetof(struct vm_thread, frame),
        .hook_offset = (uint32_t)collector->facts.hook_offset,
    };
    hooks_list(ring->landmarks.hooks);
    ring->writer_tid = gettid();
}

static int refuse(lua_State *L, const char *what, const char *why)
{
    lua_pushfstring(L, "%s: %s", what, why);
    return 1;
}

/* luatop_attach(ring's descriptor, the user's LUA_INIT_5_4 or nil): nothing, or why it failed. */
__attribute__((visibility("default"))) int luatop_attach(lua_State *L);

int luatop_attach(lua_State *L)
{
    const int fd = (int)luaL_checkinteger(L, 1);
    if (lua_isstring(L, 2))
        setenv(VERSIONED_INIT_VARIABLE, lua_tostring(L, 2), true);
    else
        unsetenv(VERSIONED_INIT_VARIABLE);

    struct vm_facts facts;
    const char *mismatch = vm_check(&facts);
    if (mismatch)
        return refuse(L, "cannot profile this build of Lua", mismatch);
    struct ring *ring = ring_map(fd);
    if (!ring)
        return refuse(L, "cannot map the event ring", strerror(errno));
    close(fd);

    /* A wrapper script may start more than one interpreter; the ring has room for one. */
    int nobody = 0;
    if (!atomic_compare_exchange_strong(&ring->writer_pid, &nobody, getpid())) {
        ring_unmap(ring);
        run_users_init(L);
        return 0;
    }

    attached = collector_current = collector_create(L, ring, &facts, find_yield(L));
    if (attached)
        attached->calibration = calibration_create(&facts, ring->tsc);
    if (!attached || !attached->calibration)
        return refuse(L, "cannot start", "out of memory");
    /* Beneath this function and the chunk that called it is the interpreter's own main. */
    attached->floor = vm_thread(L)->frame->previous->previous;
    publish_landmarks(attached, ring);
    watch_for_the_end(L);
    hooks_wrap_debug_library(L);
    c_names_search(&attached->functions.c_names, L);

    run_users_init(L);
    if (attached->stream.extras & EXTRA_MEMORY)
        allocations_watch(attached);
    attached->state = COLLECTOR_STARTING;
    hooks_arm_all(attached);
    return 0;
}
