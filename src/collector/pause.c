#include "collector/pause.h"

#include <errno.h>
#include <unistd.h>

#include "collector/hooks.h"
#include "collector/interrupt.h"
#include "collector/threads.h"

/* The one that waits for the signal. A process has only one collector with a viewer. */
static struct collector *paused;
static struct sigaction script_action;

/* The reader repeats the signal until the pause is over, so one that comes at a bad time is
 * ignored. */
static void on_resume_signal(int signal_number)
{
    (void)signal_number;
    struct ring *ring = paused->stream.ring;
    if (paused->state != COLLECTOR_PAUSED || paused->busy || !ring->collecting ||
        !collector_owns_caller(paused))
        return;
    paused->state = COLLECTOR_WAKING;
    ring->paused = false;
    const struct map *threads = &paused->stacks.by_thread;
    for (size_t slot = 0; slot <= threads->mask; slot++) {
        lua_State *L = (lua_State *)(uintptr_t)threads->entries[slot].key;
        if (L && vm_state_of(L) == paused->global)
            hooks_arm_to_wake(paused, L);
    }
}

void pause_begin(struct collector *collector)
{
    stacks_clear(&collector->stacks);
    stream_close(&collector->stream, TIMING_UNSEEN);
    for (lua_State *L = collector->main_thread; L; L = vm_next_thread(collector->main_thread, L)) {
        hooks_disarm(L);
        if (collector->has_viewer && !map_put(&collector->stacks.by_thread, (uintptr_t)L, 0))
            stream_out_of_memory(&collector->stream);
    }
    collector->state = COLLECTOR_PAUSED;
    if (!collector->has_viewer) {
        threads_unwatch(collector);
        return;
    }
    threads_watch(collector);
    paused = collector;
    const struct sigaction action = { .sa_handler = on_resume_signal, .sa_flags = SA_RESTART };
    sigaction(RING_RESUME_SIGNAL, &action, &script_action);
    ring_identify_writer(collector->stream.ring);
    collector->stream.ring->paused = true;
}

void pause_release_signal(const struct collector *collector)
{
    if (paused != collector)
        return;
    sigaction(RING_RESUME_SIGNAL, &script_action, NULL);
    paused = NULL;
}

/* The C functions through which a host came to run Lua are no part of the script. */
static const struct vm_frame *find_floor(const struct collector *collector)
{
    const struct vm_frame *top = vm_top_frame(collector->main_thread);
    const struct vm_frame *floor = vm_base_frame(collector->main_thread);
    while (floor != top && vm_callee(floor) != top && !vm_runs_lua(vm_callee(floor)))
        floor = vm_callee(floor);
    return floor;
}

void pause_end(struct collector *collector, lua_State *L)
{
    const int script_errno = errno;
    collector->state = COLLECTOR_COLLECTING;
    collector->stream.ring->paused = false;
    pause_release_signal(collector);
    interrupt_watch(collector);
    collector->os_thread = pthread_self();
    if (!collector->standalone)
        collector->stacks.main_floor = find_floor(collector);
    stream_open(&collector->stream);
    stream_make_room(&collector->stream, 0);
    map_clear(&collector->stacks.by_thread);
    hooks_arm_all(collector);
    if (L != collector->main_thread)
        threads_watch(collector);
    stacks_follow_resumers(&collector->stacks, L);
    stream_publish(&collector->stream);
    errno = script_errno;
}
