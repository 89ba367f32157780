/* probe.c - a Lua module that does for the tests what only C modules can. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "portable.h"

static void sleep_for(lua_Number seconds)
{
    const time_t whole = (time_t)seconds;
    struct timespec left = { whole, (long)((seconds - (lua_Number)whole) * 1e9) };
    while (seconds > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

/* sleep(seconds) */
static int probe_sleep(lua_State *L)
{
    sleep_for(luaL_checknumber(L, 1));
    return 0;
}

/* call(f, ...): errors pass through, and yields cannot. */
static int probe_call(lua_State *L)
{
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

/* catch(seconds, f, ...): calls f, ignores its error, and sleeps without making an event. */
static int probe_catch(lua_State *L)
{
    lua_pcall(L, lua_gettop(L) - 2, 0, 0);
    sleep_for(luaL_checknumber(L, 1));
    return 0;
}

/* Lua 5.1 keeps no main thread in its registry, so there it is the one that loaded the module. */
#if LUA_VERSION_NUM == 501
#define push_main_thread(L) lua_getfield(L, LUA_REGISTRYINDEX, "probe's thread")
#else
#define push_main_thread(L) lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD)
#endif

/* on_main(f, ...): a protected call on the main thread, as event loops make them. */
static int probe_on_main(lua_State *L)
{
    const int count = lua_gettop(L);
    push_main_thread(L);
    lua_State *main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    lua_checkstack(main_thread, count);
    lua_xmove(L, main_thread, count);
    if (lua_pcall(main_thread, count - 1, 0, 0) != LUA_OK)
        lua_pop(main_thread, 1);
    return 0;
}

#if LUA_VERSION_NUM >= 503
static int after_yield(lua_State *L, int status, lua_KContext count)
{
    (void)status;
    lua_settop(L, (int)count);
    return count > 0 ? probe_call(L) : 0;
}
#elif LUA_VERSION_NUM == 502
static int after_yield(lua_State *L)
{
    int count = 0;
    lua_getctx(L, &count);
    lua_settop(L, count);
    return count > 0 ? probe_call(L) : 0;
}
#endif

/* yield([f, ...]): yields from C; the continuation calls f. Lua 5.1 has no continuations. */
static int probe_yield(lua_State *L)
{
#if LUA_VERSION_NUM == 501
    return lua_yield(L, 0);
#else
    return lua_yieldk(L, 0, lua_gettop(L), after_yield);
#endif
}

/* schedule(seconds, rounds, coroutine...): resumes each in turn, and sleeps after every round. */
static int probe_schedule(lua_State *L)
{
    for (lua_Integer round = luaL_checkinteger(L, 2); round > 0; round--) {
        for (int i = 3; i <= lua_gettop(L); i++) {
            lua_State *thread = lua_tothread(L, i);
            const int status = lua_status(thread);
            if (status == LUA_YIELD || (status == LUA_OK && lua_gettop(thread) > 0))
                portable_resume(thread, L);
        }
        sleep_for(luaL_checknumber(L, 1));
    }
    return 0;
}

/*
 * reuse(coroutine, f): resets the thread and gives it a new body. Before Lua 5.4, a thread must
 * have returned to be used again.
 */
static int probe_reuse(lua_State *L)
{
    lua_State *thread = lua_tothread(L, 1);
#if LUA_VERSION_NUM >= 504
#if LUA_VERSION_RELEASE_NUM == 50405
    lua_resetthread(thread, L);
#else
    lua_resetthread(thread);
#endif
#endif
    lua_settop(thread, 0);
    lua_xmove(L, thread, 1);
    return 0;
}

static lua_Integer events_seen;

static void count_event(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
    events_seen++;
}

/* hook(mask): sets a C hook that counts its events, or none for 0. */
static int probe_hook(lua_State *L)
{
    lua_sethook(L, count_event, (int)luaL_checkinteger(L, 1), 0);
    return 0;
}

static void *allocate_plainly(void *context, void *block, size_t old_size, size_t size)
{
    (void)context, (void)old_size;
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

enum {
    THREAD_BYTES = 208
};

/*
 * A state that luatop leaves alone, with this hook. `is_of_hook` tells which bytes of a thread hold
 * the hook and its mask.
 */
static lua_State *new_model(int mask, bool is_of_hook[THREAD_BYTES])
{
    lua_State *model =
        portable_new_state(allocate_plainly, (void *)0x6C7561746F70); /* VM_PRIVATE_TAG */
    unsigned char hooked[THREAD_BYTES];
    lua_sethook(model, (lua_Hook)UINTPTR_MAX, UINT8_MAX, 0);
    memcpy(hooked, model, sizeof hooked);
    lua_sethook(model, NULL, 0, 0);
    for (size_t i = 0; i < sizeof hooked; i++)
        is_of_hook[i] = hooked[i] != ((unsigned char *)model)[i];
    lua_sethook(model, count_event, mask, 0);
    return model;
}

/* raw_hook(mask): as hook, but unseen by luatop, like code that is linked together with Lua. */
static int probe_raw_hook(lua_State *L)
{
    bool is_of_hook[THREAD_BYTES];
    lua_State *model = new_model((int)luaL_checkinteger(L, 1), is_of_hook);
    for (size_t i = 0; i < THREAD_BYTES; i++)
        if (is_of_hook[i])
            ((unsigned char *)L)[i] = ((unsigned char *)model)[i];
    lua_close(model);
    return 0;
}

/* hooked(): whether the thread has any hook, luatop's included. */
static int probe_hooked(lua_State *L)
{
    bool is_of_hook[THREAD_BYTES], has_hook = false;
    lua_close(new_model(0, is_of_hook));
    for (size_t i = 0; i < THREAD_BYTES; i++)
        has_hook |= is_of_hook[i] && ((unsigned char *)L)[i];
    lua_pushboolean(L, has_hook);
    return 1;
}

static int probe_events(lua_State *L)
{
    lua_pushinteger(L, events_seen);
    return 1;
}

static int probe_fork(lua_State *L)
{
    lua_pushinteger(L, fork());
    return 1;
}

/* wait(pid): its raw status. */
static int probe_wait(lua_State *L)
{
    int status = -1;
    waitpid((pid_t)luaL_checkinteger(L, 1), &status, 0);
    lua_pushinteger(L, status);
    return 1;
}

static int probe_pid(lua_State *L)
{
    lua_pushinteger(L, getpid());
    return 1;
}

static int probe_chdir(lua_State *L)
{
    lua_pushboolean(L, chdir(luaL_checkstring(L, 1)) == 0);
    return 1;
}

static void *run_state(void *state)
{
    lua_pcall(state, 0, 1, 0);
    return NULL;
}

/*
 * beside(code, f): calls f while another OS thread runs the code in a second state, which has this
 * one's allocator and hook. Returns the code's result.
 */
static int probe_beside(lua_State *L)
{
    const char *code = luaL_checkstring(L, 1);
    void *context;
    const lua_Alloc allocate = lua_getallocf(L, &context);
    lua_State *other = portable_new_state(allocate, context);
    luaL_openlibs(other);
    lua_sethook(other, lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L));
    pthread_t thread;
    if (luaL_loadstring(other, code) != LUA_OK || pthread_create(&thread, NULL, run_state, other))
        return luaL_error(L, "cannot start the second state");
    lua_call(L, 0, 0);
    pthread_join(thread, NULL);
    lua_pushstring(L, lua_tostring(other, -1));
    lua_close(other);
    return 1;
}

int luaopen_probe(lua_State *L);

int luaopen_probe(lua_State *L)
{
    static const luaL_Reg functions[] = {
        { "beside", probe_beside },
        { "call", probe_call },
        { "catch", probe_catch },
        { "chdir", probe_chdir },
        { "events", probe_events },
        { "fork", probe_fork },
        { "hook", probe_hook },
        { "raw_hook", probe_raw_hook },
        { "hooked", probe_hooked },
        { "on_main", probe_on_main },
        { "pid", probe_pid },
        { "reuse", probe_reuse },
        { "schedule", probe_schedule },
        { "sleep", probe_sleep },
        { "wait", probe_wait },
        { "yield", probe_yield },
        { NULL, NULL },
    };
#if LUA_VERSION_NUM == 501
    lua_pushthread(L);
    lua_setfield(L, LUA_REGISTRYINDEX, "probe's thread");
#endif
    luaL_newlib(L, functions);
    return 1;
}
