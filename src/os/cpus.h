/* cpus.h - the processors that a thread may use, and the one that it is on. */
#ifndef LUATOP_OS_CPUS_H
#define LUATOP_OS_CPUS_H

#include <sched.h>
#include <stddef.h>

#include "os/seccomp.h"

struct cpus {
    cpu_set_t set;
};

/* Of the calling thread; none where a seccomp filter may forbid asking. */
static inline struct cpus cpus_allowed(void)
{
    struct cpus cpus = { 0 };
    if (seccomp_allows_tuning())
        sched_getaffinity(0, sizeof cpus.set, &cpus.set);
    return cpus;
}

static inline int cpus_current(void)
{
    return sched_getcpu();
}

/* How many there are besides `cpu`. */
static inline size_t cpus_count_others(const struct cpus *cpus, int cpu)
{
    return (size_t)CPU_COUNT(&cpus->set) - (cpu >= 0 && CPU_ISSET((size_t)cpu, &cpus->set));
}

#endif
