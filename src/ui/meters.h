/* meters.h - the header's lines on the CPU, the gc, the JIT, and time lost to other processes. */
#ifndef LUATOP_UI_METERS_H
#define LUATOP_UI_METERS_H

#include "profile/snapshot.h"
#include "ui/canvas.h"

/* A profile that an older luatop saved has none of these figures, and no such line. */
bool meters_exist(const struct snapshot *snapshot);

/* The line that divides the time of a profile with CONTENT_JIT. It takes over the gc's meter. */
void meters_draw_jit(const struct snapshot *snapshot, struct pen line);

/* `shared_ns` is the time that the preempted time is a share of. */
void meters_draw(const struct snapshot *snapshot, uint64_t shared_ns, struct pen line);

#endif
