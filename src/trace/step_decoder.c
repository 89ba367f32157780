#include "trace/step_decoder.h"

#include <stdlib.h>

#include "base/array.h"

enum {
    MOST_SITES = 1 << 23
};

void step_decoder_begin(struct step_decoder *decoder, bool by_opcode)
{
    decoder->code_count = decoder->site_count = 0;
    decoder->by_opcode = by_opcode;
    decoder->awaiting_code = 0;
    decoder->previous_opcode = 0;
}

void step_decoder_free(struct step_decoder *decoder)
{
    free(decoder->codes);
    free(decoder->sites);
}

void step_decoder_expect_code(struct step_decoder *decoder, uint32_t function)
{
    const bool is_new = function >= FUNCTION_FIRST_REAL && !step_decoder_site(decoder, function, 0);
    decoder->awaiting_code = is_new ? function : 0;
}

unsigned step_decoder_add_code(struct step_decoder *decoder, struct bytes message)
{
    if (message.length < sizeof(struct code_message))
        return NOTICE_DAMAGED;
    const char *next = message.start + sizeof(struct code_message);
    const size_t function = decoder->awaiting_code;
    const size_t end = decoder->site_count +
                       (message.length - sizeof(struct code_message)) / sizeof(struct instruction);
    /* Once one piece of a function's code is dropped, later pieces would get wrong positions. */
    if (!function || end > MOST_SITES) {
        decoder->awaiting_code = 0;
        return 0;
    }
    if (!array_reserve(decoder->codes, decoder->code_capacity, function + 1) ||
        !array_reserve(decoder->sites, decoder->site_capacity, end))
        return NOTICE_NO_MEMORY;
    while (decoder->code_count <= function)
        decoder->codes[decoder->code_count++] = (struct site_range){ 0 };
    struct site_range *code = &decoder->codes[function];
    code->first = (uint32_t)decoder->site_count - code->count;
    for (; decoder->site_count < end; code->count++, next += sizeof(struct instruction)) {
        struct step_site *site = &decoder->sites[decoder->site_count++];
        *site = (struct step_site){ 0 };
        memcpy(&site->instruction, next, sizeof site->instruction);
    }
    return 0;
}

bool step_decoder_find_row(const struct step_decoder *decoder, struct profile *profile,
                           struct hook_costs *costs, struct step_site *site)
{
    struct accumulator *accumulator = &profile->accumulator;
    const uint32_t function = accumulator->track.top->function;
    if (decoder->by_opcode)
        site->instruction.key %= vm_opcodes.count;
    site->row =
        steps_find_row(&accumulator->steps, function, site->instruction.key, decoder->by_opcode);
    if (!hook_costs_grow(costs, profile))
        return false;
    costs->functions[function].has_rows = site->row != 0;
    costs->rows[site->row].may_be_slow |= (site->instruction.traits & STEP_MAY_BE_SLOW) != 0;
    return true;
}
