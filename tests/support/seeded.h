/* seeded.h - random numbers that are the same in every run. */
#ifndef LUATOP_TESTS_SEEDED_H
#define LUATOP_TESTS_SEEDED_H

#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"

/* `state` starts as the seed. */
static inline uint32_t random_below(uint64_t *state, size_t bound)
{
    *state += MAP_MULTIPLIER;
    return (uint32_t)((hash_word(*state, 0) >> 16) % bound);
}

/* Picks a moment, and waits for nothing: a test must hold however long this really takes. */
static inline void sleep_at_random(uint64_t *state, unsigned most_ms)
{
    usleep(random_below(state, (size_t)most_ms * 1000));
}

/* How many seeds a test tries: $LUATOP_TEST_SEEDS, for a longer search. */
static inline int seed_count(int usual)
{
    const char *wanted = getenv("LUATOP_TEST_SEEDS");
    return wanted ? (int)strtol(wanted, NULL, 10) : usual;
}

#endif
