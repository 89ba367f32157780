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

static void note_missed(struct process_sampler *process, enum vm_kind kind)
{
    if (process->is_missed)
        return;
    process->is_missed = true;
    char command[TRACK_COMMAND_SIZE];
    procfs_command(process->pid, command, sizeof command);
    lock(process);
    sampling_note_missed(process->sampling, process->pid, kind, command);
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
    return process->is_root && task->tid == process->pid && process->sampling->scope == SAMPLER_ALL;
}

/* Call it after Lua has been seen in the thread; see tracing_check.h. */
static bool is_untraced(struct process_sampler *process, const struct task *task, bool is_luajit)
{
    if (process->sampling->scope == SAMPLER_ALL)
        return true;
    const enum tracing tracing =
        tracing_check_run(&process->gate.tracing, process->pid, task->tid,
                          sampling_may_be_traced(process->sampling, is_luajit));
    process->is_undecided |= tracing == TRACING_UNDECIDED;
    return tracing == TRACING_ABSENT;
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
    const struct found_luas found = find_states_luas(cache, task->stack);
    const enum vm_kind kind = found.best_kind;
    if (kind == VM_KIND_NONE || (vm_is_unreadable(kind) && process->is_missed) ||
        !is_untraced(process, task, found.has_only_luajit))
        return false;
    if (vm_is_unreadable(kind))
        note_missed(process, kind);
    else
        process->sampling->has_found_lua = true;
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
    struct thread_sampler *thread = has_memory ? thread_sampler_start(states, &process->gate, task,
                                                                      is_root_thread(process, task))
                                               : NULL;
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

/* Beside a tracer, a process that may not be read is missed only if it is known to run Lua. */
static void note_forbidden(struct process_sampler *process)
{
    process->sampling->has_met_forbidden = true;
    lock(process);
    const bool has_lua = process->states && process->states->count > 0;
    unlock(process);
    if (has_lua || process->sampling->scope == SAMPLER_ALL)
        note_missed(process, VM_KIND_NONE);
}

/* The first look at the mappings spares a traced process the search of its stacks. */
static bool is_shut_out(struct process_sampler *process)
{
    if (process->sampling->scope != SAMPLER_ALL && process->tasks.count == 0)
        tracing_check_run(&process->gate.tracing, process->pid, process->pid, true);
    return sample_gate_is_shut(&process->gate);
}

bool process_sampler_update(struct process_sampler *process, struct memory_cache *cache,
                            bool has_room)
{
    process->is_undecided = false;
    if (is_shut_out(process)) {
        process_sampler_clear(process, true);
        return true;
    }
    if (remote_try(process->pid) == EPERM) {
        note_forbidden(process);
        process_sampler_clear(process, true);
        return true;
    }
    const struct tasks *tasks = &process->tasks;
    if (!tasks_update(&process->tasks, process->pid))
        return false;
    end_stale_threads(process);
    const uint64_t cpu_ns =
        process->sampling->scope == SAMPLER_ALL ? 0 : tasks_cpu_ns(process->pid);
    for (size_t i = 0; i < tasks->count && !process->sampling->ending; i++) {
        if (!needs_thread(process, cache, &tasks->items[i]))
            continue;
        if (!has_room && !process->states)
            note_missed(process, VM_KIND_NONE);
        else if (!add_thread(process, &tasks->items[i]))
            return false;
    }
    if (!process->states && !process->is_undecided)
        process->gate.cpu_before_lua_ns = cpu_ns;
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
