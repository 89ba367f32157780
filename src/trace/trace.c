#include "trace/trace.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"

/* More of either can only come from a damaged ring. */
#define LARGEST_STATUS (UINT64_C(1) << 44)

bool trace_init(struct trace *trace, unsigned extras)
{
    trace->extras = extras;
    step_decoder_begin(&trace->steps, extras & EXTRA_OPCODES);
    return profile_init(&trace->profile,
                        CONTENT_CALL_SITES | CONTENT_ELAPSED | ring_contents(extras)) &&
           map_init(&trace->states_by_key);
}

void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->state_count; i++)
        free(trace->states[i]);
    free(trace->states);
    walks_free(&trace->walks);
    map_free(&trace->states_by_key);
    time_attribution_free(&trace->attribution);
    step_decoder_free(&trace->steps);
    profile_free(&trace->profile);
}

static uint64_t key_of(uint64_t process, uint32_t number)
{
    return hash_word(hash_word(0, process), number);
}

struct traced_state *trace_find_state(const struct trace *trace, uint64_t process, uint32_t number)
{
    const uint32_t place = map_get(&trace->states_by_key, key_of(process, number));
    return place ? trace->states[place - 1] : NULL;
}

struct traced_state *trace_add_state(struct trace *trace, uint64_t process, uint32_t number)
{
    const uint32_t place = (uint32_t)trace->state_count;
    struct traced_state *state = calloc(1, sizeof *state);
    if (!state || !array_reserve(trace->states, trace->state_capacity, trace->state_count + 1) ||
        !map_put(&trace->states_by_key, key_of(process, number), place + 1)) {
        free(state);
        return NULL;
    }
    *state = (struct traced_state){ profile_add_track(&trace->profile), process, number,
                                    .place = place };
    if (!state->track) {
        map_remove(&trace->states_by_key, key_of(process, number));
        free(state);
        return NULL;
    }
    walks_drop_finished(&trace->walks);
    trace->has_seen_state = true;
    return trace->states[trace->state_count++] = state;
}

void trace_finish_state(struct trace *trace, struct traced_state *state)
{
    struct traced_state *last = trace->states[--trace->state_count];
    trace->states[last->place = state->place] = last;
    map_slot(&trace->states_by_key, key_of(last->process, last->number))->value = last->place + 1;
    map_remove(&trace->states_by_key, key_of(state->process, state->number));
    for (enum heap_request kind = 0; kind < HEAP_REQUEST_KINDS; kind++)
        trace_note_answer(trace, state, kind);
    walks_finish_state(&trace->walks, state->walks);
    profile_finish_track(&trace->profile, state->track);
    free(state);
}

void trace_finish_process(struct trace *trace, uint64_t process)
{
    for (size_t i = trace->state_count; i-- > 0;)
        if (trace->states[i]->process == process)
            trace_finish_state(trace, trace->states[i]);
}

/* The count of cycles comes both in records and from the ring's header, which may be ahead. */
void trace_set_status(struct traced_state *state, struct state_status status)
{
    if (status.heap_bytes > LARGEST_STATUS || status.gc_cycles > LARGEST_STATUS)
        return;
    state->gc_cycles = MAX(state->gc_cycles, status.gc_cycles);
    state->track->summary.heap_bytes = status.heap_bytes;
    state->track->summary.gc_cycles = state->gc_cycles - state->cycles_before_reset;
}

void trace_note_answer(struct trace *trace, struct traced_state *state, enum heap_request kind)
{
    trace->heap_status.waiting[kind] -= state->heap_requests[kind] != 0;
    state->heap_requests[kind] = 0;
}

void trace_note_failed_walk(struct trace *trace, const char *reason)
{
    trace->heap_status.failures++;
    trace->heap_status.failure = reason;
}

void trace_reset(struct trace *trace, uint64_t now)
{
    trace->reset_at = now;
    for (size_t i = 0; i < trace->state_count; i++)
        trace->states[i]->cycles_before_reset = trace->states[i]->gc_cycles;
    walks_drop_finished(&trace->walks);
    profile_reset(&trace->profile);
}
