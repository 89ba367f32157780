/*
 * memory_cache.h - a copy of the blocks of remote memory that one sample looks at.
 *
 * A sample looks at much the same blocks as the last, so those are fetched in one system call.
 */
#ifndef LUATOP_OS_MEMORY_CACHE_H
#define LUATOP_OS_MEMORY_CACHE_H

#include "os/remote.h"

enum {
    MIRROR_BLOCK_BYTES = 512,
    MIRROR_SLOT_BITS = 10,
    MIRROR_SLOTS = 1 << MIRROR_SLOT_BITS,
};

struct mirror_slot {
    uintptr_t address;
    uint64_t fetched; /* in which round */
    uint8_t notings;  /* a bit for each of the last rounds, the latest lowest */
    bool is_readable;
    bool is_usual; /* it is in the mirror's list of those */
};

struct mirror_list {
    size_t count;
    uint16_t slots[MIRROR_SLOTS];
};

/* Zeroed, with `tid` set, it is ready for its first round. */
struct mirror {
    pid_t tid;
    bool is_cut_off; /* a read in this round failed because the thread is gone, or forbids it */
    bool is_noting;  /* what is read now is fetched in advance for the next rounds */
    uint64_t round;
    struct mirror_list usual, expected;
    struct mirror_slot slots[MIRROR_SLOTS];
    unsigned char blocks[MIRROR_SLOTS][MIRROR_BLOCK_BYTES];
};

/* Begins a round: nothing that was fetched earlier is read again. It is not noting. */
void mirror_forget(struct mirror *mirror);

/* Begins a round that is noting, and expects what the last ones noted. */
void mirror_refresh(struct mirror *mirror);

/* Has these bytes fetched together with the next that are missing. */
void mirror_expect(struct mirror *mirror, uintptr_t address, size_t size);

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
