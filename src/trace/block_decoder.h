/* block_decoder.h - the records of --memory, which go to the current track's heap. */
#ifndef LUATOP_TRACE_BLOCK_DECODER_H
#define LUATOP_TRACE_BLOCK_DECODER_H

#include "trace/decoder_state.h"

/*
 * Decodes the record at `words`, which is an allocation, a release, a resize or the end of a sweep.
 * Sets `*used`, and returns 0 or the notice that stops the decoder.
 */
unsigned block_decoder_run(struct decoder *decoder, enum record_kind kind, const uint32_t *words,
                           size_t count, size_t *used);

#endif
