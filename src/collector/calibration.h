/*
 * calibration.h - measures what the hook costs, so that the reader can subtract it.
 *
 * Small loops run in a private Lua state, with the real hook and without. A machine's speed drifts,
 * so this is repeated while the script is busy, and the median of the latest rounds is reported.
 */
#ifndef LUATOP_COLLECTOR_CALIBRATION_H
#define LUATOP_COLLECTOR_CALIBRATION_H

#include "collector/group.h"

/* NULL is ignored. */
void calibration_destroy(struct calibration *calibration);

/*
 * Measures again if it is time to, and sends the costs. Call it during overhead. All threads share
 * the group's calibration, which is made when it is first needed.
 */
void calibration_keep_current(struct collector_group *group, struct stream *stream);

#endif
