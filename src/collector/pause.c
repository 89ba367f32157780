#include "collector/pause.h"

#include <errno.h>
#include <unistd.h>

#include "collector/hooks.h"
#include "collector/interrupt.h"
#include "collector/threads.h"

/* The collector that waits for the resume signal. A process has only one under the command. */
static struct collector *paused;
static struct sigaction script_action;

/* A signal at an unsafe moment is ignored, since the reader repeats it until the pause ends. */
static void on_resume_signal(int signal_number)
{
    (void)signal_number;
    struct ring *ring = paused->stream.ring;
    if (paused->state != COLLECTOR_PAUSED || paused->busy || !ring->collecting ||
        !collector_is_usable_here(paused))
        return;
    paused->state = COLLECTOR_WAKING;
    ring->paused = false;
    lua_State *L;
    for (size_t place = 0; (L = stacks_next_thread(&paused->stacks, &place));)
        if (vm_state_of(L) == paused->global) /* not one that Lua is still setting up */
            hooks_arm_to_wake(paused, L);
}

/* The resume signal may have armed this thread since the event began; the hook must then stay. */
void pause_disarm(struct collector *collector, lua_State *L)
{
    collector_set_busy(collector, true);
    threads_note_unarmed(collector, L);
    if (collector->state != COLLECTOR_WAKING)
        hooks_disarm(L);
    collector_set_busy(collector, false);
}

static void note_every_thread(struct collector *collector)
{
    for (lua_State *L = collector->main_thread; L; L = vm_next_thread(collector->main_thread, L))
        threads_note_unarmed(collector, L);
}

void pause_begin(struct collector *collector, lua_State *L)
{
    stacks_clear(&collector->stacks);
    stream_close(&collector->stream, TIMING_UNSEEN);
    collector->state = COLLECTOR_PAUSED;
    threads_note_unarmed(collector, collector->main_thread);
    threads_note_unarmed(collector, L);
    /* A program that uses the module often stops once and for all, and should then pay nothing. */
    const bool may_be_final = !collector->under_command && !collector->has_paused;
    collector->has_paused = collector->in_pause = true;
    if (may_be_final)
        note_every_thread(collector);
    for (size_t place = 0; (L = stacks_next_thread(&collector->stacks, &place));)
        hooks_disarm(L);
    if (may_be_final)
        threads_unwatch(collector);
    else
        threads_watch(collector);
    if (!collector->under_command)
        return;
    paused = collector;
    collector->os_thread = pthread_self(); /* the reader sends the signal to this thread */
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
    collector->state = COLLECTOR_WAKING;
    /* Without the allocator's wrapper, threads have come and gone unseen. */
    if (!collector->inner_for_threads.allocate) {
        stacks_forget_threads(&collector->stacks);
        note_every_thread(collector);
    }
    threads_note_unarmed(collector, L);
    collector->state = COLLECTOR_COLLECTING;
    collector->in_pause = false;
    collector->stream.ring->paused = false;
    pause_release_signal(collector);
    interrupt_watch(collector);
    collector->os_thread = pthread_self();
    if (!collector->standalone)
        collector->stacks.main_floor = find_floor(collector);
    stream_open(&collector->stream);
    stream_make_room(&collector->stream, 0);
    lua_State *thread;
    for (size_t place = 0; (thread = stacks_next_thread(&collector->stacks, &place));)
        hooks_rearm(collector, thread);
    if (L != collector->main_thread)
        threads_watch(collector);
    stacks_follow_resumers(&collector->stacks, L);
    stream_publish(&collector->stream);
    errno = script_errno;
}
