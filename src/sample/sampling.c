#include "sample/sampling.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void sampling_announce(struct sampling *sampling)
{
    sampling->changes++;
    syscall(SYS_futex, &sampling->changes, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

void sampling_sleep(struct sampling *sampling, unsigned changes, uint64_t until_ns)
{
    const struct timespec until = clock_ns_timespec(until_ns);
    syscall(SYS_futex, &sampling->changes, FUTEX_WAIT_BITSET_PRIVATE, changes, &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}
