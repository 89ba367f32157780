#include "trace/reader_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "holders/build.h"
#include "os/thread.h"

enum {
    YIELD_US = 100
};

struct reader_thread {
    pthread_t thread;
    sem_t started;

    struct reader_thread_settings settings;
    struct reader_link *link;
    int link_fd;
    struct admission admission;
    atomic_bool is_collecting, is_ending;

    pthread_mutex_t build_lock; /* held by the thread that builds holders; it is taken first */
    struct holders_progress build_progress;
    pthread_mutex_t status_lock; /* guards the next member; it is taken last */
    struct heap_status heap_status;

    pthread_mutex_t lock; /* guards the rest */
    uint32_t reported_resets;
    struct tracer tracer;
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

static struct tracer *lock(struct reader_thread *reader_thread)
{
    struct tracer *tracer = &reader_thread->tracer;
    tracer->callers_waiting++;
    pthread_mutex_lock(&reader_thread->lock);
    tracer->callers_waiting--;
    admission_hand_over(&reader_thread->admission, tracer, false);
    return tracer;
}

static void publish_heap_status(struct reader_thread *reader_thread)
{
    const struct tracer *tracer = &reader_thread->tracer;
    if (!(tracer->trace.extras & EXTRA_MEMORY))
        return;
    const struct heap_status status = heap_asking_status(&tracer->trace, tracer_readers(tracer));
    pthread_mutex_lock(&reader_thread->status_lock);
    reader_thread->heap_status = status;
    pthread_mutex_unlock(&reader_thread->status_lock);
}

static void unlock(struct reader_thread *reader_thread)
{
    const struct tracer *tracer = &reader_thread->tracer;
    bool collecting = tracer->count == 0 && reader_thread->is_collecting;
    for (size_t i = 0; i < tracer->count && !collecting; i++)
        collecting = tracer->readers[i]->ring->collecting;
    reader_thread->is_collecting = collecting;
    const struct reader_thread_settings *settings = &reader_thread->settings;
    const uint32_t resets = tracer->trace.profile.resets;
    if (settings->on_reset && resets != reader_thread->reported_resets)
        settings->on_reset(settings->context, resets);
    reader_thread->reported_resets = resets;
    publish_heap_status(reader_thread);
    pthread_mutex_unlock(&reader_thread->lock);
}

/* The thread may be asleep until a tick that is no longer the next. */
static void unlock_and_wake(struct reader_thread *reader_thread)
{
    unlock(reader_thread);
    reader_link_wake(reader_thread->link);
}

/* A reader whose writer waits for a snapshot; NULL if there is none. */
static struct reader *find_request(const struct reader_thread *reader_thread)
{
    const struct tracer *tracer = &reader_thread->tracer;
    for (size_t i = 0; reader_thread->settings.encode && i < tracer->count; i++) {
        struct reader *reader = tracer->readers[i];
        if (reader->ring->snapshots_asked != reader->ring->snapshots_served &&
            !decoder_has_stopped(reader->decoder))
            return reader;
    }
    return NULL;
}

/* Only this thread drops readers, until it has ended. On failure the writer gets no bytes. */
static void serve(struct reader_thread *reader_thread, const struct reader *reader)
{
    const struct reader_thread_settings *settings = &reader_thread->settings;
    const unsigned asked = reader->ring->snapshots_asked;
    size_t size = 0;
    char *bytes = settings->encode(settings->context, &size);
    ring_serve_snapshot(reader->ring, reader->ring_fd, asked, bytes, bytes ? size : 0);
    free(bytes);
}

static void *run(void *context)
{
    struct reader_thread *reader_thread = context;
    thread_ask_for_prompt_wakeups();
    sem_post(&reader_thread->started);
    for (;;) {
        const unsigned wake_ups = reader_thread->link->wake_ups;
        if (reader_thread->is_ending)
            return NULL;
        pthread_rwlock_rdlock(&no_fork);
        struct tracer *tracer = lock(reader_thread);
        const uint64_t sleep_ns = tracer_work(tracer);
        const struct reader *asking = find_request(reader_thread);
        unlock(reader_thread);
        pthread_rwlock_unlock(&no_fork);
        if (asking)
            serve(reader_thread, asking);
        else if (sleep_ns ||
                 tracer->callers_waiting) /* a mutex does not see to it that they get in */
            reader_link_sleep(reader_thread->link, wake_ups,
                              sleep_ns ? sleep_ns : YIELD_US * NS_PER_US);
    }
}

struct reader_thread *reader_thread_create(const struct reader_thread_settings *settings)
{
    struct reader_thread *reader_thread = calloc(1, sizeof *reader_thread);
    if (!reader_thread)
        return NULL;
    reader_thread->settings = *settings;
    reader_thread->is_collecting = settings->collecting;
    reader_thread->link_fd = -1;
    reader_thread->link = reader_link_create(settings->encode ? &reader_thread->link_fd : NULL);
    if (!reader_thread->link) {
        free(reader_thread);
        return NULL;
    }
    pthread_mutex_init(&reader_thread->lock, NULL);
    pthread_mutex_init(&reader_thread->build_lock, NULL);
    pthread_mutex_init(&reader_thread->status_lock, NULL);
    struct admission *admission = &reader_thread->admission;
    struct trace *trace = &reader_thread->tracer.trace;
    admission_init(admission, reader_thread->link, settings->extras, settings->collecting);
    if (tracer_init(&reader_thread->tracer, admission->tsc, settings->extras)) {
        trace->profile.contents |= admission->has_accounts ? CONTENT_WAITING : 0;
        trace->extras_may_change = !settings->encode;
        return reader_thread;
    }
    reader_thread_destroy(reader_thread);
    errno = ENOMEM;
    return NULL;
}

bool reader_thread_start(struct reader_thread *reader_thread, pid_t child, const char *command)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sem_init(&reader_thread->started, 0, 0);
    reader_thread->tracer.child = child;
    reader_thread->tracer.trace.profile.run.command = command;
    reader_thread->tracer.trace.profile.run.started_at = time(NULL);
    const int failure = thread_start(&reader_thread->thread, run, reader_thread);
    while (!failure && sem_wait(&reader_thread->started) != 0)
        continue;
    errno = failure;
    return !failure;
}

