/*
 * turns.h - decodes the records by which Lua states begin, end and take turns in a ring.
 *
 * Each returns 0, DECODER_MUST_WAIT, or the notice that stops the decoder.
 */
#ifndef LUATOP_TRACE_TURNS_H
#define LUATOP_TRACE_TURNS_H

#include "trace/decoder_state.h"

/* The bytes may change while they are read. */
unsigned turns_add_state(struct decoder *decoder, struct bytes message);
unsigned turns_take_resident(struct decoder *decoder, struct bytes message);

/* A turn can begin only once the one before has ended, and that may be in another ring. */
unsigned turns_begin(struct decoder *decoder, uint32_t number, uint32_t turn);

/* For RECORD_STATUS, RECORD_LEAVE and RECORD_END. */
unsigned turns_take_status(struct decoder *decoder, enum record_kind kind, uint32_t number,
                           struct state_status status);

/* Ends the turn that is going on, if any. */
void turns_end(struct decoder *decoder);

/* Gives the current state, or else the run, the overhead and the like that have been counted. */
void turns_credit(struct decoder *decoder);

#endif
