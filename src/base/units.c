#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct scale {
    unsigned step;
    const char *suffixes[8]; /* ends with NULL */
};

static const struct scale counts = { 1000, { "", "k", "M", "G", "T", "P", "E" } };
static const struct scale times = { 1000, { " ns", " us", " ms", " s" } };
static const struct scale sizes = { 1024,
                                    { " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB" } };

/* Three significant digits, in the smallest unit that keeps the number under 1000. */
static struct figure scaled(const struct scale *scale, uint64_t value)
{
    double amount = (double)value;
    const char *const *suffix = scale->suffixes;
    for (; amount >= 999.5 && suffix[1]; suffix++)
        amount /= scale->step;

    struct figure figure;
    if (suffix == scale->suffixes || amount >= 99.95) {
        snprintf(figure.text, sizeof figure.text, "%.0f%s", amount, *suffix);
    } else {
        const int decimals = amount >= 9.995 ? 1 : 2;
        const unsigned one = decimals == 1 ? 10 : 100;
        const unsigned digits = (unsigned)(amount * one + 0.5);
        snprintf(figure.text, sizeof figure.text, "%u.%0*u%s", digits / one, decimals, digits % one,
                 *suffix);
    }
    return figure;
}

static struct figure grouped(uint64_t value)
{
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    struct figure figure;
    char *out = figure.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return figure;
}

struct figure units_format(enum unit unit, uint64_t value)
{
    struct figure figure = { "" };
    switch (unit) {
    case UNIT_COUNT:
        return grouped(value);
    case UNIT_SHORT_COUNT:
        return scaled(&counts, value);
    case UNIT_TIME:
        return scaled(&times, value);
    case UNIT_BYTES:
        return scaled(&sizes, value);
    case UNIT_SHARE:
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%" PRIu64 "%%", value / 10,
                 value % 10);
    }
    return figure;
}

uint64_t units_share(uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((double)part * 1000 / (double)whole + 0.5) : 0;
}
