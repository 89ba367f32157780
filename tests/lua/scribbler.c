/* scribbler.c - a Lua module with a wild pointer: it writes over its own process's ring. */
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring/ring.h"

enum {
    BEYOND_EVERY_PID = 1 << 23
};

static struct ring *find_ring(lua_State *L)
{
    uintptr_t start = 0;
    char line[BUFSIZ];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && !start && fgets(line, sizeof line, maps))
        if (strstr(line, "luatop-ring"))
            start = strtoul(line, NULL, 16);
    if (maps)
        fclose(maps);
    if (!start)
        luaL_error(L, "no ring is mapped");
    return (struct ring *)start;
}

/* Garbage must never name somebody else's process. */
static bool holds_a_pid(size_t offset)
{
    return offset == offsetof(struct ring, taker) || offset == offsetof(struct ring, writer_tid);
}

static uint32_t garbage(lua_Integer kind, unsigned *state)
{
    return kind <= 0 ? (uint32_t)kind : (uint32_t)rand_r(state) << 16 ^ (uint32_t)rand_r(state);
}

/*
 * scribble(offset, size, kind, words): once luatop has read everything, fills whole words with
 * zeros (kind 0), ones (-1) or what a seed gives. Then it publishes so many words of the same.
 */
static int scribble(lua_State *L)
{
    const size_t first = (size_t)luaL_checkinteger(L, 1);
    const size_t end = first + (size_t)luaL_checkinteger(L, 2);
    const lua_Integer kind = luaL_checkinteger(L, 3), words = luaL_checkinteger(L, 4);
    struct ring *ring = find_ring(L);
    unsigned state = (unsigned)kind;
    const uint64_t head = ring->head;
    while (ring->tail != head)
        usleep(1000);

    for (size_t offset = first; offset < end; offset += sizeof(uint32_t)) {
        const uint32_t word = garbage(kind, &state);
        *(volatile uint32_t *)((char *)ring + offset) =
            word && holds_a_pid(offset) ? word | BEYOND_EVERY_PID : word;
    }
    for (lua_Integer i = 0; i < words; i++)
        *ring_at(ring, head + (uint64_t)i) = garbage(kind, &state);
    if (words)
        ring->head = head + (uint64_t)words;
    /* The collector's next record could cover the damage before luatop has seen it. */
    while (words && ring->tail == head && !ring->closed)
        usleep(1000);
    return 0;
}

int luaopen_scribbler(lua_State *L);

int luaopen_scribbler(lua_State *L)
{
    lua_pushcfunction(L, scribble);
    return 1;
}
