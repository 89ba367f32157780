#include "collector/pause.h"

#include <errno.h>

#include "collector/hooks.h"
#include "collector/threads.h"

static struct collector *paused;
static struct sigaction script_action;

/* The reader repeats the signal until the pause is over, so a bad moment can be passed up. */
static void on_resume_signal(int signal_number)
{
    (void)signal_number;
    struct ring *ring = paused->stream.ring;
    if (paused->state != COLLECTOR_PAUSED || paused->busy || !ring->collecting ||
        !pthread_equal(paused->os_thread, pthread_self()))
        return;
    paused->state = COLLECTOR_WAKING;
    ring->paused = false;
    const struct map *threads = &paused->stacks.by_thread;
    for (size_t slot = 0; slot <= threads->mask; slot++) {
        lua_State *L = (lua_State *)(uintptr_t)threads->entries[slot].key;
        if (L && vm_thread(L)->global == paused->global)
            hooks_arm_to_wake(paused, L);
    }
}

static void disarm_and_note(void *context, lua_State *L)
{
    struct collector *collector = context;
    hooks_disarm(L);
    if (!map_put(&collector->stacks.by_thread, (uintptr_t)L, 0))
        stream_out_of_memory(&collector->stream);
}

void pause_begin(struct collector *collector)
{
    stacks_clear(collector);
    stream_close(&collector->stream, TIMING_UNSEEN);
    threads_watch(collector);
    threads_visit(collector, disarm_and_note, collector);

    paused = collector;
    collector->state = COLLECTOR_PAUSED;
    const struct sigaction action = { .sa_handler = on_resume_signal, .sa_flags = SA_RESTART };
    sigaction(RING_RESUME_SIGNAL, &action, &script_action);
    collector->stream.ring->paused = true;
}

void pause_end(struct collector *collector, lua_State *L)
{
    const int script_errno = errno;
    sigaction(RING_RESUME_SIGNAL, &script_action, NULL);
    collector->state = COLLECTOR_COLLECTING;
    stream_open(&collector->stream);
    stream_make_room(&collector->stream, 0);
    map_clear(&collector->stacks.by_thread);
    hooks_arm_all(collector);
    stacks_pick_up(collector, L);
    stream_publish(&collector->stream);
    errno = script_errno;
}
