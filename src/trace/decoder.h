/*
 * decoder.h - checks a collector's records, and applies them to a profile. Not thread-safe.
 *
 * Records are untrusted. The first that makes no sense stops the profile.
 */
#ifndef LUATOP_TRACE_DECODER_H
#define LUATOP_TRACE_DECODER_H

#include "trace/id_map.h"
#include "trace/step_decoder.h"
#include "trace/time_attribution.h"

struct decoder {
    /* Of the Lua state that writes now. */
    struct time_attribution attribution;
    struct id_map ids;
    struct step_decoder steps;
    unsigned extras; /* enum ring_extra */

    uint64_t words;           /* decoded so far, without those of stamps */
    uint64_t latest_possible; /* a stamp later than this means that the ring is damaged */
    uint64_t reset_at;        /* a clock reading; 0 before the first reset */
    struct profile profile;
};

/*
 * `extras` (enum ring_extra) are those that the first collector will have. The clock's unit is a
 * nanosecond until attribution.rate is set. NULL when memory runs out.
 */
struct decoder *decoder_create(unsigned extras);
void decoder_destroy(struct decoder *decoder);

/*
 * Decodes whole records from `count` words, until at least `enough` words are used. Returns how
 * many were: all of them once the profile has stopped.
 */
size_t decoder_feed(struct decoder *decoder, const uint32_t *words, size_t count, size_t enough);

/* The script was at the last record decoded when the clock read `now`. */
void decoder_tick(struct decoder *decoder, uint64_t now, const struct gc_status *gc);

/* Charges the time up to the latest tick, at which the script's CPU clock had this reading. */
void decoder_settle(struct decoder *decoder, struct cpu_reading cpu);

void decoder_reset(struct decoder *decoder);

/* As profile_snapshot. Nothing is shown as running once the script has ended. */
struct snapshot *decoder_snapshot(struct decoder *decoder, bool has_ended, bool begin_lap);

#endif
