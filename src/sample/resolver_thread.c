#include "sample/resolver_thread.h"

#include <stdlib.h>

#include "base/clock.h"
#include "os/futex.h"
#include "os/thread.h"

enum {
    HAS_JOB = 1 << 0,
    IS_ENDING = 1 << 1,
    HAS_BEGUN = 1 << 2,
};

/* These count from when a reading is due. */
enum {
    USUAL_WAKE_US = 80,
    EARLY_WAKE_US = -20,
    WATCH_END_US = 100,
};

enum {
    LONGEST_URGENT_WAIT_US = 100
};

struct resolver_thread {
    void (*job)(void *);
    void *context;
    pthread_t thread;
    struct cpus cpus;
    int avoided_cpu; /* -1 for none */

    atomic_uint flags;                     /* a futex word */
    _Atomic uint64_t wake_ns, expected_ns; /* it watches for a job from the first to the second */
    atomic_bool needs_waking;              /* the expected moment has passed without a job */
};

static void *serve(void *context)
{
    struct resolver_thread *resolver = context;
    thread_ask_for_prompt_wakeups();
    for (unsigned flags; (flags = resolver->flags) != IS_ENDING;) {
        const uint64_t now = clock_monotonic_ns(), wake = resolver->wake_ns,
                       expected = resolver->expected_ns;
        resolver->needs_waking = !flags && now >= expected;
        if (flags) {
            resolver->flags |= HAS_BEGUN;
            resolver->job(resolver->context);
            resolver->flags &= IS_ENDING;
        } else if (now < wake || now >= expected) {
            futex_wait(&resolver->flags, 0, now < wake ? wake - now : NS_PER_SECOND);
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

static uint64_t after(uint64_t due_ns, int us)
{
    return due_ns + (uint64_t)(us * (int64_t)NS_PER_US);
}

bool resolver_thread_hand_over(struct resolver_thread *resolver, struct hand_over terms)
{
    const int cpu = cpus_current();
    if (cpu != resolver->avoided_cpu)
        thread_avoid(resolver->thread, &resolver->cpus.set, cpu);
    resolver->avoided_cpu = cpu;
    const uint64_t now = terms.is_urgent ? clock_monotonic_ns() : 0;
    const bool is_early = terms.is_urgent && now < resolver->wake_ns;
    resolver->wake_ns =
        after(terms.next_due_ns, terms.may_be_urgent ? EARLY_WAKE_US : USUAL_WAKE_US);
    resolver->expected_ns =
        after(terms.next_due_ns, terms.may_be_urgent ? WATCH_END_US : USUAL_WAKE_US);
    resolver->flags |= HAS_JOB;
    if (resolver->needs_waking || is_early)
        futex_wake(&resolver->flags);
    while (terms.is_urgent && resolver->flags == HAS_JOB)
        if (clock_monotonic_ns() > after(now, LONGEST_URGENT_WAIT_US))
            return false;
    return true;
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
