#include "collector/collector.h"

#include <stdlib.h>

static void free_tables(struct collector *collector)
{
    stacks_free(&collector->stacks);
    functions_free(&collector->functions);
    map_free(&collector->chained_counts);
}

struct collector *collector_create(lua_State *L, struct ring *ring)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return NULL;
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    collector->main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    collector->global = vm_state_of(L);
    stream_init(&collector->stream, ring, collector->global);
    collector->os_thread = pthread_self();
    if (!stacks_init(&collector->stacks, &collector->stream, &collector->functions,
                     collector->main_thread) ||
        !functions_init(&collector->functions, vm_facts.yield) ||
        !map_init(&collector->chained_counts)) {
        free_tables(collector);
        free(collector);
        return NULL;
    }
    vm_clear_marks(collector->global); /* the ids that an earlier collector gave out */
    *collector_slot(L) = collector;
    return collector;
}

void collector_detach(struct collector *collector)
{
    collector_stop(collector);
    *collector_slot(collector->main_thread) = NULL;
    free_tables(collector);
}

void collector_answer_requests(struct collector *collector)
{
    struct stream *stream = &collector->stream;
    const unsigned requests = stream_reserve(stream, 0);
    if (requests & REQUEST_STOPWATCHES)
        functions_set_budgets(&collector->functions, BUDGET_INTERVALS);
    /* A short burst of work, as in an event loop, would be over before the first tick. */
    if (requests & REQUEST_WAKE)
        collector->stopwatch_until = clock_read(stream->tsc) + stream->ring->waking_time;
}

void collector_stop(struct collector *collector)
{
    collector->state = COLLECTOR_STOPPED;
    stacks_abandon(&collector->stacks);
}
