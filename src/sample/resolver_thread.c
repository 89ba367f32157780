#include "sample/resolver_thread.h"

#include <stdlib.h>

#include "base/clock.h"
#include "os/thread.h"

struct resolver_thread {
    void (*job)(void *);
    void *context;
    pthread_t thread;
    struct cpus cpus;
    int avoided_cpu; /* -1 for none */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake_up;
    uint64_t expected_ns;
    bool is_busy, needs_waking, ending;
};

static void *serve(void *context)
{
    struct resolver_thread *resolver = context;
    thread_ask_for_prompt_wakeups();
    pthread_mutex_lock(&resolver->lock);
    while (resolver->is_busy || !resolver->ending) {
        const struct timespec expected = clock_ns_timespec(resolver->expected_ns);
        resolver->needs_waking =
            !resolver->is_busy && clock_monotonic_ns() >= resolver->expected_ns;
        if (resolver->is_busy) {
            pthread_mutex_unlock(&resolver->lock);
            resolver->job(resolver->context);
            pthread_mutex_lock(&resolver->lock);
            resolver->is_busy = false;
        } else if (resolver->needs_waking) {
            pthread_cond_wait(&resolver->wake_up, &resolver->lock);
        } else {
            pthread_cond_timedwait(&resolver->wake_up, &resolver->lock, &expected);
        }
    }
    pthread_mutex_unlock(&resolver->lock);
    return NULL;
}

static void destroy(struct resolver_thread *resolver)
{
    pthread_cond_destroy(&resolver->wake_up);
    free(resolver);
}

struct resolver_thread *resolver_thread_start(void (*job)(void *), void *context,
                                              const struct cpus *cpus)
{
    struct resolver_thread *resolver = malloc(sizeof *resolver);
    if (!resolver)
        return NULL;
    *resolver = (struct resolver_thread){ .job = job,
                                          .context = context,
                                          .cpus = *cpus,
                                          .avoided_cpu = -1,
                                          .lock = PTHREAD_MUTEX_INITIALIZER };
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&resolver->wake_up, &attributes);
    pthread_condattr_destroy(&attributes);
    if (thread_start(&resolver->thread, serve, resolver) == 0)
        return resolver;
    destroy(resolver);
    return NULL;
}

bool resolver_thread_is_busy(struct resolver_thread *resolver)
{
    pthread_mutex_lock(&resolver->lock);
    const bool is_busy = resolver->is_busy;
    pthread_mutex_unlock(&resolver->lock);
    return is_busy;
}

void resolver_thread_hand_over(struct resolver_thread *resolver, uint64_t next_expected_ns)
{
    const int cpu = cpus_current();
    if (cpu != resolver->avoided_cpu)
        thread_avoid(resolver->thread, &resolver->cpus.set, cpu);
    resolver->avoided_cpu = cpu;
    pthread_mutex_lock(&resolver->lock);
    resolver->is_busy = true;
    resolver->expected_ns = next_expected_ns;
    if (resolver->needs_waking)
        pthread_cond_signal(&resolver->wake_up);
    pthread_mutex_unlock(&resolver->lock);
}

void resolver_thread_finish(struct resolver_thread *resolver)
{
    if (!resolver)
        return;
    pthread_mutex_lock(&resolver->lock);
    resolver->ending = true;
    pthread_cond_signal(&resolver->wake_up);
    pthread_mutex_unlock(&resolver->lock);
    pthread_join(resolver->thread, NULL);
    destroy(resolver);
}