void reader_thread_finish(struct reader_thread *reader_thread)
{
    reader_thread->is_ending = true;
    reader_link_wake(reader_thread->link);
    pthread_join(reader_thread->thread, NULL);
    struct tracer *tracer = lock(reader_thread);
    admission_hand_over(&reader_thread->admission, tracer, true);
    tracer_finish(tracer);
    unlock(reader_thread);
}

void reader_thread_destroy(struct reader_thread *reader_thread)
{
    tracer_free(&reader_thread->tracer);
    admission_free(&reader_thread->admission);
    reader_link_destroy(reader_thread->link);
    if (reader_thread->link_fd >= 0)
        close(reader_thread->link_fd);
    free(reader_thread);
}

struct admission *reader_thread_admission(struct reader_thread *reader_thread)
{
    return &reader_thread->admission;
}

int reader_thread_link_fd(const struct reader_thread *reader_thread)
{
    return reader_thread->link_fd;
}

size_t reader_thread_ask(struct reader_thread *reader_thread, enum heap_request kind,
                         struct track_choice choice)
{
    struct tracer *tracer = lock(reader_thread);
    tracer_catch_up(tracer);
    const size_t asked =
        tracer->ended_ns ? 0
                         : heap_asking_ask(&tracer->trace, tracer_readers(tracer), kind, choice);
    unlock_and_wake(reader_thread);
    return asked;
}

void reader_thread_want_final_holders(struct reader_thread *reader_thread, bool is_wanted)
{
    reader_thread->admission.wants_final_holders = is_wanted;
    const struct tracer *tracer = lock(reader_thread);
    for (size_t i = 0; i < tracer->count; i++)
        tracer->readers[i]->ring->wants_final_holders = is_wanted;
    unlock(reader_thread);
}

void reader_thread_build_holders(struct reader_thread *reader_thread)
{
    pthread_mutex_lock(&reader_thread->build_lock);
    struct trace *trace = &lock(reader_thread)->trace;
    if (trace->extras & EXTRA_MEMORY || trace->extras_may_change)
        tracer_catch_up(&reader_thread->tracer);
    struct taken_graph taken;
    for (size_t place = SIZE_MAX; walks_take_graph(&trace->walks, &place, &taken);) {
        unlock_and_wake(reader_thread);
        struct holders holders;
        struct walk_tree *tree =
            holders_build(&holders, taken.graph, &reader_thread->build_progress)
                ? walk_tree_new(&holders)
                : NULL;
        lock(reader_thread);
        reader_thread->build_progress.percent = 0;
        walks_put_tree(&trace->walks, &taken, tree);
        if (!tree)
            trace_note_failed_walk(trace, "luatop ran out of memory");
    }
    unlock_and_wake(reader_thread);
    pthread_mutex_unlock(&reader_thread->build_lock);
}

struct heap_status reader_thread_heap_status(struct reader_thread *reader_thread)
{
    pthread_mutex_lock(&reader_thread->status_lock);
    struct heap_status status = reader_thread->heap_status;
    pthread_mutex_unlock(&reader_thread->status_lock);
    if (status.stage == WALK_STAGE_BUILDING)
        status.percent = reader_thread->build_progress.percent;
    return status;
}

struct snapshot *reader_thread_snapshot(struct reader_thread *reader_thread, bool begin_lap)
{
    reader_thread_build_holders(reader_thread);
    struct snapshot *snapshot = tracer_snapshot(lock(reader_thread), begin_lap);
    unlock_and_wake(reader_thread);
    return snapshot;
}

void reader_thread_reset(struct reader_thread *reader_thread)
{
    tracer_reset(lock(reader_thread));
    unlock_and_wake(reader_thread);
}

void reader_thread_collect(struct reader_thread *reader_thread, bool collecting)
{
    admission_collect(&reader_thread->admission, collecting);
    tracer_collect(lock(reader_thread), collecting);
    reader_thread->is_collecting = collecting;
    unlock_and_wake(reader_thread);
}

bool reader_thread_is_collecting(const struct reader_thread *reader_thread)
{
    return reader_thread->is_collecting;
}

struct tracer_status reader_thread_status(struct reader_thread *reader_thread)
{
    struct tracer *tracer = lock(reader_thread);
    tracer_check_child(tracer);
    /* Records that have yet to be decoded, or cannot be, count as a script's. */
    bool has_seen_script =
        tracer->trace.has_seen_state ||
        (tracer->trace.profile.notices | tracer->trace.writer_notices) & NOTICE_DAMAGED;
    for (size_t i = 0; i < tracer->count; i++)
        has_seen_script |= tracer->readers[i]->ring->status.number != 0;
    const struct tracer_status status = { tracer->has_seen_writer, has_seen_script,
                                          tracer->child_stopped, tracer_interrupts(tracer) };
    unlock(reader_thread);
    return status;
}
