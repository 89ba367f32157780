/* units.h - prints numbers for people, the same in every locale. */
#ifndef LUATOP_BASE_UNITS_H
#define LUATOP_BASE_UNITS_H

#include <stdint.h>

enum unit {
    UNIT_COUNT,       /* 1,234,567 */
    UNIT_SHORT_COUNT, /* 1.23M */
    UNIT_TIME,        /* nanoseconds: 12.3 ms */
    UNIT_BYTES,       /* 1.50 MiB */
    UNIT_SHARE,       /* tenths of a percent: 45.6% */
};

/* Returned by value, so that `units_format(...).text` can be an argument of printf. */
struct figure {
    char text[32];
};

struct figure units_format(enum unit unit, uint64_t value);

/* part / whole in UNIT_SHARE, rounded; 0 when whole is 0. */
uint64_t units_share(uint64_t part, uint64_t whole);

#endif
