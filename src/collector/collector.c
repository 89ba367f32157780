#include "collector/collector.h"

#include <stdlib.h>

enum {
    MOST_STATES = 1 << 16 /* alive at once in one process */
};

static void free_tables(struct collector *collector)
{
    stacks_free(&collector->stacks);
    map_free(&collector->chained_counts);
}

static bool join_group(struct collector *collector, struct collector_group *group)
{
    pthread_mutex_lock(&group->lock);
    struct ring_writer *writer =
        group->collector_count < MOST_STATES ? group_find_writer(group) : NULL;
    if (writer) {
        collector->group = group;
        collector->extras = writer->stream.extras;
        collector_use_writer(collector, writer);
        collector->next = group->collectors;
        collector->link = &group->collectors;
        if (collector->next)
            collector->next->link = &collector->next;
        group->collectors = collector;
        group->collector_count++;
    }
    pthread_mutex_unlock(&group->lock);
    return writer;
}

struct collector *collector_create(lua_State *L, struct collector_group *group)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return NULL;
    collector->global = vm_state_of(L);
    collector->main_thread = vm_main_thread(collector->global);
    collector->os_thread = pthread_self();
    collector->timing = TIMING_TICKS;
    if (!stacks_init(&collector->stacks, collector->main_thread) ||
        !map_init(&collector->chained_counts) || !join_group(collector, group)) {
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
    struct collector_group *group = collector->group;
    collector_stop(collector);
    pthread_mutex_lock(&group->lock);
    *collector->link = collector->next;
    if (collector->next)
        collector->next->link = collector->link;
    group->collector_count--;
    pthread_mutex_unlock(&group->lock);
    collector_use_writer(collector, NULL);
    *collector_slot(collector->main_thread) = NULL;
    free_tables(collector);
}

void collector_answer_requests(struct collector *collector)
{
    struct stream *stream = collector_stream(collector);
    const unsigned requests = stream_reserve(stream, 0);
    if (requests & REQUEST_STOPWATCHES)
        functions_set_budgets(collector_functions(collector), BUDGET_INTERVALS);
    /* A short burst of work, as in an event loop, would be over before the first tick. */
    if (requests & REQUEST_WAKE)
        stream->stopwatch_until = clock_read(stream->tsc) + stream->ring->waking_time;
}

void collector_stop(struct collector *collector)
{
    collector->state = COLLECTOR_STOPPED;
    stacks_abandon(&collector->stacks);
}
