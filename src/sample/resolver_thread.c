#include "sample/resolver_thread.h"

#include <stdlib.h>

#include "base/clock.h"
#include "os/futex.h"
#include "os/thread.h"

enum {
    HAS_JOB = 1 << 0,
    IS_ENDING = 1 << 1
};

struct resolver_thread {
    void (*job)(void *);
    void *context;
    pthread_t thread;
    struct cpus cpus;
    int avoided_cpu; /* -1 for none */

    atomic_uint flags; /* a futex word */
    _Atomic uint64_t expected_ns;
    atomic_bool needs_waking; /* the expected moment has passed without a job */
};

static void *serve(void *context)
{
    struct resolver_thread *resolver = context;
    thread_ask_for_prompt_wakeups();
    for (unsigned flags; (flags = resolver->flags) != IS_ENDING;) {
        const uint64_t now = clock_monotonic_ns(), expected = resolver->expected_ns;
        resolver->needs_waking = !flags && now >= expected;
        if (flags) {
            resolver->job(resolver->context);
            resolver->flags &= IS_ENDING;
        } else {
            futex_wait(&resolver->flags, 0, now < expected ? expected - now : NS_PER_SECOND);
        }
    }
    return NULL;
}

struct resolver_thread *resolver_thread_start(void (*job)(void *), void *context,
                                              const struct cpus *cpus)
{
    struct resolver_thread *resolver = malloc(sizeof *resolver);
    if (!resolver)
        return NULL;
    *resolver = (struct resolver_thread){ job, context, .cpus = *cpus, .avoided_cpu = -1 };
    if (thread_start(&resolver->thread, serve, resolver) == 0)
        return resolver;
    free(resolver);
    return NULL;
}

bool resolver_thread_is_busy(struct resolver_thread *resolver)
{
    return resolver->flags & HAS_JOB;
}

void resolver_thread_hand_over(struct resolver_thread *resolver, uint64_t next_expected_ns)
{
    const int cpu = cpus_current();
    if (cpu != resolver->avoided_cpu)
        thread_avoid(resolver->thread, &resolver->cpus.set, cpu);
    resolver->avoided_cpu = cpu;
    resolver->expected_ns = next_expected_ns;
    resolver->flags |= HAS_JOB;
    if (resolver->needs_waking)
        futex_wake(&resolver->flags);
}

void resolver_thread_finish(struct resolver_thread *resolver)
{
    if (!resolver)
        return;
    resolver->flags |= IS_ENDING;
    futex_wake(&resolver->flags);
    pthread_join(resolver->thread, NULL);
    free(resolver);
}
