#include "collector/lifecycle.h"

#include <stdlib.h>

#include "collector/allocations.h"
#include "collector/calibration.h"
#include "collector/control.h"
#include "collector/cycles.h"
#include "collector/hooks.h"
#include "collector/interrupt.h"
#include "collector/pause.h"
#include "collector/threads.h"
#include "vm/check.h"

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

static void watch_for_forks(void)
{
    pthread_atfork(lock_all, unlock_all, stop_all_in_forked_child);
}

const char *collector_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    return vm_check();
}

struct collector *collector_create_writer(lua_State *L, struct ring *ring)
{
    struct collector *collector = cycles_prepare(L) ? collector_create(L, ring) : NULL;
    if (!collector)
        return NULL;
    collector->control = &control_table;
    lock_all();
    collector->next = all;
    all = collector;
    unlock_all();

    collector->calibration = calibration_create(ring->tsc);
    if (!collector->calibration) {
        collector_destroy(collector);
        return NULL;
    }
    ring->peek_addresses = (struct ring_peek_addresses){
        .position = (uintptr_t)&collector->stacks.position,
        .global = (uintptr_t)collector->global,
        .main_thread = (uintptr_t)collector->main_thread,
        .functions = (uintptr_t)&collector->functions,
        .first_word = ring->head,
        .sentinel_finalizer = (uintptr_t)cycles_finalize,
        .heap = vm_heap_counters(collector->global),
        .status_offset = VM_STATUS_OFFSET,
        .frame_offset = VM_FRAME_OFFSET,
        .hook_offset = (uint32_t)vm_facts.hook_offset,
        .finalizer_signs = vm_facts.finalizer_signs,
    };
    cycles_start(collector, L);
    hooks_list(ring->peek_addresses.hooks);
    ring_identify_writer(ring);
    return collector;
}

void collector_begin(struct collector *collector)
{
    struct stream *stream = &collector->stream;
    stream_continue(stream);
    stream->touched = stream->head;
    stream_put(stream, RECORD_BEGIN, stream->extras);
    stream_publish(stream);
    stream->ring->ended_at = 0;
    collector->checkpoint_due = true;
    if (collector->standalone)
        collector->stacks.main_floor = collector->floor;
    if (stream->extras & EXTRA_MEMORY)
        allocations_watch(collector);
    collector->state = COLLECTOR_COLLECTING;
}

void collector_begin_paused(struct collector *collector, lua_State *L, bool in_interpreter)
{
    if (in_interpreter)
        collector->floor = vm_callee(vm_base_frame(collector->main_thread));
    functions_note_libraries(&collector->functions, L);
    collector_begin(collector);
    collector->state = COLLECTOR_PAUSED;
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
    if (!collector_is_usable_here(collector))
        return;
    if (collector->state == COLLECTOR_COLLECTING) {
        hooks_check_all(collector);
        stream_open(stream);
        stream_close(stream, TIMING_UNSEEN);
    }
    stream->ring->paused = false;
    collector_stop(collector);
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

    interrupt_unwatch(collector);
    collector_detach(collector);
    pause_release_signal(collector);
    calibration_destroy(collector->calibration);
    /* An allocator wrapper that cannot be removed still uses the structure, which is then kept. */
    if (threads_unwatch(collector) && allocations_unwatch(collector))
        free(collector);
}
