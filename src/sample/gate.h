/*
 * gate.h - decides whether the samples of a process go into the profile.
 *
 * A thread sampler may see the state of a program that the process has just executed, before the
 * watcher has noticed. That state waits, as its track would be finished with the old program's.
 *
 * In a run that is traced, no time may be counted twice. So nothing passes until a sample has shown
 * a script running, which rules out the start of an interpreter that is about to load the
 * collector. Each new state is then checked, since the collector takes a state before that runs any
 * script. Once a process is traced, it is not sampled again.
 */
#ifndef LUATOP_SAMPLE_GATE_H
#define LUATOP_SAMPLE_GATE_H

#include "sample/stack_reader.h"
#include "sample/state_tracks.h"
#include "sample/tracing_check.h"

/* Of one program in one process. It starts as zeros, with `stack_start` set. */
struct sample_gate {
    uintptr_t stack_start; /* by which the watcher knows the program */
    struct tracing_check tracing;
    atomic_bool is_counted; /* as missed, which is all that SAMPLER_ONLY_COUNT wants of it */
    /* The process's processor time when it was last seen to be without Lua to sample. */
    _Atomic uint64_t cpu_before_lua_ns;
};

/* Starts afresh for a process that has executed another program. */
void sample_gate_renew(struct sample_gate *gate, pid_t pid, uintptr_t stack_start);

/* Whether no further sample will pass. */
static inline bool sample_gate_is_shut(const struct sample_gate *gate)
{
    return gate->tracing.is_traced || gate->is_counted;
}

/* Whether a whole reading of thread `tid` passes. The caller holds the sampling's lock. */
bool sample_gate_admits(struct sample_gate *gate, const struct state_tracks *states, pid_t tid,
                        const struct stack_reader *reader);

#endif
