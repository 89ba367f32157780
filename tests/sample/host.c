/*
 * host WAY:ARGUMENT... - embeds Lua as programs do, with a thread for each argument.
 *
 * Each thread loads a file and, for ever, calls the function that it returns, then works in C:
 *
 *   pcall:FILE    in a protected call
 *   call:FILE     without protection
 *   resume:FILE   as a coroutine, with no frame on the main thread
 *   fresh:FILE    in a new state each time
 *   collect:FILE  once, and from then on only runs the collector
 *   late:FILE     as pcall, on the first thread, once a file `go` exists; it must come last
 *
 * Besides, ballast:MEGABYTES fills that much memory, and idle: makes a state that never runs, in
 * the memory behind the last ballast. The host prints "ready" and ends with its parent. With wait:
 * last, its first thread keeps making short calls of epoll_wait, and exits if one fails.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    HOST_WORK = 200000,
    IDLE_STATE_BYTES = 65536,
    STACK_TO_WIPE = 65536,
};

static bool is_way(const char *argument, const char *way)
{
    return strncmp(argument, way, strlen(way)) == 0;
}

static void check(lua_State *L, int status)
{
    if (status == LUA_OK || status == LUA_YIELD)
        return;
    fprintf(stderr, "host: %s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
}

static lua_State *open_state(const char *argument)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    check(L, luaL_loadfile(L, strchr(argument, ':') + 1));
    check(L, lua_pcall(L, 0, 1, 0));
    return L;
}

static void call_once(lua_State *L, const char *argument)
{
    int results;
    if (is_way(argument, "resume:")) {
        lua_State *coroutine = lua_newthread(L);
        lua_pushvalue(L, 1);
        lua_xmove(L, coroutine, 1);
        check(coroutine, lua_resume(coroutine, NULL, 0, &results));
        lua_pop(L, 1);
        return;
    }
    lua_pushvalue(L, 1);
    if (is_way(argument, "call:"))
        lua_call(L, 0, 0);
    else
        check(L, lua_pcall(L, 0, 0, 0));
}

static void work_in_c(void)
{
    for (volatile int i = 0; i < HOST_WORK; i++)
        continue;
}

static void *run(void *context)
{
    const char *argument = context;
    for (lua_State *L = open_state(argument);;) {
        call_once(L, argument);
        while (is_way(argument, "collect:"))
            lua_gc(L, LUA_GCCOLLECT);
        work_in_c();
        if (is_way(argument, "fresh:")) {
            lua_State *old = L;
            L = open_state(argument);
            lua_close(old);
        }
    }
    return NULL;
}

static void *allocate_from(void *context, void *block, size_t old_size, size_t size)
{
    char **next = context;
    char *fresh = *next;
    *next += (size + 15) & ~(size_t)15;
    if (block)
        memcpy(fresh, block, old_size < size ? old_size : size);
    return size ? fresh : NULL;
}

/* An idle state is to leave no trace there. */
__attribute__((noinline)) static void wipe_stack(void)
{
    char unused[STACK_TO_WIPE];
    explicit_bzero(unused, sizeof unused);
}

int main(int argc, char **argv)
{
    static char *volatile ballast;
    static char *free_space;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        if (is_way(argv[i], "ballast:")) {
            const size_t size = strtoul(strchr(argv[i], ':') + 1, NULL, 10) << 20;
            ballast = malloc(size + IDLE_STATE_BYTES);
            free_space = (char *)memset(ballast, 1, size) + size;
        } else if (is_way(argv[i], "idle:")) {
            lua_newstate(allocate_from, &free_space);
        } else if (!is_way(argv[i], "wait:") && !is_way(argv[i], "late:") &&
                   pthread_create(&thread, NULL, run, argv[i]) != 0) {
            return EXIT_FAILURE;
        }
    }
    wipe_stack();
    puts("ready");
    fflush(stdout);
    if (is_way(argv[argc - 1], "late:")) {
        while (access("go", F_OK) != 0)
            work_in_c();
        run(argv[argc - 1]);
    }
    if (!is_way(argv[argc - 1], "wait:"))
        return pause();
    const int poller = epoll_create1(0);
    for (struct epoll_event event; epoll_wait(poller, &event, 1, 1) == 0;)
        work_in_c();
    return EXIT_FAILURE;
}
