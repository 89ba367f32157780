#include "collector/pause.h"

#include <errno.h>
#include <unistd.h>

#include "collector/final_walk.h"
#include "collector/heap_requests.h"
#include "collector/hooks.h"
#include "collector/interrupt.h"
#include "collector/switches.h"
#include "collector/threads.h"
#include "vm/jit_engine.h"

/* Its collectors wait for the resume signal. Each copy has one group under the command. */
static struct collector_group *_Atomic paused_group;

/* A state is armed by the thread that ran it last, or by any if that has ended. */
static bool may_arm(const struct collector *collector)
{
    const struct ring_writer *writer = collector->writer;
    return collector->state == COLLECTOR_PAUSED && writer &&
           (writer->thread ? writer->thread == thread_identity()
                           : collector_is_usable_here(collector)) &&
           !collector->busy;
}

static void arm_to_wake(struct collector *collector)
{
    collector->state = COLLECTOR_WAKING;
    lua_State *L;
    for (size_t place = 0; (L = stacks_next_thread(&collector->stacks, &place));)
        if (vm_is_thread_of(L, collector->global))
            hooks_arm_to_wake(collector, L);
}

/* A signal at an unsafe moment is ignored, since the reader repeats it until the pause ends. */
static void wake_collectors(void)
{
    struct collector_group *group = paused_group;
    if (pthread_mutex_trylock(&group->lock) != 0)
        return;
    for (struct ring_writer *writer = group->writers; writer; writer = writer->next)
        writer->stream.ring->paused = false;
    for (struct collector *collector = group->collectors; collector; collector = collector->next) {
        if (collector->holds_signal && may_arm(collector) && collector->ring->collecting)
            arm_to_wake(collector);
        else if (collector_is_current(collector) || may_arm(collector))
            heap_requests_notice(collector);
        if (collector->holds_signal && collector->state == COLLECTOR_PAUSED && collector->ring)
            collector->ring->paused = true;
    }
    pthread_mutex_unlock(&group->lock);
}

static void on_resume_signal(int signal_number)
{
    (void)signal_number;
    const int script_errno = errno;
    for (size_t i = 0; i < MOST_COPIES && paused_group->copies->wakers[i]; i++) {
        void (*const wake)(void) = atomic_load(&paused_group->copies->wakers[i]);
        wake();
    }
    errno = script_errno;
}

static void add_waker(struct collector_copies *copies)
{
    for (size_t i = 0; i < MOST_COPIES; i++) {
        void (*there)(void) = NULL;
        if (atomic_compare_exchange_strong(&copies->wakers[i], &there, wake_collectors) ||
            there == wake_collectors)
            return;
    }
}

static const struct sigaction own_action = { .sa_handler = on_resume_signal,
                                             .sa_flags = SA_RESTART };

