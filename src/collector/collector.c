#include "collector/collector.h"

#include <stdlib.h>
#include <unistd.h>

#include "collector/calibration.h"
#include "collector/control.h"
#include "collector/hooks.h"
#include "collector/pause.h"
#include "collector/threads.h"

ptrdiff_t collector_slot_offset;

static struct vm_facts facts;
static const char *mismatch;

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct collector *all;

static void lock_all(void)
{
    pthread_mutex_lock(&all_lock);
}

static void unlock_all(void)
{
    pthread_mutex_unlock(&all_lock);
}

static void stop_all_in_forked_child(void)
{
    for (struct collector *collector = all; collector; collector = collector->next) {
        collector->forked = collector->state != COLLECTOR_STOPPED;
        collector_stop(collector);
    }
    unlock_all();
}

static void prepare(void)
{
    mismatch = vm_check(&facts);
    collector_slot_offset = facts.spare_pointer_offset;
    pthread_atfork(lock_all, unlock_all, stop_all_in_forked_child);
}

const char *collector_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return mismatch;
}

static void free_tables(struct collector *collector)
{
    calibration_destroy(collector->calibration);
    stacks_free(&collector->stacks);
    functions_free(&collector->functions);
    map_free(&collector->guest_counts);
}

struct collector *collector_create(lua_State *L, struct ring *ring)
{
    struct collector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return NULL;
    collector->control = &control;
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    collector->main_thread = lua_tothread(L, -1);
    lua_pop(L, 1);
    collector->global = vm_thread(L)->global;
    collector->floor = vm_base_frame(&facts, collector->main_thread);
    collector->stream = (struct stream){ .ring = ring, .tsc = ring->tsc, .extras = ring->extras };
    collector->os_thread = pthread_self();
    collector->facts = facts;
    if (!stacks_init(&collector->stacks) || !functions_init(&collector->functions, facts.yield) ||
        !map_init(&collector->guest_counts)) {
        free_tables(collector);
        free(collector);
        return NULL;
    }
    functions_forget_marks(collector->global);
    *collector_slot(L) = collector;
    lock_all();
    collector->next = all;
    all = collector;
    unlock_all();
    return collector;
}

struct collector *collector_create_writer(lua_State *L, struct ring *ring)
{
    struct collector *collector = collector_create(L, ring);
    if (!collector)
        return NULL;
    collector->calibration = calibration_create(ring->tsc);
    if (!collector->calibration) {
        collector_destroy(collector);
        return NULL;
    }
    ring->landmarks = (struct ring_landmarks){
        .position = (uintptr_t)&collector->stacks.position,
        .heap = (uintptr_t)collector->global->heap_counters,
        .status_offset = offsetof(struct vm_thread, status),
        .frame_offset = offsetof(struct vm_thread, frame),
        .hook_offset = (uint32_t)facts.hook_offset,
    };
    hooks_list(ring->landmarks.hooks);
    ring_identify_writer(ring);
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    lock_all();
    struct collector **link = &all;
    while (*link != collector)
        link = &(*link)->next;
    *link = collector->next;
    unlock_all();

    collector_stop(collector);
    pause_release_signal(collector);
    *collector_slot(collector->main_thread) = NULL;
    free_tables(collector);
    if (threads_unwatch(collector) && allocations_unwatch(collector))
        free(collector);
}

void collector_begin(struct collector *collector, enum collector_state state)
{
    struct stream *stream = &collector->stream;
    stream_continue(stream);
    stream->touched = stream->head;
    stream_put(stream, RECORD_BEGIN, 0);
    stream_publish(stream);
    stream->ring->ended_at = 0;
    collector->attention_due = true;
    if (stream->extras & EXTRA_MEMORY)
        allocations_watch(collector);
    collector->state = state;
}

void collector_answer_requests(struct collector *collector)
{
    struct stream *stream = &collector->stream;
    const unsigned requests = stream_attend(stream, 0);
    if (requests & REQUEST_STOPWATCHES)
        functions_set_budgets(&collector->functions, BUDGET_INTERVALS);
    /* A short burst of work, as in an event loop, would be over before the first tick. */
    if (requests & REQUEST_WAKE)
        collector->stopwatch_until = clock_read(stream->tsc) + stream->ring->waking_steps;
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
    struct stream *stream = &collector->stream;
    if (collector->state != COLLECTOR_STARTING) {
        stream->ring->heap_bytes = vm_heap_bytes(collector->global);
        stream->ring->ended_at = clock_read(stream->tsc);
    }
    /* Some other OS thread may be calling exit while Lua runs on. */
    if (!collector_owns_caller(collector))
        return;
    if (collector->state == COLLECTOR_COLLECTING) {
        hooks_check_all(collector);
        stream_open(stream);
        stream_close(stream, TIMING_UNSEEN);
    }
    stream->ring->paused = false;
    collector_stop(collector);
}
