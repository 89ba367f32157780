#include "trace/reader_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "os/thread.h"
#include "trace/reader.h"

struct drain {
    const char *command;
    time_t started_at;
    pthread_t thread;
    sem_t started;

    pthread_mutex_t lock; /* guards the rest */
    struct follower follower;
    drain_server *serve;
    void *server_context;
};

/*
 * A host may fork, and not every allocator is safe in a child if another thread was inside it. So
 * each drain holds this for reading while it ticks, and a fork waits for it.
 */
static pthread_rwlock_t no_fork = PTHREAD_RWLOCK_INITIALIZER;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&no_fork);
}

static void after_fork_in_parent(void)
{
    pthread_rwlock_unlock(&no_fork);
}

static void after_fork_in_child(void)
{
    pthread_rwlock_init(&no_fork, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static struct follower *lock(struct drain *drain)
{
    drain->follower.callers_waiting++;
    pthread_mutex_lock(&drain->lock);
    drain->follower.callers_waiting--;
    return &drain->follower;
}

static void unlock(struct drain *drain)
{
    pthread_mutex_unlock(&drain->lock);
}

static void serve(struct drain *drain, unsigned asked)
{
    struct snapshot *snapshot = drain_snapshot(drain, false);
    drain->serve(drain->server_context, snapshot);
    snapshot_free(snapshot);
    ring_serve(drain->follower.ring, asked);
}

static void *run(void *context)
{
    struct drain *drain = context;
    thread_ask_for_prompt_wakeups();
    sem_post(&drain->started);
    struct follower *follower = lock(drain);
    struct ring *ring = follower->ring;
    while (!follower->ended_ns && !profile_has_stopped(follower->profile)) {
        pthread_rwlock_rdlock(&no_fork);
        const uint64_t sleep_ns = follower_tick(follower);
        pthread_rwlock_unlock(&no_fork);
        const bool until_event = follower_is_idle(follower);
        const uint64_t tail = follower->tail;
        const unsigned asked = ring->snapshots_asked;
        const bool must_serve = drain->serve && asked != ring->snapshots_served;
        unlock(drain);
        if (must_serve)
            serve(drain, asked);
        else
            ring_doze(ring, tail, sleep_ns, until_event);
        lock(drain);
    }
    unlock(drain);
    return NULL;
}

struct drain *drain_start(struct ring *ring, pid_t child, const char *command)
{
    struct drain *drain = malloc(sizeof *drain);
    if (!drain)
        return NULL;
    *drain = (struct drain){
        .command = command,
        .started_at = time(NULL),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sem_init(&drain->started, 0, 0);
    const int failure = follower_init(&drain->follower, ring, child)
                            ? thread_start(&drain->thread, run, drain)
                            : ENOMEM;
    while (!failure && sem_wait(&drain->started) != 0)
        continue;
    if (!failure)
        return drain;
    drain_destroy(drain);
    errno = failure;
    return NULL;
}

void drain_set_server(struct drain *drain, drain_server *server, void *context)
{
    lock(drain);
    drain->serve = server;
    drain->server_context = context;
    unlock(drain);
}

void drain_finish(struct drain *drain)
{
    struct follower *follower = lock(drain);
    follower_catch_up(follower);
    follower->ended_ns = clock_monotonic_ns();
    unlock(drain);
    ring_close(follower->ring);
    pthread_join(drain->thread, NULL);
}

void drain_destroy(struct drain *drain)
{
    follower_free(&drain->follower);
    free(drain);
}

struct snapshot *drain_snapshot(struct drain *drain, bool begin_lap)
{
    struct snapshot *snapshot = follower_snapshot(lock(drain), begin_lap);
    unlock(drain);
    if (snapshot) {
        snapshot->command = drain->command;
        snapshot->started_at = drain->started_at;
    }
    return snapshot;
}

void drain_reset(struct drain *drain)
{
    struct follower *follower = lock(drain);
    follower_catch_up(follower);
    profile_reset(follower->profile);
    ring_request(follower->ring, REQUEST_STOPWATCHES);
    unlock(drain);
}

void drain_collect(struct drain *drain, bool collecting)
{
    follower_collect(lock(drain), collecting);
    unlock(drain);
}

bool drain_has_records(struct drain *drain)
{
    const struct follower *follower = lock(drain);
    const bool has_records = follower->tail > 0 || follower->ring->head > 0;
    unlock(drain);
    return has_records;
}

bool drain_child_is_stopped(struct drain *drain)
{
    struct follower *follower = lock(drain);
    follower_check_child(follower);
    const bool stopped = follower->child_stopped;
    unlock(drain);
    return stopped;
}
