#include "sample/sampling.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void course_announce(struct course *course)
{
    course->changes++;
    syscall(SYS_futex, &course->changes, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

void course_sleep(struct course *course, unsigned changes, uint64_t until_ns)
{
    const struct timespec until = clock_ns_timespec(until_ns);
    syscall(SYS_futex, &course->changes, FUTEX_WAIT_BITSET_PRIVATE, changes, &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}
