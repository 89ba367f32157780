#include "trace/walk_decoder.h"

#include <sys/param.h>

#include "vm/heap_walk.h"

struct block_count {
    struct heap *heap;
    const struct steps *steps;
};

static uint64_t count_block(void *context, uint64_t address, uint64_t size)
{
    const struct block_count *count = context;
    const uint32_t owner = heap_count_block(count->heap, (struct heap_block){ address, size });
    if (!owner)
        return 0;
    const struct heap_origin *origin = &count->heap->owners[owner].origin;
    const struct step_row *row = origin->row ? &count->steps->rows[origin->row] : NULL;
    return origin_pack((struct block_origin){
        origin->function, row ? row->function : origin->function, row ? row->key : 0 });
}

void walk_decoder_abandon(struct decoder *decoder)
{
    if (decoder->walk.graph)
        graph_free(decoder->walk.graph);
    decoder->walk = (struct incoming_walk){ 0 };
}

static unsigned begin_walk(struct decoder *decoder, struct traced_state *state,
                           bool with_references)
{
    struct heap *heap = &state->track->heap;
    walk_decoder_abandon(decoder);
    if (!heap->owners && !heap_init(heap))
        return NOTICE_NO_MEMORY;
    decoder->walk = (struct incoming_walk){ graph_new(), state->number, with_references, 0 };
    if (!decoder->walk.graph)
        return NOTICE_NO_MEMORY;
    heap_begin_census(heap);
    return 0;
}

/* `failure` is why a walk with references gives no tree, or NULL. */
static void end_walk(struct decoder *decoder, struct traced_state *state, const char *failure)
{
    if (decoder->walk.has_references) {
        trace_note_answer(decoder->trace, state, HEAP_REQUEST_WALK);
        if (failure)
            trace_note_failed_walk(decoder->trace, failure);
    }
    walk_decoder_abandon(decoder);
}

static unsigned take_chunk(struct decoder *decoder, struct traced_state *state, struct bytes chunk)
{
    struct incoming_walk *walk = &decoder->walk;
    struct heap *heap = &state->track->heap;
    /* A copy, since the script could change a word after it has been checked. */
    uint32_t words[VM_WALK_CHUNK_WORDS];
    if (chunk.length > sizeof words || chunk.length % sizeof *words != 0 || !heap->owners)
        return NOTICE_DAMAGED;
    memcpy(words, chunk.start, chunk.length);
    struct block_count count = { heap, &decoder->profile->accumulator.steps };
    const enum graph_status status =
        graph_add(walk->graph, words, chunk.length / sizeof *words, count_block, &count);
    if (status == GRAPH_INCOMPLETE)
        return 0;
    if (status == GRAPH_DAMAGED ||
        (status == GRAPH_COMPLETE && graph_has_references(walk->graph) != walk->has_references))
        return NOTICE_DAMAGED;

    bool is_kept = false;
    if (status == GRAPH_COMPLETE && walk->has_references) {
        is_kept = walks_add_graph(&decoder->trace->walks, &state->walks, state->track, walk->graph);
        walk->graph = NULL;
    }
    end_walk(decoder, state, is_kept ? NULL : "luatop ran out of memory");
    return heap_end_census(heap, time_attribution_moment(&decoder->attribution)) ? 0
                                                                                 : NOTICE_NO_MEMORY;
}

static unsigned take_step(struct decoder *decoder, struct traced_state *state,
                          struct heap_message fixed, struct bytes rest)
{
    if (fixed.step == HEAP_CENSUS_BEGIN || fixed.step == HEAP_WALK_BEGIN)
        return begin_walk(decoder, state, fixed.step == HEAP_WALK_BEGIN);
    if (fixed.step == HEAP_COLLECTED) {
        decoder->trace->heap_status.collections++;
        trace_note_answer(decoder->trace, state, HEAP_REQUEST_COLLECTION);
        return 0;
    }
    if (fixed.step == HEAP_RUN_ENDED || fixed.step == HEAP_RUN_RESUMED) {
        heap_hold_census(&state->track->heap, fixed.step == HEAP_RUN_ENDED);
        return 0;
    }
    if (!decoder->walk.graph || decoder->walk.state != state->number || fixed.step > HEAP_COLLECTED)
        return NOTICE_DAMAGED;
    decoder->walk.percent = MIN(fixed.percent, 100);
    if (fixed.step == HEAP_WALK_CHUNK)
        return take_chunk(decoder, state, rest);
    end_walk(decoder, state,
             fixed.step == HEAP_WALK_REFUSED ? "this build of Lua lays its objects out differently"
                                             : "the program ran out of memory");
    return 0;
}

unsigned walk_decoder_take(struct decoder *decoder, struct bytes message)
{
    struct heap_message fixed;
    if (message.length < sizeof fixed || !(decoder->trace->extras & EXTRA_MEMORY))
        return NOTICE_DAMAGED;
    memcpy(&fixed, message.start, sizeof fixed);
    struct traced_state *state = trace_find_state(decoder->trace, decoder->process, fixed.state);
    if (!state || (state->decoder && state->decoder != decoder))
        return NOTICE_DAMAGED;
    decoder->trace->heap_status.progress++;
    return take_step(decoder, state, fixed,
                     (struct bytes){ message.start + sizeof fixed, message.length - sizeof fixed });
}
