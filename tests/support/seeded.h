/* seeded.h - random numbers that are the same in every run. */
#ifndef LUATOP_TESTS_SEEDED_H
#define LUATOP_TESTS_SEEDED_H

#include "util/map.h"

/* `state` starts as the seed. */
static inline uint32_t random_below(uint64_t *state, size_t bound)
{
    *state += MAP_MULTIPLIER;
    return (uint32_t)((hash_word(*state, 0) >> 16) % bound);
}

#endif
