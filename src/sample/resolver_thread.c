#include "sample/resolver_thread.h"

#include <stdlib.h>

#include "base/clock.h"
#include "os/thread.h"

struct clerk {
    void (*job)(void *);
    void *context;
    pthread_t thread;
    cpu_set_t cpus;
    int avoided_cpu; /* -1 for none */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t call;
    uint64_t expected_ns;
    bool is_busy, needs_call, ending;
};

static void *serve(void *context)
{
    struct clerk *clerk = context;
    thread_ask_for_prompt_wakeups();
    pthread_mutex_lock(&clerk->lock);
    while (clerk->is_busy || !clerk->ending) {
        const struct timespec expected = clock_ns_timespec(clerk->expected_ns);
        clerk->needs_call = !clerk->is_busy && clock_monotonic_ns() >= clerk->expected_ns;
        if (clerk->is_busy) {
            pthread_mutex_unlock(&clerk->lock);
            clerk->job(clerk->context);
            pthread_mutex_lock(&clerk->lock);
            clerk->is_busy = false;
        } else if (clerk->needs_call) {
            pthread_cond_wait(&clerk->call, &clerk->lock);
        } else {
            pthread_cond_timedwait(&clerk->call, &clerk->lock, &expected);
        }
    }
    pthread_mutex_unlock(&clerk->lock);
    return NULL;
}

static void destroy(struct clerk *clerk)
{
    pthread_cond_destroy(&clerk->call);
    free(clerk);
}

struct clerk *clerk_start(void (*job)(void *), void *context, const cpu_set_t *cpus)
{
    struct clerk *clerk = malloc(sizeof *clerk);
    if (!clerk)
        return NULL;
    *clerk = (struct clerk){ .job = job,
                             .context = context,
                             .cpus = *cpus,
                             .avoided_cpu = -1,
                             .lock = PTHREAD_MUTEX_INITIALIZER };
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&clerk->call, &attributes);
    pthread_condattr_destroy(&attributes);
    if (thread_start(&clerk->thread, serve, clerk) == 0)
        return clerk;
    destroy(clerk);
    return NULL;
}

bool clerk_is_busy(struct clerk *clerk)
{
    pthread_mutex_lock(&clerk->lock);
    const bool is_busy = clerk->is_busy;
    pthread_mutex_unlock(&clerk->lock);
    return is_busy;
}

void clerk_hand_over(struct clerk *clerk, uint64_t next_expected_ns)
{
    const int cpu = sched_getcpu();
    if (cpu != clerk->avoided_cpu)
        thread_avoid(clerk->thread, &clerk->cpus, cpu);
    clerk->avoided_cpu = cpu;
    pthread_mutex_lock(&clerk->lock);
    clerk->is_busy = true;
    clerk->expected_ns = next_expected_ns;
    if (clerk->needs_call)
        pthread_cond_signal(&clerk->call);
    pthread_mutex_unlock(&clerk->lock);
}

void clerk_finish(struct clerk *clerk)
{
    if (!clerk)
        return;
    pthread_mutex_lock(&clerk->lock);
    clerk->ending = true;
    pthread_cond_signal(&clerk->call);
    pthread_mutex_unlock(&clerk->lock);
    pthread_join(clerk->thread, NULL);
    destroy(clerk);
}
