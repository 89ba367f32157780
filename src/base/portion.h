/* portion.h - shares an amount out in proportion to weights, with nothing lost to rounding. */
#ifndef LUATOP_BASE_PORTION_H
#define LUATOP_BASE_PORTION_H

#include <stdint.h>

/* amount * part / whole, rounded down; all of the amount if the part is not less than the whole. */
static inline uint64_t portion_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return amount;
    if (amount == whole)
        return part;
    const double exact = (double)amount * (double)part / (double)whole;
    return exact < (double)amount ? (uint64_t)exact : amount;
}

/* Set the first two members. Parts whose weights add up to `whole` get all of `amount`. */
struct portions {
    uint64_t amount, whole;
    uint64_t weight_so_far, given;
};

static inline uint64_t portions_next(struct portions *portions, uint64_t weight)
{
    const uint64_t before = portions->given;
    portions->weight_so_far += weight;
    portions->given = portion_of(portions->amount, portions->weight_so_far, portions->whole);
    return portions->given - before;
}

#endif
