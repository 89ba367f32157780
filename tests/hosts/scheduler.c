/*
 * Runs s.lua in slices, as a proxy does: before each resume it sets a count hook that yields, and
 * between slices it works for about as long by itself. Part-way it replaces the allocator. It
 * prints what it sees of its own hook and allocator.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../lua/portable.h"

enum {
    SLICE = 20000
};

static void *allocate(void *uses, void *block, size_t old_size, size_t size)
{
    (void)old_size;
    ++*(long *)uses;
    if (size > 0)
        return realloc(block, size);
    free(block);
    return NULL;
}

static void end_slice(lua_State *L, lua_Debug *event)
{
    (void)event;
    lua_yield(L, 0);
}

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    long first_uses = 0, later_uses = 0, slices = 0, surprises = 0;
    double in_lua = 0;
    lua_State *L = portable_new_state(allocate, &first_uses);
    luaL_openlibs(L);
    lua_State *thread = lua_newthread(L);
    int status = luaL_loadfile(thread, "s.lua") == LUA_OK ? LUA_YIELD : LUA_ERRSYNTAX;
    while (status == LUA_YIELD) {
        lua_sethook(thread, end_slice, LUA_MASKCOUNT, SLICE);
        const double start = processor_seconds();
        status = portable_resume(thread, L);
        const double end = processor_seconds();
        in_lua += end - start;
        while (processor_seconds() < 2 * end - start)
            continue;
        if (++slices == 2)
            lua_setallocf(L, allocate, &later_uses);
        void *context;
        surprises += lua_getallocf(L, &context) != allocate ||
                     context != (slices < 2 ? &first_uses : &later_uses) ||
                     lua_gethook(thread) != end_slice || lua_gethookmask(thread) != LUA_MASKCOUNT ||
                     lua_gethookcount(thread) != SLICE;
    }
    lua_close(L);
    printf("status %d, %s slices, %ld surprises, later allocator %s\n", status,
           slices > 100 ? "many" : "few", surprises, later_uses > 1000 ? "used" : "unused");
    fprintf(stderr, "%f\n", in_lua);
    return EXIT_SUCCESS;
}
