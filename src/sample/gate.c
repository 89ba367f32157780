#include "sample/gate.h"

void sample_gate_renew(struct sample_gate *gate, pid_t pid)
{
    const uint64_t cpu_ns = gate->tracing.is_traced ? tasks_cpu_ns(pid) : gate->cpu_before_lua_ns;
    *gate = (struct sample_gate){ .cpu_before_lua_ns = cpu_ns };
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

bool sample_gate_admits(struct sample_gate *gate, const struct state_tracks *states, pid_t tid,
                        const struct stack_reader *reader)
{
    struct sampling *sampling = states->sampling;
    if (sampling->scope == SAMPLER_ALL)
        return true;
    const bool is_first = states->last_number == 0;
    if (sample_gate_is_shut(gate) || sampling_is_needless(sampling) ||
        (is_first && !shows_script(reader)))
        return false;
    if (reader->walk.thread_count == 0 || has_track(states, reader->main_thread))
        return true;
    if (tracing_check_run(&gate->tracing, states->pid, tid) != TRACING_ABSENT)
        return false;
    if (sampling->scope == SAMPLER_UNTRACED) {
        sampling_account_for(sampling, states->pid);
        return true;
    }
    gate->is_counted = true;
    sampling_note_missed(sampling, states->pid, VM_KIND_SUPPORTED, states->command);
    return false;
}
