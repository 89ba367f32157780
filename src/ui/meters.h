/* meters.h - the header's line on the use of the CPU, the gc, and time lost to other processes. */
#ifndef LUATOP_UI_METERS_H
#define LUATOP_UI_METERS_H

#include "profile/snapshot.h"
#include "ui/canvas.h"

/* A profile that an older luatop saved has none of these figures, and no such line. */
bool meters_exist(const struct snapshot *snapshot);

/* `shared_ns` is the time that the preempted time is a share of. */
void meters_draw(const struct snapshot *snapshot, uint64_t shared_ns, struct pen line);

#endif
