#include "sample/process_sampler.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "sample/find_states.h"
#include "vm/state_facts.h"

static void lock(struct process_sampler *process)
{
    pthread_mutex_lock(&process->sampling->lock);
}

static void unlock(struct process_sampler *process)
{
    pthread_mutex_unlock(&process->sampling->lock);
}

static void note_missed(struct process_sampler *process, enum notice notice)
{
    if (process->is_missed)
        return;
    process->is_missed = true;
    char command[TRACK_COMMAND_SIZE];
    procfs_command(process->pid, command, sizeof command);
    lock(process);
    process->sampling->profile.notices |= notice;
    profile_note_missed(&process->sampling->profile, command);
    unlock(process);
}

static void end_thread(struct process_sampler *process, size_t index)
{
    struct thread_sampler *thread = process->threads[index];
    thread_sampler_join(thread);
    lock(process);
    process->threads[index] = process->threads[--process->thread_count];
    thread_sampler_finish(thread);
    unlock(process);
}

static void end_stale_threads(struct process_sampler *process)
{
    for (size_t i = process->thread_count; i-- > 0;) {
        const struct task *known = &process->threads[i]->task;
        const struct task *task = tasks_find(&process->tasks, known->tid);
        if (!task || task->anchor != known->anchor || task->stack.low > known->stack.low)
            end_thread(process, i);
    }
}

static bool is_root_thread(const struct process_sampler *process, const struct task *task)
{
    return process->is_root && task->tid == process->pid;
}

static bool needs_thread(struct process_sampler *process, struct memory_cache *cache,
                         const struct task *task)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i]->task.tid == task->tid)
            return false;
    if (is_root_thread(process, task))
        return task->stack.high != 0;
    cache->tid = task->tid;
    const enum vm_kind kind = find_states_kind(cache, task->stack);
    if (kind == VM_KIND_OTHER)
        note_missed(process, NOTICE_UNSUPPORTED_LUA);
    return kind == VM_KIND_SUPPORTED;
}

/* False, with errno, if luatop lacks the resources; a thread that has just ended is no failure. */
static bool add_thread(struct process_sampler *process, const struct task *task)
{
    struct state_tracks *states =
        process->states
            ? process->states
            : state_tracks_create(process->sampling, process->pid, process->inherited_ns);
    lock(process);
    process->states = states;
    const bool has_memory = states && array_reserve(process->threads, process->thread_capacity,
                                                    process->thread_count + 1);
    struct thread_sampler *thread =
        has_memory ? thread_sampler_start(states, task, is_root_thread(process, task)) : NULL;
    const bool is_gone = has_memory && !thread && procfs_is_gone(errno);
    if (thread)
        process->threads[process->thread_count++] = thread;
    unlock(process);
    return thread || is_gone;
}

/* A thread's time outside Lua goes to the state that it ran last, even if that has been closed. */
static bool is_in_use(const struct process_sampler *process, const struct track *track)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i]->batch.track == track)
            return true;
    return false;
}

/* Thread samplers only append states, so an index stays valid while the lock is released. */
static void finish_closed_states(struct process_sampler *process, struct memory_cache *cache)
{
    struct state_tracks *states = process->states;
    lock(process);
    for (size_t i = states->count; i-- > 0;) {
        const struct state_track state = states->items[i];
        if (!state.main_thread || is_in_use(process, state.track))
            continue;
        unlock(process);
        const bool is_closed =
            !vm_state_is_open((struct vm){ &state.layout, cache }, state.main_thread) &&
            !cache->is_cut_off;
        lock(process);
        if (!is_closed || is_in_use(process, state.track))
            continue;
        for (size_t thread = 0; thread < process->thread_count; thread++)
            thread_sampler_flush(process->threads[thread]);
        state_tracks_finish(states, i);
    }
    unlock(process);
}

bool process_sampler_update(struct process_sampler *process, struct memory_cache *cache,
                            bool has_room)
{
    if (remote_try(process->pid) == EPERM) {
        note_missed(process, NOTICE_UNCOVERED);
        process_sampler_clear(process, true);
        return true;
    }
    const struct tasks *tasks = &process->tasks;
    if (!tasks_update(&process->tasks, process->pid))
        return false;
    end_stale_threads(process);
    for (size_t i = 0; i < tasks->count && !process->sampling->ending; i++) {
        if (!needs_thread(process, cache, &tasks->items[i]))
            continue;
        if (!has_room && !process->states)
            note_missed(process, NOTICE_UNCOVERED);
        else if (!add_thread(process, &tasks->items[i]))
            return false;
    }
    if (process->states && tasks->count > 0) {
        cache->tid = tasks->items[0].tid;
        finish_closed_states(process, cache);
    }
    return true;
}

void process_sampler_interrupt(struct process_sampler *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        thread_sampler_interrupt(process->threads[i]);
}

void process_sampler_clear(struct process_sampler *process, bool has_ended)
{
    process_sampler_interrupt(process);
    while (process->thread_count > 0)
        end_thread(process, 0);
    lock(process);
    while (has_ended && process->states && process->states->count > 0)
        state_tracks_finish(process->states, 0);
    state_tracks_destroy(process->states);
    free(process->threads);
    process->states = NULL;
    process->threads = NULL;
    process->thread_capacity = 0;
    unlock(process);
    tasks_free(&process->tasks);
    process->tasks = (struct tasks){ 0 };
}
