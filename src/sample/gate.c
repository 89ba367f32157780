#include "sample/gate.h"

void sample_gate_renew(struct sample_gate *gate, pid_t pid, uintptr_t stack_start)
{
    const uint64_t cpu_ns = gate->tracing.is_traced ? tasks_cpu_ns(pid) : gate->cpu_before_lua_ns;
    *gate = (struct sample_gate){ .stack_start = stack_start, .cpu_before_lua_ns = cpu_ns };
}

static bool shows_script(const struct stack_reader *reader)
{
    for (size_t i = 0; i < reader->walk.depth; i++)
        if (!reader->walk.frames[i].c_function)
            return !reader->is_in_start_up;
    return false;
}

static bool has_track(const struct state_tracks *states, uintptr_t main_thread)
{
    for (size_t i = 0; i < states->count; i++)
        if (states->items[i].main_thread == main_thread)
            return true;
    return false;
}

static bool has_other_program(const struct sample_gate *gate, pid_t pid)
{
    const uintptr_t stack_start = procfs_status_of(pid).stack_start;
    return stack_start && stack_start != gate->stack_start;
}

bool sample_gate_admits(struct sample_gate *gate, const struct state_tracks *states, pid_t tid,
                        const struct stack_reader *reader)
{
    struct sampling *sampling = states->sampling;
    const bool is_new_state =
        reader->walk.thread_count > 0 && !has_track(states, reader->main_thread);
    if (is_new_state && has_other_program(gate, states->pid))
        return false;
    if (sampling->scope == SAMPLER_ALL)
        return true;
    const bool is_first = states->last_number == 0;
    if (sample_gate_is_shut(gate) || sampling_is_needless(sampling) ||
        (is_first && !shows_script(reader)))
        return false;
    if (!is_new_state)
        return true;
    const bool may_attach =
        sampling_may_be_traced(sampling, vm_is_luajit(reader->walk.innermost.layout));
    if (tracing_check_run(&gate->tracing, states->pid, tid, may_attach) != TRACING_ABSENT)
        return false;
    if (sampling->scope == SAMPLER_UNTRACED) {
        sampling_account_for(sampling, states->pid);
        return true;
    }
    gate->is_counted = true;
    sampling_note_missed(sampling, states->pid, VM_KIND_SUPPORTED, states->command);
    return false;
}
