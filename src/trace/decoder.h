/*
 * decoder.h - checks the records of one ring, and applies them to a trace. Not thread-safe.
 *
 * Records are untrusted. The first that makes no sense stops this decoder, and no other.
 */
#ifndef LUATOP_TRACE_DECODER_H
#define LUATOP_TRACE_DECODER_H

#include "trace/decoder_state.h"

/*
 * The caller then describes the writer's process in it. The clock's unit is a nanosecond until
 * attribution.rate is set. NULL when memory runs out.
 */
struct decoder *decoder_create(struct trace *trace);

/* Its state's turn ends. NULL is ignored. */
void decoder_destroy(struct decoder *decoder);

static inline bool decoder_has_stopped(const struct decoder *decoder)
{
    return decoder->has_failed || profile_has_stopped(decoder->profile);
}

/* Gives up on this ring alone, for the reason that the notice gives. */
void decoder_stop(struct decoder *decoder, enum notice notice);

/*
 * Decodes whole records from `count` words, until at least `enough` words are used or it has to
 * wait. Returns how many were used: all of them once the decoder has stopped.
 */
size_t decoder_feed(struct decoder *decoder, const uint32_t *words, size_t count, size_t enough);

/* The script was at the last record decoded when the clock read `now`. */
void decoder_tick(struct decoder *decoder, uint64_t now, const struct gc_status *gc);

/* Charges the time up to the latest tick, at which the script's CPU clock had this reading. */
void decoder_settle(struct decoder *decoder, struct cpu_reading cpu);

/* Brings what the profile says of the current state up to date, for a snapshot. */
void decoder_update_track(struct decoder *decoder, bool is_stopped);

#endif
