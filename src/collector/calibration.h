/*
 * calibration.h - measures what the hook costs, so that the reader can subtract it.
 *
 * Small loops run in a private Lua state, with the real hook and without. A machine's speed drifts,
 * so this is repeated while the script is busy, and the median of the latest rounds is reported.
 */
#ifndef LUATOP_COLLECTOR_CALIBRATION_H
#define LUATOP_COLLECTOR_CALIBRATION_H

#include "collector/stream.h"

struct calibration;

/* NULL when memory runs out. */
struct calibration *calibration_create(bool tsc);
void calibration_destroy(struct calibration *calibration);

/* Measures again if it is time to, and sends the costs. Call it during overhead. */
void calibration_keep_current(struct calibration *calibration, struct stream *stream);

#endif
