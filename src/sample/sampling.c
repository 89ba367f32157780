#include "sample/sampling.h"

#include "os/futex.h"

void sampling_announce(struct sampling *sampling)
{
    sampling->changes++;
    futex_wake(&sampling->changes);
}

void sampling_sleep(struct sampling *sampling, unsigned changes, uint64_t ns)
{
    futex_wait(&sampling->changes, changes, ns);
}
