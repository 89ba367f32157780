/* walk_decoder.h - decodes the walks of heaps, and the other answers to the reader's requests. */
#ifndef LUATOP_TRACE_WALK_DECODER_H
#define LUATOP_TRACE_WALK_DECODER_H

#include "trace/decoder_state.h"

/* Takes a MESSAGE_HEAP. Returns 0, or the notice that stops the decoder. */
unsigned walk_decoder_take(struct decoder *decoder, struct bytes message);

/* Forgets a walk that has begun and not ended. */
void walk_decoder_abandon(struct decoder *decoder);

#endif
