/*
 * host STEP... - a program that embeds Lua and knows nothing of luatop.
 *
 *   open        a new state from luaL_newstate, with the libraries; it becomes the current one
 *   open-own    the same from lua_newstate, with an allocator that must get every byte back
 *   open-bare   a state with no libraries
 *   close       closes the current state; the one before it becomes current
 *   swap        exchanges the last two states
 *   workers N   N child processes run the remaining steps in turn, and then the parent does
 *   threads N   N threads run the remaining steps, each with the globals `id` and `meet`;
 *               meet() waits for all of them
 *   elsewhere   another thread takes the next step
 *
 * Any other step is Lua code for the current state. Its global first(code) runs code in the oldest
 * state. A failure ends the program with a message.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../lua/portable.h"

enum {
    MOST_STATES = 8,
    MOST_THREADS = 16
};

struct runner {
    char **steps;
    int id;
    lua_State *states[MOST_STATES];
    size_t count;
    atomic_size_t bytes_held;
};

static pthread_barrier_t barrier;

static void require(bool condition, const char *failure)
{
    if (!condition) {
        fprintf(stderr, "host: %s\n", failure);
        exit(EXIT_FAILURE);
    }
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct runner *runner = context;
    runner->bytes_held += size - (block ? old_size : 0);
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

static int meet(lua_State *L)
{
    (void)L;
    pthread_barrier_wait(&barrier);
    return 0;
}

static void run_code(lua_State *L, const char *code)
{
    if (luaL_loadbuffer(L, code, strlen(code), "=step") || lua_pcall(L, 0, 0, 0))
        require(false, lua_tostring(L, -1));
}

static int run_in_first(lua_State *L)
{
    const struct runner *runner = lua_touserdata(L, lua_upvalueindex(1));
    run_code(runner->states[0], luaL_checkstring(L, 1));
    return 0;
}

static void open_state(struct runner *runner, const char *step)
{
    require(runner->count < MOST_STATES, "too many states");
    lua_State *L =
        strcmp(step, "open-own") == 0 ? portable_new_state(allocate, runner) : luaL_newstate();
    require(L, "no memory");
    if (strcmp(step, "open-bare") != 0)
        luaL_openlibs(L);
    require(lua_gettop(L) == 0, "a new state's stack is not empty");
    lua_register(L, "meet", meet);
    lua_pushlightuserdata(L, runner);
    lua_pushcclosure(L, run_in_first, 1);
    lua_setglobal(L, "first");
    lua_pushinteger(L, runner->id);
    lua_setglobal(L, "id");
    runner->states[runner->count++] = L;
}

static void use_state(struct runner *runner, const char *step)
{
    require(runner->count > 0, "no state is open");
    lua_State **last = &runner->states[runner->count - 1], *L = *last;
    if (strcmp(step, "close") == 0) {
        lua_close(L);
        require(--runner->count > 0 || runner->bytes_held == 0, "the allocator lost bytes");
    } else if (strcmp(step, "swap") == 0) {
        require(runner->count > 1, "swap needs two states");
        last[0] = last[-1];
        last[-1] = L;
    } else {
        run_code(L, step);
    }
}

static size_t take_number(struct runner *runner)
{
    require(*runner->steps, "a number is missing");
    const size_t number = strtoul(*runner->steps++, NULL, 10);
    require(number > 0 && number <= MOST_THREADS, "a number is out of range");
    return number;
}

static void fork_workers(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fflush(stdout);
        const pid_t pid = fork();
        if (pid == 0)
            return;
        int status;
        require(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0, "a worker failed");
    }
}

static void *take_step(void *context)
{
    struct runner *runner = context;
    const char *step = *runner->steps++;
    pthread_t thread;
    if (strncmp(step, "open", strlen("open")) == 0)
        open_state(runner, step);
    else if (strcmp(step, "workers") == 0)
        fork_workers(take_number(runner));
    else if (strcmp(step, "elsewhere") == 0)
        require(!pthread_create(&thread, NULL, take_step, runner) && !pthread_join(thread, NULL),
                "no thread");
    else
        use_state(runner, step);
    return NULL;
}

static void *take_steps(void *context)
{
    struct runner *runner = context;
    while (*runner->steps && strcmp(*runner->steps, "threads") != 0)
        take_step(runner);
    return NULL;
}

static void run_threads(struct runner *parent)
{
    static struct runner runners[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    const size_t count = take_number(parent);
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        runners[i].steps = parent->steps;
        runners[i].id = (int)i + 1;
        require(pthread_create(&threads[i], NULL, take_steps, &runners[i]) == 0, "no thread");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static struct runner runner;
    runner.steps = argv + 1;
    take_steps(&runner);
    if (*runner.steps) {
        runner.steps++;
        run_threads(&runner);
    }
    return EXIT_SUCCESS;
}
