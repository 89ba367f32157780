#include "trace/reader_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "os/thread.h"
#include "trace/reader.h"

struct reader_thread {
    pthread_t thread;
    sem_t started;

    pthread_mutex_t lock; /* guards the rest */
    struct reader reader;
    reader_thread_server *serve;
    void *server_context;
};

/*
 * A host may fork, and some allocators are unusable in the child if another thread was allocating
 * at that moment. So reader threads hold this lock for reading during a tick, and fork takes it for
 * writing.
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

static struct reader *lock(struct reader_thread *reader_thread)
{
    reader_thread->reader.callers_waiting++;
    pthread_mutex_lock(&reader_thread->lock);
    reader_thread->reader.callers_waiting--;
    return &reader_thread->reader;
}

static void unlock(struct reader_thread *reader_thread)
{
    pthread_mutex_unlock(&reader_thread->lock);
}

static void serve(struct reader_thread *reader_thread, unsigned asked)
{
    struct snapshot *snapshot = reader_thread_snapshot(reader_thread, false);
    reader_thread->serve(reader_thread->server_context, snapshot);
    snapshot_free(snapshot);
    ring_serve(reader_thread->reader.ring, asked);
}

static void *run(void *context)
{
    struct reader_thread *reader_thread = context;
    thread_ask_for_prompt_wakeups();
    sem_post(&reader_thread->started);
    struct reader *reader = lock(reader_thread);
    struct ring *ring = reader->ring;
    while (!reader->ended_ns && !profile_has_stopped(&reader->decoder->profile)) {
        pthread_rwlock_rdlock(&no_fork);
        const uint64_t sleep_ns = reader_tick(reader);
        pthread_rwlock_unlock(&no_fork);
        const bool until_event = reader_is_idle(reader);
        const uint64_t tail = reader->tail;
        const unsigned asked = ring->snapshots_asked;
        const bool must_serve = reader_thread->serve && asked != ring->snapshots_served;
        unlock(reader_thread);
        if (must_serve)
            serve(reader_thread, asked);
        else
            ring_reader_sleep(ring, tail, sleep_ns, until_event);
        lock(reader_thread);
    }
    unlock(reader_thread);
    return NULL;
}

struct reader_thread *reader_thread_start(struct ring *ring, pid_t child, const char *command)
{
    struct reader_thread *reader_thread = malloc(sizeof *reader_thread);
    if (!reader_thread)
        return NULL;
    *reader_thread = (struct reader_thread){ .lock = PTHREAD_MUTEX_INITIALIZER };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sem_init(&reader_thread->started, 0, 0);
    int failure = ENOMEM;
    if (reader_init(&reader_thread->reader, ring, child)) {
        reader_thread->reader.decoder->profile.run =
            (struct run_facts){ .command = command, .started_at = time(NULL) };
        failure = thread_start(&reader_thread->thread, run, reader_thread);
    }
    while (!failure && sem_wait(&reader_thread->started) != 0)
        continue;
    if (!failure)
        return reader_thread;
    reader_thread_destroy(reader_thread);
    errno = failure;
    return NULL;
}

void reader_thread_set_server(struct reader_thread *reader_thread, reader_thread_server *server,
                              void *context)
{
    lock(reader_thread);
    reader_thread->serve = server;
    reader_thread->server_context = context;
    unlock(reader_thread);
}

void reader_thread_finish(struct reader_thread *reader_thread)
{
    struct reader *reader = lock(reader_thread);
    reader_flush(reader);
    reader->ended_ns = clock_monotonic_ns();
    unlock(reader_thread);
    ring_close(reader->ring);
    pthread_join(reader_thread->thread, NULL);
}

void reader_thread_destroy(struct reader_thread *reader_thread)
{
    reader_free(&reader_thread->reader);
    free(reader_thread);
}

struct snapshot *reader_thread_snapshot(struct reader_thread *reader_thread, bool begin_lap)
{
    struct snapshot *snapshot = reader_snapshot(lock(reader_thread), begin_lap);
    unlock(reader_thread);
    return snapshot;
}

void reader_thread_reset(struct reader_thread *reader_thread)
{
    struct reader *reader = lock(reader_thread);
    reader_catch_up(reader);
    decoder_reset(reader->decoder);
    reader->ring->gc_cycles = 0;
    ring_request(reader->ring, REQUEST_STOPWATCHES);
    unlock(reader_thread);
}

void reader_thread_collect(struct reader_thread *reader_thread, bool collecting)
{
    reader_collect(lock(reader_thread), collecting);
    unlock(reader_thread);
}

bool reader_thread_has_records(struct reader_thread *reader_thread)
{
    const struct reader *reader = lock(reader_thread);
    const bool has_records = reader->tail > 0 || reader->ring->head > 0;
    unlock(reader_thread);
    return has_records;
}

bool reader_thread_child_is_stopped(struct reader_thread *reader_thread)
{
    struct reader *reader = lock(reader_thread);
    reader_check_child(reader);
    const bool stopped = reader->child_stopped;
    unlock(reader_thread);
    return stopped;
}
