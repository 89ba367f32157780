#include "collector/collector.h"

#include <stdlib.h>

#include "collector/calibration.h"
#include "collector/hooks.h"

struct collector *collector_current;

struct collector *collector_create(lua_State *L, struct ring *ring, const struct vm_facts *facts,
                                   lua_CFunction yield)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return NULL;
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    collector->main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    collector->global = vm_thread(L)->global;
    collector->floor = vm_base_frame(facts, collector->main_thread);
    collector->stream = (struct stream){ .ring = ring, .tsc = ring->tsc, .extras = ring->extras };
    collector->os_thread = pthread_self();
    collector->facts = *facts;
    if (stacks_init(&collector->stacks) && functions_init(&collector->functions, yield) &&
        map_init(&collector->guest_counts))
        return collector;
    collector_destroy(collector);
    return NULL;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    calibration_destroy(collector->calibration);
    stacks_free(&collector->stacks);
    functions_free(&collector->functions);
    map_free(&collector->guest_counts);
    free(collector);
}

void collector_stop(struct collector *collector)
{
    collector->state = COLLECTOR_STOPPED;
    stacks_abandon(&collector->stacks);
}

void collector_finish(struct collector *collector)
{
    if (collector->state == COLLECTOR_STOPPED)
        return;
    struct ring *ring = collector->stream.ring;
    ring->heap_bytes = vm_heap_bytes(collector->global);
    ring->ended_at = clock_read(collector->stream.tsc);
    /* Some other OS thread may be calling exit while Lua runs on. */
    if (!pthread_equal(collector->os_thread, pthread_self()))
        return;
    for (size_t id = 0; id < collector->stacks.count; id++)
        hooks_check(collector, collector->stacks.all[id]->L);
    collector_stop(collector);
}
