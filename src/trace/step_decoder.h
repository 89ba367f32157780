/*
 * step_decoder.h - keeps the code that a collector has announced, and counts the steps through it.
 * A step is one run of a line or of an instruction.
 */
#ifndef LUATOP_TRACE_STEP_DECODER_H
#define LUATOP_TRACE_STEP_DECODER_H

#include "trace/time_attribution.h"

struct step_decoder {
    struct site_range *codes; /* by code_number */
    size_t code_count, code_capacity;
    struct step_site *sites;
    size_t site_count, site_capacity;
    bool by_opcode;

    /* The code_number that the next code message belongs to; 0 if it is to be ignored. */
    uint32_t awaiting_code;
    uint8_t previous_opcode; /* plus 1; 0 for none */
};

/* Forgets all code; also sets up a zeroed decoder. */
void step_decoder_begin(struct step_decoder *decoder, bool by_opcode);
void step_decoder_free(struct step_decoder *decoder);

/* Moves the code, which all rings share, to `decoder`, which has none. */
void step_decoder_take_code(struct step_decoder *decoder, struct step_decoder *from);

/* Call it when a function has been announced, since its code may follow. 0 stands for none. */
void step_decoder_expect_code(struct step_decoder *decoder, uint32_t number);

/* The bytes may change while they are read. Returns the notice that stops the profile, or 0. */
unsigned step_decoder_add_code(struct step_decoder *decoder, struct bytes message);

/*
 * Decodes `first`, a step that was read from words[0], and the steps that follow it among `count`
 * words. The running thread must have a frame. Returns how many steps there were.
 */
size_t step_decoder_run(struct step_decoder *decoder, struct profile *profile,
                        struct time_attribution *attribution, uint32_t first, const uint32_t *words,
                        size_t count);

#endif
