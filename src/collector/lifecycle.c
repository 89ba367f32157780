#include "collector/lifecycle.h"

#include <errno.h>
#include <stdlib.h>

#include "collector/allocations.h"
#include "collector/calibration.h"
#include "collector/control.h"
#include "collector/cycles.h"
#include "collector/final_walk.h"
#include "collector/hooks.h"
#include "collector/intercepts.h"
#include "collector/interrupt.h"
#include "collector/pause.h"
#include "collector/switches.h"
#include "collector/threads.h"
#include "vm/check.h"
#include "vm/jit_engine.h"

static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static struct collector_group *groups;

/* A forked child gets the shared tables whole, whatever the other threads were doing. */
static void lock_all(void)
{
    pthread_mutex_lock(&groups_lock);
    for (struct collector_group *group = groups; group; group = group->next) {
        pthread_mutex_lock(&group->calibration_lock);
        pthread_mutex_lock(&group->table.lock);
        pthread_mutex_lock(&group->lock);
    }
}

static void unlock_all(void)
{
    for (struct collector_group *group = groups; group; group = group->next) {
        pthread_mutex_unlock(&group->lock);
        pthread_mutex_unlock(&group->table.lock);
        pthread_mutex_unlock(&group->calibration_lock);
    }
    pthread_mutex_unlock(&groups_lock);
}

/*
 * Under the command a child carries on in rings of its own. The module on its own has its reader in
 * the parent, so there it stops.
 */
static void carry_on_in_child(void)
{
    const int host_errno = errno;
    for (struct collector_group *group = groups; group; group = group->next) {
        for (struct collector *collector = group->collectors; collector;
             collector = collector->next) {
            switches_inherit(collector);
            if (!group->supply)
                collector_stop(collector);
        }
        if (group->supply) {
            group_forget_writers(group);
            pause_continue_in_child(group);
        }
    }
    unlock_all();
    errno = host_errno;
}

static void watch_for_forks(void)
{
    pthread_atfork(lock_all, unlock_all, carry_on_in_child);
}

const char *collector_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    return vm_check();
}

static struct collector_group *open_group(struct collector_group *group)
{
    if (!group)
        return NULL;
    group->peek_addresses = (struct ring_peek_addresses){
        .sentinel_finalizer = (uintptr_t)cycles_finalize,
        .version = vm_facts.layout.version,
        .status_offset = vm_facts.layout.thread.status,
        .hook_offset = (uint32_t)vm_facts.hook_offset,
        .finalizer_signs = vm_facts.finalizer_signs,
    };
    intercepts_install();
    hooks_list(group->peek_addresses.hooks);
    pthread_mutex_lock(&groups_lock);
    group->next = groups;
    groups = group;
    pthread_mutex_unlock(&groups_lock);
    return group;
}

struct collector_group *collector_open_group(struct reader_link *link, ring_supplier *supply)
{
    return open_group(group_create(link, supply, switches_end_thread));
}

struct collector_group *collector_open_own_group(struct reader_link *link, struct ring *ring)
{
    return open_group(group_create_with_ring(link, ring));
}

void collector_close_group(struct collector_group *group)
{
    if (!group)
        return;
    pthread_mutex_lock(&groups_lock);
    struct collector_group **link = &groups;
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
    pthread_mutex_unlock(&groups_lock);
    calibration_destroy(group->calibration);
    group_destroy(group);
}

/* A state may have been given the allocator of the one that made it, wrappers and all. */
static void drop_copied_wrappers(lua_State *L)
{
    for (const struct allocator *inner; (inner = intercepts_inner_allocator(vm_allocator(L)));) {
        const struct collector *maker = vm_allocator(L)->context;
        if (maker->global == vm_state_of(L))
            return;
        *vm_allocator(L) = *inner;
    }
}

struct collector *collector_add(lua_State *L, struct collector_group *group)
{
    drop_copied_wrappers(L);
    struct collector *collector = cycles_prepare(L) ? collector_create(L, group) : NULL;
    if (!collector)
        return NULL;
    collector->control = &control_table;
    cycles_start(collector, L);
    return collector;
}

void collector_begin(struct collector *collector)
{
    collector->checkpoint_due = true;
    if (collector->standalone)
        collector->stacks.main_floor = collector->floor;
    if (vm_runs_luajit())
        vm_stop_compiling(collector->main_thread);
    if (collector->extras & EXTRA_MEMORY)
        allocations_watch(collector);
    if (collector->extras & EXTRA_MEMORY && collector_is_under_command(collector))
        pause_listen_for_requests(collector->group);
    collector->state = COLLECTOR_COLLECTING;
}

void collector_begin_paused(struct collector *collector, lua_State *L, bool in_interpreter)
{
    if (in_interpreter)
        collector->floor = vm_callee(vm_base_frame(collector->main_thread));
    functions_note_libraries(&collector->group->table, L);
    collector_begin(collector);
    collector->state = COLLECTOR_PAUSED;
}

void collector_finish(struct collector *collector)
{
    if (collector->state == COLLECTOR_COLLECTING)
        hooks_check_all(collector);
    switches_end(collector);
    collector_stop(collector);
    pause_release_signal(collector);
}

/* Other threads may run Lua until the very end, which the reader sees for itself. */
void collector_finish_thread(struct collector_group *group)
{
    struct ring_writer *writer = pthread_getspecific(group->own_writer);
    if (!writer)
        return;
    for (;;) {
        /* exit may have been called by a signal handler that interrupted this very thread here. */
        if (pthread_mutex_trylock(&group->lock) != 0)
            return;
        struct collector *current = writer->current;
        pthread_mutex_unlock(&group->lock);
        if (!current)
            break;
        final_walk_at_exit(current);
        collector_finish(current);
    }
    if (!writer->stream.ring->ended_at)
        writer->stream.ring->ended_at = clock_read(writer->stream.tsc);
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    collector_finish(collector);
    interrupt_unwatch(collector);
    collector_detach(collector);
    /* An allocator wrapper that cannot be removed still uses the structure, which is then kept. */
    if (threads_unwatch(collector) && allocations_unwatch(collector))
        free(collector);
}
