#include "trace/plain_calls.h"

size_t plain_calls_decode(struct decoder *decoder, const uint32_t *words, size_t count)
{
    struct accumulator *accumulator = &decoder->profile->accumulator;
    struct hook_costs *costs = &decoder->attribution.costs;
    if (accumulator->track.thread == ACCUMULATOR_HOST)
        return 0;

    /* Copies, since the compiler must assume that each store below may change the originals. */
    const struct paths paths = accumulator->paths;
    const struct id_list ids = decoder->ids.functions;
    const struct frame *const placed = accumulator->track.placed, *const last =
                                                                      accumulator->track.last;
    struct function_overhead *const overheads = costs->tables.functions;
    const struct call_cost call_costs[] = { hook_costs_of_call(costs, false),
                                            hook_costs_of_call(costs, true) };
    const bool notes_changes = accumulator->changes.is_on;
    struct frame *top = accumulator->track.top;
    uint64_t cost = 0;

    const volatile uint32_t *next = words; /* each is read once, as the script could change it */
    for (; next < words + count; next++) {
        const uint32_t word = *next;
        if (!record_is_call(word)) {
            if (unlikely(word != record_word(RECORD_RETURN, 0) || top == placed ||
                         top->chain_index | top->flags))
                break;
            top--;
            continue;
        }
        if (unlikely(!id_list_has_function(ids, record_callee(word)) || top == last))
            break;
        const uint32_t function = ids.indexes[record_callee(word)];
        const uint32_t node = *paths_slot(&paths, top->node, function);
        if (unlikely(!node) ||
            (notes_changes && unlikely(!changes_has(&accumulator->changes, ITEM_PATH, node))))
            break;
        paths.nodes[node].calls++;
        const struct call_cost call = call_costs[overheads[function].is_c];
        overheads[function].pending += call.callee;
        overheads[top->function].pending += call.caller;
        cost += call.callee + call.caller;
        /* Most calls are of functions that call no other, and those need no frame. */
        if (next + 1 < words + count && next[1] == record_word(RECORD_RETURN, 0))
            next++;
        else
            frame_begin(++top, function, node, record_call_position(word));
    }
    accumulator->track.top = top;
    costs->since_stamp += cost;
    return (size_t)(next - words);
}
