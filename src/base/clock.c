#include "base/clock.h"

uint64_t clock_system_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return clock_timespec_ns(now);
}

uint64_t clock_monotonic_ns(void)
{
    return clock_system_ns(CLOCK_MONOTONIC);
}

struct clock_mark clock_mark(bool tsc)
{
    /* The thread may be preempted between two readings, so the quickest of three tries is used. */
    struct clock_mark best = { 0 };
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        const uint64_t before = clock_read(tsc);
        const uint64_t ns = clock_monotonic_ns();
        const uint64_t width = clock_read(tsc) - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_mark){ tsc ? before + width / 2 : ns, ns };
        }
    }
    return best;
}
