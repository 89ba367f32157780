#include "trace/block_decoder.h"

#include "profile/charges.h"

static void add_cost(struct decoder *decoder, bool is_release)
{
    struct time_attribution *attribution = &decoder->attribution;
    struct hook_costs *costs = &attribution->costs;
    const struct frame *top = decoder->profile->accumulator.track.top;
    const bool is_of_gc = is_release && (decoder->profile->contents & CONTENT_GC);
    hook_costs_add(costs, is_of_gc ? &attribution->freeing : hook_costs_pending(costs, top),
                   2 * costs->halves[COST_BLOCK]);
}

static struct heap_origin find_origin(struct decoder *decoder, uint32_t word)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    const struct frame *top = accumulator->track.top;
    if (time_attribution_is_paused(&decoder->attribution))
        return (struct heap_origin){ .function = FUNCTION_ROOT };
    const uint32_t site = (word & ORIGIN_PLACE_MASK) | (word & ORIGIN_IS_LINE ? SITE_IS_LINE : 0);
    return (struct heap_origin){ top->function, top->node,
                                 charges_find_running_line(accumulator, site) };
}

static unsigned decode_swept(struct decoder *decoder, struct heap *heap, struct block sent)
{
    if (sent.address > 1)
        return NOTICE_DAMAGED;
    const struct heap_sweep sweep = { sent.address, sent.size,
                                      time_attribution_moment(&decoder->attribution) };
    return heap_end_sweep(heap, sweep) ? 0 : NOTICE_NO_MEMORY;
}

unsigned block_decoder_run(struct decoder *decoder, enum record_kind kind, const uint32_t *words,
                           size_t count, size_t *used)
{
    const bool is_allocation = kind == RECORD_ALLOCATE || kind == RECORD_RESIZE;
    *used = is_allocation ? RECORD_ALLOCATION_WORDS : RECORD_BLOCK_WORDS;
    if (unlikely(count < *used || !decoder->state))
        return NOTICE_DAMAGED;
    const struct block sent = record_get_block(words);
    struct heap *heap = tracks_heap(&decoder->profile->tracks);
    if (unlikely(!heap))
        return NOTICE_NO_MEMORY;
    if (unlikely(kind == RECORD_SWEPT))
        return decode_swept(decoder, heap, sent);

    const struct heap_block block = { sent.address, sent.size };
    add_cost(decoder, !is_allocation);
    if (!is_allocation) {
        heap_release(heap, block);
        return 0;
    }
    const uint32_t origin = words[RECORD_BLOCK_WORDS];
    return heap_allocate(heap, block, kind == RECORD_RESIZE, origin & ORIGIN_WHITE,
                         find_origin(decoder, origin))
               ? 0
               : NOTICE_NO_MEMORY;
}
