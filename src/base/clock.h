/* clock.h - the clock that both ends of a ring read. */
#ifndef LUATOP_BASE_CLOCK_H
#define LUATOP_BASE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec clock_ns_timespec(uint64_t ns)
{
    return (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
}

/* 0 if the system refuses. */
uint64_t clock_system_ns(clockid_t clock);
uint64_t clock_monotonic_ns(void);

/* In clock units: those of the processor's counter, or else nanoseconds. */
static inline uint64_t clock_read(bool tsc)
{
#ifdef __x86_64__
    if (__builtin_expect(tsc, 1))
        return __builtin_ia32_rdtsc();
#endif
    (void)tsc;
    return clock_monotonic_ns();
}

/* One moment, in clock units and in nanoseconds. Two marks give the length of a unit. */
struct clock_mark {
    uint64_t units, ns;
};

struct clock_mark clock_mark(bool tsc);

#endif
