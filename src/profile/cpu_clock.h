/*
 * cpu_clock.h - a snapshot without the time in which the program was blocked.
 *
 * Profiles are collected, subtracted and saved on the wall clock. The CPU clock is derived last,
 * just before a snapshot is shown or written, so that no view or format needs to know of it.
 */
#ifndef LUATOP_PROFILE_CPU_CLOCK_H
#define LUATOP_PROFILE_CPU_CLOCK_H

#include <sys/param.h>

#include "base/error.h"
#include "profile/snapshot.h"

/* By enum profile_clock: as --clock takes them, and as a sentence has them. */
extern const char *const clock_names[PROFILE_CLOCK_COUNT], *const clock_titles[PROFILE_CLOCK_COUNT];

/* False if no clock has that name. */
bool clock_named(const char *name, enum profile_clock *clock);

/* Whether a snapshot can be put on that clock; `name` is what an error calls the snapshot. */
bool clock_check(enum profile_clock clock, const struct snapshot *snapshot, const char *name,
                 struct error *error);

/* A time of the snapshot's, of which `wait_ns` is the wait, as it is on either clock. */
static inline uint64_t time_on_clock(const struct snapshot *snapshot, enum profile_clock clock,
                                     uint64_t ns, uint64_t wait_ns)
{
    if (clock == snapshot->clock)
        return ns;
    return clock == PROFILE_CLOCK_WALL ? ns + wait_ns : ns - MIN(ns, wait_ns);
}

/*
 * Takes the waits off every time but those in track_figures, and puts the CPU maxima in place of
 * the maxima. The waits stay as they are, and then say how much was left out. The own times of
 * lines and opcodes and the timeline have no waits of their own, and shrink in the proportion of
 * their function or call path. A line that LuaJIT ran keeps its compiled and interpreted time.
 *
 * A snapshot without CONTENT_WAITING stays on the wall clock. False, with the snapshot fit only to
 * be freed, when memory runs out.
 */
bool snapshot_to_cpu_clock(struct snapshot *snapshot);

/* The same on a copy, as snapshot_copy makes it. NULL when memory runs out. */
struct snapshot *snapshot_copy_on_cpu_clock(const struct snapshot *snapshot);

#endif
