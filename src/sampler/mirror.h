/*
 * mirror.h - a copy of the blocks of remote memory that one sample looks at.
 *
 * A sample looks at much the same blocks as the last, so those are fetched in one system call.
 */
#ifndef LUATOP_SAMPLER_MIRROR_H
#define LUATOP_SAMPLER_MIRROR_H

#include "sampler/remote.h"

enum {
    MIRROR_BLOCK_BYTES = 512,
    MIRROR_SLOT_BITS = 10,
    MIRROR_SLOTS = 1 << MIRROR_SLOT_BITS,
};

struct mirror_slot {
    uintptr_t address;
    uint64_t fetched, used; /* in which rounds */
};

/* Zeroed, with `tid` set, it is ready for its first refresh. */
struct mirror {
    pid_t tid;
    bool is_cut_off; /* a read in this round failed because the thread is gone, or forbids it */
    bool is_noting;
    uint64_t round;
    size_t used_count;
    uint16_t used[MIRROR_SLOTS];
    struct mirror_slot slots[MIRROR_SLOTS];
    unsigned char blocks[MIRROR_SLOTS][MIRROR_BLOCK_BYTES];
};

/* Begins a round: nothing that was fetched earlier is read again. */
void mirror_refresh(struct mirror *mirror);

/* What this round reads from here on is not fetched in advance for the next. */
void mirror_stop_noting(struct mirror *mirror);

bool mirror_read(struct mirror *mirror, uintptr_t address, void *out, size_t size);

/* Reads item `index` of a remote array whose items have the type of `*out`. */
#define mirror_item(mirror, array, index, out)                                                  \
    mirror_read(mirror, (uintptr_t)(array) + (size_t)(index) * sizeof(__typeof__(*(out))), out, \
                sizeof(__typeof__(*(out))))
#define mirror_get(mirror, address, out) mirror_item(mirror, address, 0, out)

/*
 * Copies as much of a Lua string as fits before a terminator, and returns its whole length. What is
 * no string reads as empty.
 */
size_t mirror_string(struct mirror *mirror, uintptr_t string, char *out, size_t size);

#endif
