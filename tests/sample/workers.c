/*
 * workers WAY FILE [COUNT] - runs Lua in several processes, threads or states.
 *
 *   script   runs the file, which gets COUNT
 *   thread   the same, on a second thread
 *   master   holds no Lua, and forks COUNT workers that run the file with their number, from 1
 *   serial   runs the file in COUNT states likewise, each of which is closed before the next
 *   states   runs the file in COUNT states likewise, then for ever calls what each returned, in
 *            turn. A state whose function returns true is closed.
 *   pcall    one such state, which two threads call in turn; its function gets their number
 *   call     the same, without protection
 *
 * The file has a library `host`: fork, wait, pause, setsid, parent, and forbid, which keeps all but
 * root from reading the process.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *way, *file;
static int count;

static int give(lua_State *L, lua_Integer result)
{
    lua_pushinteger(L, result);
    return 1;
}

static int host_fork(lua_State *L)
{
    return give(L, fork());
}

static int host_wait(lua_State *L)
{
    return give(L, wait(NULL));
}

static int host_pause(lua_State *L)
{
    return give(L, pause());
}

static int host_setsid(lua_State *L)
{
    return give(L, setsid());
}

static int host_parent(lua_State *L)
{
    return give(L, getppid());
}

static int host_forbid(lua_State *L)
{
    return give(L, prctl(PR_SET_DUMPABLE, 0));
}

static void check(lua_State *L, int status)
{
    if (status == LUA_OK)
        return;
    fprintf(stderr, "workers: %s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
}

/* The file's result is left on the state's stack. */
static lua_State *run_file(int number)
{
    static const luaL_Reg functions[] = {
        { "fork", host_fork },
        { "wait", host_wait },
        { "pause", host_pause },
        { "setsid", host_setsid },
        { "parent", host_parent },
        { "forbid", host_forbid },
        { NULL, NULL },
    };
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    lua_setglobal(L, "host");
    check(L, luaL_loadfile(L, file));
    lua_pushinteger(L, number);
    check(L, lua_pcall(L, 1, 1, 0));
    return L;
}

static void *run_script(void *unused)
{
    lua_close(run_file(count));
    return unused;
}

static void run_master(void)
{
    for (int i = 1; i <= count; i++) {
        if (fork() == 0) {
            lua_close(run_file(i));
            exit(EXIT_SUCCESS);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static bool call(lua_State *L, int number)
{
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, number);
    if (strcmp(way, "call") == 0)
        lua_call(L, 1, 1);
    else
        check(L, lua_pcall(L, 1, 1, 0));
    return lua_toboolean(L, -1);
}

static _Noreturn void run_states(void)
{
    lua_State **states = calloc((size_t)count, sizeof(lua_State *));
    for (int i = 0; i < count; i++)
        states[i] = run_file(i + 1);
    for (int i = 0;; i = (i + 1) % count) {
        if (states[i] && call(states[i], i + 1)) {
            lua_close(states[i]);
            states[i] = NULL;
        }
    }
}

static lua_State *handed;
static sem_t turns[2];

static void *take_turns(void *context)
{
    const int own = context == &turns[1];
    while (sem_wait(&turns[own]) == 0) {
        call(handed, own + 1);
        sem_post(&turns[!own]);
    }
    return NULL;
}

static bool run_on_thread(void *(*run)(void *), void *context, pthread_t *thread)
{
    return pthread_create(thread, NULL, run, context) == 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    way = argv[1];
    file = argv[2];
    count = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 1;
    pthread_t thread;
    if (count < 1)
        return EXIT_FAILURE;
    if (strcmp(way, "script") == 0) {
        run_script(NULL);
    } else if (strcmp(way, "thread") == 0) {
        return !run_on_thread(run_script, NULL, &thread) || pthread_join(thread, NULL) != 0;
    } else if (strcmp(way, "master") == 0) {
        run_master();
    } else if (strcmp(way, "serial") == 0) {
        for (int i = 1; i <= count; i++)
            lua_close(run_file(i));
    } else if (strcmp(way, "states") == 0) {
        run_states();
    } else {
        handed = run_file(1);
        sem_init(&turns[0], false, 1);
        sem_init(&turns[1], false, 0);
        if (run_on_thread(take_turns, &turns[1], &thread))
            take_turns(&turns[0]);
    }
    return EXIT_SUCCESS;
}
