/*
 * plain_calls.h - the decoder's fast path, for a run of calls and returns that need nothing more
 * than a count: the path exists, the stack has room, and no time has been noted in the frame.
 *
 * It does what decoder.c would do for the same records, with its state held in registers.
 */
#ifndef LUATOP_TRACE_PLAIN_CALLS_H
#define LUATOP_TRACE_PLAIN_CALLS_H

#include "trace/decoder_state.h"

/* Returns how many words it decoded, which may be none. No frame may be at a line or opcode. */
size_t plain_calls_decode(struct decoder *decoder, const uint32_t *words, size_t count);

#endif
