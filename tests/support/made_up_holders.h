/* made_up_holders.h - gives a sketch the walks of its tracks. */
#ifndef LUATOP_TESTS_MADE_UP_HOLDERS_H
#define LUATOP_TESTS_MADE_UP_HOLDERS_H

#include "profile/snapshot.h"

/* Row 0, the whole heap, is not given. So the first of these is row 1. */
struct made_up_holder {
    uint32_t parent;
    enum holder_kind kind;
    const char *label;
    uint64_t objects, bytes; /* without those of its children */
    struct block_origin origin;
};

/*
 * Adds a walk that is 3 s old. If the track has had one, that becomes the earlier one, from 5 s
 * before. The sketch must have that track.
 */
void made_up_walk(struct snapshot *sketch, uint32_t track, const struct made_up_holder *rows,
                  size_t count);

#endif
