/*
 * pool PROCESSES STATES FILE - forks workers, each of which keeps that many states busy.
 *
 * A worker runs the file in each of its states in turn, with its own number and the state's as
 * arguments. If the file returns "renew", the state is closed and a new one takes its place. With
 * "stop" the worker ends, as it does once its parent has gone.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "pool: %s\n", failure);
        exit(EXIT_FAILURE);
    }
}

/* The file's function stays at the bottom of the stack. */
static lua_State *open_state(const char *file)
{
    lua_State *L = luaL_newstate();
    require(L, "no memory");
    luaL_openlibs(L);
    if (luaL_loadfile(L, file) != LUA_OK)
        require(false, lua_tostring(L, -1));
    return L;
}

static const char *run_state(lua_State *L, long worker, long state)
{
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    lua_pushinteger(L, worker);
    lua_pushinteger(L, state);
    if (lua_pcall(L, 2, 1, 0) != LUA_OK)
        require(false, lua_tostring(L, -1));
    return lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
}

static _Noreturn void work(pid_t parent, long worker, long count, const char *file)
{
    lua_State **states = calloc((size_t)count, sizeof(lua_State *));
    require(states, "no memory");
    for (long i = 0; getppid() == parent; i = (i + 1) % count) {
        states[i] = states[i] ? states[i] : open_state(file);
        const char *result = run_state(states[i], worker, i + 1);
        if (strcmp(result, "stop") == 0)
            break;
        if (strcmp(result, "renew") == 0) {
            lua_close(states[i]);
            states[i] = NULL;
        }
    }
    for (long i = 0; i < count; i++)
        if (states[i])
            lua_close(states[i]);
    free((void *)states);
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: pool PROCESSES STATES FILE");
    const long workers = strtol(argv[1], NULL, 10), states = strtol(argv[2], NULL, 10);
    require(workers > 0 && states > 0, "a number is out of range");
    const pid_t parent = getpid();
    for (long worker = 1; worker <= workers; worker++) {
        const pid_t pid = fork();
        require(pid >= 0, "cannot fork");
        if (pid == 0)
            work(parent, worker, states, argv[3]);
    }
    for (int status; wait(&status) > 0;)
        require(status == 0, "a worker failed");
    return EXIT_SUCCESS;
}
