/* numbering.h - gives keys the numbers 0, 1, 2... in the order in which they are first seen. */
#ifndef LUATOP_EXPORT_NUMBERING_H
#define LUATOP_EXPORT_NUMBERING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts out as all zeros. */
struct numbering {
    struct numbering_slot *slots;
    size_t capacity; /* a power of two, at least twice `count` */
    uint32_t count;
};

/* A new key gets the number that `count` had. False when memory runs out. */
bool numbering_get(struct numbering *numbering, uint64_t key, uint32_t *number);

void numbering_free(struct numbering *numbering);

/* A key for text. Two texts share one as rarely as two random numbers are equal. */
uint64_t numbering_text_key(const char *text);

#endif
