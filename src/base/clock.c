#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t clock_system_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_timespec_ns(now);
}

uint64_t clock_monotonic_ns(void)
{
    return clock_system_ns(CLOCK_MONOTONIC);
}

bool clock_has_tsc(void)
{
    const char *choice = getenv("LUATOP_CLOCK");
    if (choice && strcmp(choice, "monotonic") == 0)
        return false;
    /* The kernel lists the counter only while it finds it steady and equal on all cores. */
    FILE *in = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    if (!in)
        return false;
    char name[32];
    bool listed = false;
    while (!listed && fscanf(in, "%31s", name) == 1)
        listed = strcmp(name, "tsc") == 0;
    fclose(in);
    return listed;
}

struct clock_mark clock_mark(bool tsc)
{
    /* The tightest of a few tries, since one may be interrupted. */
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
