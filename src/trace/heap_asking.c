#include "trace/heap_asking.h"

#include <sys/param.h>

void heap_asking_post_open(const struct trace *trace, struct reader *reader)
{
    bool has_posted = false;
    for (size_t i = 0; heap_status_is_busy(&trace->heap_status) && i < trace->state_count; i++) {
        const struct traced_state *state = trace->states[i];
        for (enum heap_request kind = 0; kind < HEAP_REQUEST_KINDS; kind++) {
            if (state->process != reader->decoder->process || !state->heap_requests[kind])
                continue;
            atomic_uint *slot = ring_heap_request(reader->ring, kind, state->number);
            *slot = MAX(*slot, state->heap_requests[kind]);
            has_posted = true;
        }
    }
    if (has_posted)
        reader_announce_heap_request(reader, trace->latest_heap_request);
}

size_t heap_asking_ask(struct trace *trace, struct reader_list readers, enum heap_request kind,
                       struct track_choice choice)
{
    size_t asked = 0;
    trace->latest_heap_request++;
    for (size_t i = 0; i < trace->state_count; i++) {
        struct traced_state *state = trace->states[i];
        if (choice.has && !choice.has(choice.context, &state->track->summary))
            continue;
        trace->heap_status.waiting[kind] += !state->heap_requests[kind];
        state->heap_requests[kind] = trace->latest_heap_request;
        asked++;
    }
    for (size_t i = 0; i < readers.count; i++)
        heap_asking_post_open(trace, readers.items[i]);
    return asked;
}

struct heap_status heap_asking_status(const struct trace *trace, struct reader_list readers)
{
    struct heap_status status = trace->heap_status;
    status.stage = trace->walks.unbuilt_count ? WALK_STAGE_BUILDING : WALK_STAGE_NONE;
    for (size_t i = 0; i < readers.count; i++) {
        const struct decoder *decoder = readers.items[i]->decoder;
        if (decoder->walk.has_references && !decoder_has_stopped(decoder)) {
            status.stage = WALK_STAGE_WALKING;
            status.percent = decoder->walk.percent;
        }
    }
    return status;
}
