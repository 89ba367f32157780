/*
 * step_decoder.h - keeps the code that a collector has announced, and counts the steps through it.
 * A step is one run of a line or of an instruction.
 */
#ifndef LUATOP_TRACE_STEP_DECODER_H
#define LUATOP_TRACE_STEP_DECODER_H

#include "trace/time_attribution.h"

/* An instruction, and the entries in the profile that it counts for. */
struct step_site {
    struct instruction instruction;
    uint32_t row;  /* in the profile's steps; 0 until the instruction has run */
    uint32_t pair; /* the opcode pair that this instruction completed when it last ran */
    uint8_t after; /* that pair's first opcode plus 1 */
};

struct site_range {
    uint32_t first, count;
};

struct step_decoder {
    struct site_range *codes; /* by the function's index */
    size_t code_count, code_capacity;
    struct step_site *sites;
    size_t site_count, site_capacity;
    bool by_opcode;

    /* The function that the next code message belongs to; 0 if that message is to be ignored. */
    uint32_t awaiting_code;
    uint8_t previous_opcode; /* plus 1; 0 for none */
};

/* Forgets all code; also sets up a zeroed decoder. */
void step_decoder_begin(struct step_decoder *decoder, bool by_opcode);
void step_decoder_free(struct step_decoder *decoder);

/* Call it when a function has been announced, since its code may follow. */
void step_decoder_expect_code(struct step_decoder *decoder, uint32_t function);

/* The bytes may change while they are read. Returns the notice that stops the profile, or 0. */
unsigned step_decoder_add_code(struct step_decoder *decoder, struct bytes message);

/* For step_decoder_step. False when memory runs out. */
bool step_decoder_find_row(const struct step_decoder *decoder, struct profile *profile,
                           struct hook_costs *costs, struct step_site *site);

/* NULL where the code is not known. */
static inline struct step_site *step_decoder_site(const struct step_decoder *decoder,
                                                  uint32_t function, uint32_t position)
{
    if (unlikely(function >= decoder->code_count || position >= decoder->codes[function].count))
        return NULL;
    return &decoder->sites[decoder->codes[function].first + position];
}

static inline void step_decoder_count_pair(struct step_decoder *decoder,
                                           struct accumulator *accumulator, uint32_t function,
                                           struct step_site *site)
{
    if (unlikely(site->after != decoder->previous_opcode)) {
        site->after = decoder->previous_opcode;
        site->pair = site->after ? steps_find_pair(&accumulator->steps, function, site->after - 1,
                                                   (uint16_t)site->instruction.key)
                                 : 0;
    }
    accumulator_pair(accumulator, site->pair)->count++;
    decoder->previous_opcode = (uint8_t)(site->instruction.key + 1);
}

/* The top function goes to this instruction. Returns the notice that stops the profile, or 0. */
static inline unsigned step_decoder_step(struct step_decoder *decoder, struct profile *profile,
                                         struct time_attribution *attribution, uint32_t position)
{
    struct accumulator *accumulator = &profile->accumulator;
    struct frame *top = accumulator->track.top;
    struct hook_costs *costs = &attribution->costs;
    if (unlikely(accumulator_is_empty(accumulator)))
        return NOTICE_DAMAGED;
    struct step_site *site = step_decoder_site(decoder, top->function, position);
    if (unlikely(!site)) {
        accumulator->steps.incomplete = true;
        top->step = 0;
        costs->functions[top->function].has_rows = false;
        hook_costs_add_step(costs, top, 0, &(struct instruction){ .length = 1 });
        return 0;
    }
    if (unlikely(!site->row) && !step_decoder_find_row(decoder, profile, costs, site))
        return NOTICE_NO_MEMORY;
    if (decoder->by_opcode)
        step_decoder_count_pair(decoder, accumulator, top->function, site);
    accumulator_row(accumulator, site->row)->count++;
    const bool is_due = hook_costs_add_step(costs, top, site->row, &site->instruction);
    top->step = site->row;
    if (unlikely(is_due))
        time_attribution_charge_step(attribution, profile);
    return 0;
}

#endif