/* During a pause the program's action is the one that will be put back. */
void pause_listen_for_requests(struct collector_group *group)
{
    struct collector_copies *copies = group->copies;
    struct sigaction action;
    pthread_mutex_lock(&group->lock);
    paused_group = group;
    add_waker(copies);
    if (copies->signal_holders && copies->script_action.sa_handler == SIG_DFL)
        copies->script_action = own_action;
    else if (sigaction(RING_RESUME_SIGNAL, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(RING_RESUME_SIGNAL, &own_action, NULL);
    pthread_mutex_unlock(&group->lock);
}

static void hold_signal(struct collector *collector)
{
    struct collector_group *group = collector->group;
    pthread_mutex_lock(&group->lock);
    paused_group = group;
    collector->holds_signal = true;
    add_waker(group->copies);
    if (group->signal_holders++ == 0 && group->copies->signal_holders++ == 0)
        sigaction(RING_RESUME_SIGNAL, &own_action, &group->copies->script_action);
    collector->ring->paused = true;
    pthread_mutex_unlock(&group->lock);
}

static void disarm(const struct collector *collector, lua_State *L)
{
    if (final_walk_needs_events(collector, L))
        hooks_keep_calls(L);
    else
        hooks_disarm(L);
}

/* The resume signal may have armed this thread since the event began; the hook must then stay. */
void pause_disarm(struct collector *collector, lua_State *L)
{
    collector_set_busy(collector, true);
    threads_note_unarmed(collector, L);
    if (collector->state != COLLECTOR_WAKING)
        disarm(collector, L);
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
    stream_close(collector_stream(collector), TIMING_UNSEEN);
    collector->state = COLLECTOR_PAUSED;
    threads_note_unarmed(collector, collector->main_thread);
    threads_note_unarmed(collector, L);
    /* A program that uses the module often stops once and for all, and should then pay nothing. */
    const bool may_be_final = !collector_is_under_command(collector) && !collector->has_paused;
    collector->has_paused = collector->in_pause = true;
    if (may_be_final)
        note_every_thread(collector);
    for (size_t place = 0; (L = stacks_next_thread(&collector->stacks, &place));)
        if (vm_is_thread_of(L, collector->global))
            disarm(collector, L);
    if (may_be_final)
        threads_unwatch(collector);
    else
        threads_watch(collector);
    if (collector_is_under_command(collector))
        hold_signal(collector);
}

void pause_release_signal(struct collector *collector)
{
    struct collector_group *group = collector->group;
    if (!collector->holds_signal)
        return;
    pthread_mutex_lock(&group->lock);
    collector->holds_signal = false;
    if (--group->signal_holders == 0) {
        for (struct ring_writer *writer = group->writers; writer; writer = writer->next)
            writer->stream.ring->paused = false;
        if (--group->copies->signal_holders == 0)
            sigaction(RING_RESUME_SIGNAL, &group->copies->script_action, NULL);
    }
    pthread_mutex_unlock(&group->lock);
}

void pause_continue_in_child(struct collector_group *group)
{
    struct ring_writer *writer =
        group->signal_holders || group->starts_paused ? group_find_writer(group) : NULL;
    for (struct collector *collector = group->collectors; writer && collector;
         collector = collector->next) {
        if (collector->holds_signal) {
            collector_use_writer(collector, writer);
            collector->ring->paused = true;
        }
    }
}

/* The C functions through which a host came to run Lua are no part of the script. */
static const struct vm_frame *find_floor(const struct collector *collector)
{
    const struct vm_frame *top = vm_top_frame(collector->main_thread);
    const struct vm_frame *floor = vm_base_frame(collector->main_thread);
    while (floor != top && vm_callee(floor) != top && !vm_runs_lua(vm_record(vm_callee(floor))))
        floor = vm_callee(floor);
    return floor;
}

void pause_end(struct collector *collector, lua_State *L)
{
    const int script_errno = errno;
    collector->state = COLLECTOR_WAKING;
    if (!switches_take_turn(collector))
        return;
    collector->is_inherited = false;
    /* Without the allocator's wrapper, threads have come and gone unseen. */
    if (!collector->inner_for_threads.allocate) {
        stacks_forget_threads(&collector->stacks);
        note_every_thread(collector);
    }
    threads_note_unarmed(collector, L);
    collector->state = COLLECTOR_COLLECTING;
    collector->in_pause = false;
    pause_release_signal(collector);
    interrupt_watch(collector);
    if (vm_runs_luajit())
        vm_stop_compiling(L);
    if (!collector->standalone)
        collector->stacks.main_floor = find_floor(collector);
    stream_open(collector_stream(collector));
    stream_make_room(collector_stream(collector), 0);
    lua_State *thread;
    for (size_t place = 0; (thread = stacks_next_thread(&collector->stacks, &place));)
        if (vm_is_thread_of(thread, collector->global))
            hooks_rearm(collector, thread);
    if (L != collector->main_thread)
        threads_watch(collector);
    stacks_follow_resumers(&collector->stacks, L);
    stream_publish(collector_stream(collector));
    errno = script_errno;
}
