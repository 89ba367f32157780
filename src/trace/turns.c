#include "trace/turns.h"

#include <sys/param.h>

#include "base/text.h"

enum {
    MOST_STATES = 1 << 17 /* alive at once in all processes; each process keeps to fewer */
};

/* Moves `*credited` up to `total`, and adds the difference to a figure. Overhead can shrink. */
static void credit(uint64_t *figure_ns, uint64_t *credited_ns, uint64_t total)
{
    const uint64_t sum_ns = *figure_ns + total / COST_SCALE;
    *figure_ns = sum_ns - MIN(*credited_ns, sum_ns);
    *credited_ns = total / COST_SCALE;
}

void turns_credit(struct decoder *decoder)
{
    const struct time_attribution *attribution = &decoder->attribution;
    struct track_summary *summary = decoder->state ? &decoder->state->track->summary : NULL;
    struct run_facts *run = &decoder->profile->run;
    struct credited *credited = &decoder->credited;
    credit(summary ? &summary->overhead_ns : &run->overhead_ns, &credited->overhead_ns,
           attribution->overhead);
    /* Between turns a thread runs no Lua, so no Lua is kept waiting. */
    credit(summary ? &summary->preempted_ns : &(uint64_t){ 0 }, &credited->preempted_ns,
           attribution->preempted);
    credit(summary ? &summary->cpu_ns : &run->cpu_ns, &credited->cpu_ns, attribution->off_cpu.used);
}

void turns_end(struct decoder *decoder)
{
    struct traced_state *state = decoder->state;
    if (!state)
        return;
    turns_credit(decoder);
    state->track->summary.activity = TRACK_IDLE;
    state->track->hides_stack = true;
    state->decoder = NULL;
    state->turns++;
    decoder->state = NULL;
    decoder->attribution.last_wait = (struct charged_path){ 0 };
    profile_switch(decoder->profile, NULL);
}

unsigned turns_add_state(struct decoder *decoder, struct bytes message)
{
    struct trace *trace = decoder->trace;
    struct state_message fixed;
    char release[TRACK_LUA_SIZE];
    if (message.length < sizeof fixed || message.length >= sizeof fixed + sizeof release ||
        decoder->state || trace->state_count == MOST_STATES)
        return NOTICE_DAMAGED;
    const size_t length = message.length - sizeof fixed;
    memcpy(&fixed, message.start, sizeof fixed);
    memcpy(release, message.start + sizeof fixed, length);
    if (fixed.version >= VM_VERSION_COUNT)
        return NOTICE_DAMAGED;
    /* A process that has called exec unseen numbers its states afresh. */
    struct traced_state *state = trace_find_state(trace, decoder->process, fixed.number);
    if (state && state->decoder)
        turns_end(state->decoder);
    if (state)
        trace_finish_state(trace, state);

    state = trace_add_state(trace, decoder->process, fixed.number);
    if (!state)
        return NOTICE_NO_MEMORY;
    decoder->profile->notices |= fixed.version == VM_LUAJIT ? NOTICE_JIT_OFF : 0;
    state->track->stacks.version = (enum vm_version)fixed.version;
    struct track_summary *summary = &state->track->summary;
    summary->pid = decoder->pid;
    summary->state = fixed.number;
    summary->mode = ring_contents(trace->extras & ~(unsigned)EXTRA_MEMORY);
    memcpy(summary->command, decoder->command, sizeof summary->command);
    text_clean(summary->lua, sizeof summary->lua, release, length);
    return 0;
}

unsigned turns_take_resident(struct decoder *decoder, struct bytes message)
{
    struct resident_message resident;
    if (message.length != sizeof resident || !decoder->state)
        return NOTICE_DAMAGED;
    memcpy(&resident, message.start, sizeof resident);
    decoder->state->track->final_resident_bytes = (uint64_t)resident.kibibytes * 1024;
    return 0;
}

unsigned turns_begin(struct decoder *decoder, uint32_t number, uint32_t turn)
{
    struct traced_state *state = trace_find_state(decoder->trace, decoder->process, number);
    if (decoder->state)
        return NOTICE_DAMAGED;
    if (!state || state->decoder || state->turns != turn)
        return DECODER_MUST_WAIT;
    turns_credit(decoder);
    decoder->state = state;
    decoder->steps.previous_opcode = 0;
    state->decoder = decoder;
    state->earlier_tid = state->track->summary.tid;
    state->track->summary.tid = decoder->tid;
    profile_switch(decoder->profile, state->track);
    state->earlier_ns = decoder->profile->accumulator.track.total.ns;
    return 0;
}

unsigned turns_take_status(struct decoder *decoder, enum record_kind kind, uint32_t number,
                           struct state_status status)
{
    struct traced_state *state = decoder->state;
    if (!state || state->number != number)
        return NOTICE_DAMAGED;
    trace_set_status(state, status);
    /* A thread that only closes a state has not run it. */
    if (kind == RECORD_END && state->earlier_tid &&
        state->earlier_ns == decoder->profile->accumulator.track.total.ns)
        state->track->summary.tid = state->earlier_tid;
    if (kind != RECORD_STATUS)
        turns_end(decoder);
    if (kind == RECORD_END)
        trace_finish_state(decoder->trace, state);
    return 0;
}
