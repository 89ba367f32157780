#include "os/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void futex_wait(atomic_uint *word, unsigned expected, uint64_t ns)
{
    const struct timespec timeout = clock_ns_timespec(ns);
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &timeout, NULL, 0);
}

void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

bool futex_has_owner(unsigned word)
{
    return word & FUTEX_TID_MASK;
}

bool futex_is_own(unsigned word)
{
    return (word & FUTEX_TID_MASK) == (unsigned)gettid();
}
