#include "collector/heap_requests.h"

#include <errno.h>

#include "collector/hooks.h"
#include "collector/switches.h"
#include "collector/walk_sender.h"
#include "vm/safe_points.h"

void heap_requests_notice(struct collector *collector)
{
    if (collector->busy || !collector_has_heap_request(collector))
        return;
    collector->checkpoint_due = true;
    lua_State *L = collector->stacks.position.thread;
    if (collector->state == COLLECTOR_PAUSED) {
        for (size_t place = 0; (L = stacks_next_thread(&collector->stacks, &place));)
            if (vm_is_thread_of(L, collector->global))
                hooks_arm_to_wake(collector, L);
    } else if (collector->state == COLLECTOR_COLLECTING && L &&
               !(collector->extras & (EXTRA_LINES | EXTRA_OPCODES))) {
        hooks_arm_to_wake(collector, L);
    }
}

static bool waits_in_finalizer(const lua_State *thread)
{
    return !vm_has_stopped(thread) && vm_top_frame(thread) != vm_base_frame(thread) &&
           vm_is_in_hook_or_finalizer(thread);
}

/* A finalizer has no events itself, but another thread that it resumes or calls has. */
static bool may_be_in_finalizer(const struct collector *collector, const lua_State *L)
{
    if (L != collector->main_thread && waits_in_finalizer(collector->main_thread))
        return true;
    const lua_State *other;
    for (size_t place = 0; (other = stacks_next_thread(&collector->stacks, &place));)
        if (other != L && vm_is_thread_of(other, collector->global) && waits_in_finalizer(other))
            return true;
    return false;
}

/* Whether the state has a request that it has not answered, which from now on it has. */
static bool take_request(struct collector *collector, enum heap_request kind)
{
    const unsigned number = *ring_heap_request(collector->ring, kind, collector->number);
    if (number <= collector->heap_answers[kind])
        return false;
    collector->heap_answers[kind] = number;
    return true;
}

static bool take_walk_request(struct collector *collector)
{
    return take_request(collector, HEAP_REQUEST_WALK);
}

/*
 * A finalizer may use the module or another state, and so end this state's turn, or begin or end a
 * pause. False if it can no longer send.
 */
static bool collect_garbage(struct collector *collector, lua_State *L, enum timing *timing)
{
    const bool was_in_pause = collector->in_pause;
    stream_publish(collector_stream(collector));
    vm_collect_garbage(L);
    enum timing since;
    if (!walk_sender_open(collector, &since))
        return false;
    if (collector->in_pause != was_in_pause)
        *timing = collector->in_pause ? TIMING_UNSEEN : TIMING_TICKS;
    stream_make_room(collector_stream(collector), RECORD_STATUS_WORDS);
    switches_put_status(collector);
    walk_sender_note(collector, HEAP_COLLECTED);
    return true;
}

static void answer(struct collector *collector, lua_State *L, enum timing timing)
{
    struct ring *ring = collector->ring;
    const unsigned latest = ring->latest_heap_request;
    const bool is_new_to_ring = atomic_exchange(&ring->noticed_heap_request, latest) != latest;
    collector->noticed_heap_request = latest;
    if (take_request(collector, HEAP_REQUEST_COLLECTION) && !collect_garbage(collector, L, &timing))
        return;
    if (take_walk_request(collector))
        walk_sender_walk(collector, L, true);
    if (is_new_to_ring)
        walk_sender_walk_idle(collector, take_walk_request, true);
    walk_sender_close(collector, timing);
}

void heap_requests_answer(struct collector *collector, lua_State *L)
{
    const int script_errno = errno;
    enum timing timing;
    if (!may_be_in_finalizer(collector, L) && walk_sender_open(collector, &timing))
        answer(collector, L, timing);
    errno = script_errno;
}
