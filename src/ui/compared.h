/*
 * compared.h - the comparison with a base profile, on either clock.
 *
 * Functions are matched once, on the wall clock. Both profiles are put on the CPU clock at the
 * start too, because doing either takes longer than a key may.
 */
#ifndef LUATOP_UI_COMPARED_H
#define LUATOP_UI_COMPARED_H

#include "analysis/compare.h"

struct compared {
    struct comparison comparison;        /* on the clock that was set last */
    const struct snapshot *base, *now;   /* on the wall clock */
    struct snapshot *cpu_base, *cpu_now; /* NULL unless both profiles have the CPU clock */
};

/* Both snapshots must outlive it. False when memory runs out; free it either way. */
bool compared_open(struct compared *compared, const struct snapshot *base,
                   const struct snapshot *now);

void compared_free(struct compared *compared);

/* The rows keep their order. It does nothing unless both profiles have the CPU clock. */
void compared_set_clock(struct compared *compared, enum profile_clock clock);

#endif
