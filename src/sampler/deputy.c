#include "sampler/deputy.h"

#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>

#include "ring/clock.h"
#include "util/thread.h"

enum {
    PATIENCE_US = 150 /* several times what a trip takes */
};

struct deputy {
    void (*job)(void *); /* NULL tells it to end */
    void *context;
    pthread_t thread;
    int cpu; /* to which it is bound; -1 for none */
    sem_t asked, done;
    clockid_t clock; /* of its processor time */
    uint64_t used_ns;
};

/* A stop by job control can interrupt the wait. */
static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *context)
{
    struct deputy *deputy = context;
    thread_ask_for_prompt_wakeups();
    for (await(&deputy->asked); deputy->job; await(&deputy->asked)) {
        deputy->job(deputy->context);
        sem_post(&deputy->done);
    }
    return NULL;
}

struct deputy *deputy_start(void (*job)(void *), void *context)
{
    struct deputy *deputy = malloc(sizeof *deputy);
    if (!deputy)
        return NULL;
    *deputy = (struct deputy){ .job = job, .context = context, .cpu = -1 };
    sem_init(&deputy->asked, 0, 0);
    sem_init(&deputy->done, 0, 0);
    if (thread_start(&deputy->thread, serve, deputy) != 0) {
        free(deputy);
        return NULL;
    }
    pthread_getcpuclockid(deputy->thread, &deputy->clock);
    return deputy;
}

uint64_t deputy_send(struct deputy *deputy, int cpu)
{
    if (cpu != deputy->cpu)
        thread_bind(deputy->thread, cpu);
    deputy->cpu = cpu;
    sem_post(&deputy->asked);
    /* While the sender spins, the deputy has nobody to wake. */
    const uint64_t until = clock_monotonic_ns() + PATIENCE_US * NS_PER_US;
    bool is_done = false;
    while (!is_done && clock_monotonic_ns() < until)
        is_done = sem_trywait(&deputy->done) == 0;
    if (!is_done)
        await(&deputy->done);
    const uint64_t before_ns = deputy->used_ns;
    deputy->used_ns = clock_ns(deputy->clock);
    return deputy->used_ns - before_ns;
}

void deputy_finish(struct deputy *deputy)
{
    if (!deputy)
        return;
    deputy->job = NULL;
    sem_post(&deputy->asked);
    pthread_join(deputy->thread, NULL);
    free(deputy);
}
