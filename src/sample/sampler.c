/*
 * The watcher thread follows the process's threads as they come and go. It starts a thread sampler
 * for the main thread, and for every other thread whose C stack points to a Lua state.
 *
 * A command that luatop started may run Lua only in its descendants. While no Lua runs, the watcher
 * is "seeking": it looks among them for a process to sample. One process is sampled at a time.
 */
#include "sample/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"
#include "os/procfs.h"
#include "os/thread.h"
#include "sample/find_states.h"
#include "sample/process_tree.h"
#include "sample/thread_sampler.h"

enum {
    /* The watcher's sleep starts short and doubles, since a new process changes quickly. */
    FIRST_SLEEP_US = 1000,
    USUAL_SLEEP_MS = 50,
    SEEKING_SLEEP_MS = 4, /* shorter, so as not to miss a short-lived process */
    LONGEST_SLEEP_MS = 1000,
    /* The watcher sleeps so many times as long as it works, which bounds its cost. */
    SLEEP_PER_WORK = 200,
    SEEKING_SLEEP_PER_WORK = 20,
};

struct sampler {
    struct sampling sampling;
    pid_t root; /* the command; 0 for a process that was already running */
    int end_fd;
    pthread_t watcher;
    struct tasks tasks; /* the watcher's own, as is the cache */
    struct memory_cache cache;
    atomic_int thread_failure;

    /* Under the sampling's lock; only the watcher changes the thread samplers. */
    struct thread_sampler **threads;
    size_t thread_count, thread_capacity;
    uint64_t began_ns, ended_ns;
    uint64_t last_heap_bytes;
};

static void lock(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->sampling.lock);
}

static void unlock(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->sampling.lock);
}

static void add_notice(struct sampler *sampler, enum notice notice)
{
    lock(sampler);
    sampler->sampling.profile.notices |= notice;
    unlock(sampler);
}

/*
 * The total heap of the Lua states that the thread samplers last saw, each state counted once. When
 * no thread sampler is left, it is the last such total.
 */
static uint64_t heap_bytes(struct sampler *sampler)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < sampler->thread_count; i++) {
        size_t first = 0;
        while (sampler->threads[first]->main_thread != sampler->threads[i]->main_thread)
            first++;
        sum += first == i ? sampler->threads[i]->heap_bytes : 0;
    }
    return sum ? sum : sampler->last_heap_bytes;
}

/* Brings the profile up to date. The caller holds the lock. */
static void flush_threads(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->thread_count; i++)
        batch_flush(&sampler->threads[i]->batch, &sampler->sampling.profile);
}

static void end_thread(struct sampler *sampler, size_t index)
{
    lock(sampler);
    struct thread_sampler *thread = sampler->threads[index];
    sampler->last_heap_bytes = heap_bytes(sampler);
    sampler->threads[index] = sampler->threads[--sampler->thread_count];
    unlock(sampler);
    thread_sampler_finish(thread);
}

/* A stack moves when the process executes another program. */
static void end_stale_threads(struct sampler *sampler)
{
    for (size_t i = sampler->thread_count; i-- > 0;) {
        const struct task *known = &sampler->threads[i]->task;
        const struct task *task = tasks_find(&sampler->tasks, known->tid);
        if (!task || task->anchor != known->anchor || task->stack.low > known->stack.low)
            end_thread(sampler, i);
    }
}

static bool needs_thread(struct sampler *sampler, const struct task *task)
{
    for (size_t i = 0; i < sampler->thread_count; i++)
        if (sampler->threads[i]->task.tid == task->tid)
            return false;
    if (task->tid == sampler->sampling.pid)
        return task->stack.high != 0;
    sampler->cache.tid = task->tid;
    const enum vm_kind kind = find_states_kind(&sampler->cache, task->stack);
    if (kind == VM_KIND_OTHER)
        add_notice(sampler, NOTICE_UNSUPPORTED_LUA);
    return kind == VM_KIND_SUPPORTED;
}

/* False, with errno, if luatop lacks the resources; a thread that has just ended is no failure. */
static bool add_thread(struct sampler *sampler, const struct task *task)
{
    lock(sampler);
    const bool has_room =
        array_reserve(sampler->threads, sampler->thread_capacity, sampler->thread_count + 1);
    struct thread_sampler *thread =
        has_room ? thread_sampler_start(&sampler->sampling, task) : NULL;
    const bool is_gone = has_room && !thread && procfs_is_gone(errno);
    if (thread)
        sampler->threads[sampler->thread_count++] = thread;
    unlock(sampler);
    return thread || is_gone;
}

static void end_all_threads(struct sampler *sampler)
{
    while (sampler->thread_count > 0)
        end_thread(sampler, 0);
}

static bool is_seeking(const struct sampler *sampler)
{
    return sampler->root && sampler->sampling.collecting && sampler->sampling.lua_threads == 0;
}

static void choose_process(struct sampler *sampler)
{
    bool has_met_other_lua = false;
    const pid_t pid = process_tree_find_lua(&sampler->cache, sampler->root, &has_met_other_lua);
    if (has_met_other_lua)
        add_notice(sampler, NOTICE_UNSUPPORTED_LUA);
    if (pid == sampler->sampling.pid)
        return;
    end_all_threads(sampler);
    lock(sampler);
    sampler->sampling.pid = pid;
    function_ids_begin_process(&sampler->sampling.ids, pid);
    unlock(sampler);
}

static void update_threads(struct sampler *sampler)
{
    if (is_seeking(sampler))
        choose_process(sampler);
    bool complete = tasks_update(&sampler->tasks, sampler->sampling.pid);
    if (complete)
        end_stale_threads(sampler);
    for (size_t i = 0; complete && i < sampler->tasks.count && !sampler->sampling.ending; i++)
        if (needs_thread(sampler, &sampler->tasks.items[i]))
            complete = add_thread(sampler, &sampler->tasks.items[i]);
    if (!complete) {
        sampler->thread_failure = errno;
        add_notice(sampler, NOTICE_THREADS_MISSED);
    }
}

static void *watch_threads(void *context)
{
    struct sampler *sampler = context;
    for (uint64_t sleep_ns = FIRST_SLEEP_US * NS_PER_US;;
         sleep_ns = MIN(sleep_ns * 2, NS_PER_SECOND)) {
        const uint64_t start = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
        if (sampler->sampling.collecting)
            update_threads(sampler);
        const uint64_t cost = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        const uint64_t sleep_for_cost =
            MIN(cost * (is_seeking(sampler) ? SEEKING_SLEEP_PER_WORK : SLEEP_PER_WORK),
                LONGEST_SLEEP_MS * NS_PER_MS);
        const unsigned changes = sampler->sampling.changes;
        if (sampler->sampling.ending)
            break;
        const uint64_t usual =
            (is_seeking(sampler) ? SEEKING_SLEEP_MS : USUAL_SLEEP_MS) * NS_PER_MS;
        futex_wait(&sampler->sampling.changes, changes,
                   sleep_ns < usual ? sleep_ns : MAX(usual, sleep_for_cost));
    }
    end_all_threads(sampler);
    return NULL;
}

/* Each thread sampler keeps three descriptors open, and a process may have thousands of threads. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct sampler *sampler_start(const struct sampler_settings *settings)
{
    allow_more_descriptors();
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    struct sampling *sampling = &sampler->sampling;
    sampling->pid = settings->pids[0];
    sampler->end_fd = settings->is_attached ? remote_watch(sampling->pid) : -1;
    sampling->interval_ns = NS_PER_SECOND / settings->rate_hz;
    sampling->collecting = settings->collecting;
    pthread_mutex_init(&sampling->lock, NULL);
    sampler->root = settings->is_attached ? 0 : sampling->pid;
    sampler->began_ns = clock_monotonic_ns();
    const bool ready =
        profile_init(&sampling->profile, CONTENT_SAMPLES | CONTENT_WAITING | CONTENT_CALL_SITES) &&
        function_ids_init(&sampling->ids, &sampling->profile, settings->is_attached);
    sampling->profile.run =
        (struct run_facts){ .command = settings->command, .started_at = time(NULL) };
    if (ready) {
        profile_switch(&sampling->profile, profile_add_track(&sampling->profile));
        function_ids_begin_process(&sampling->ids, sampling->pid);
    }
    const int failure = ready ? thread_start(&sampler->watcher, watch_threads, sampler) : ENOMEM;
    if (!failure)
        return sampler;
    sampler_destroy(sampler);
    errno = failure;
    return NULL;
}

int sampler_end_fd(const struct sampler *sampler)
{
    return sampler->end_fd;
}

void sampler_finish(struct sampler *sampler)
{
    sampler_collect(sampler, false);
    lock(sampler);
    sampler->ended_ns = clock_monotonic_ns();
    unlock(sampler);
    sampler->sampling.ending = true;
    sampling_announce(&sampler->sampling);
    pthread_join(sampler->watcher, NULL);
}

void sampler_destroy(struct sampler *sampler)
{
    function_ids_free(&sampler->sampling.ids);
    profile_free(&sampler->sampling.profile);
    if (sampler->end_fd >= 0)
        close(sampler->end_fd);
    tasks_free(&sampler->tasks);
    free(sampler->threads);
    free(sampler);
}

static uint64_t clock_of(const struct sampler *sampler)
{
    return sampler->ended_ns ? sampler->ended_ns : clock_monotonic_ns();
}

struct snapshot *sampler_snapshot(struct sampler *sampler)
{
    lock(sampler);
    struct profile *profile = &sampler->sampling.profile;
    flush_threads(sampler);
    profile->run.elapsed_ns = clock_of(sampler) - sampler->began_ns;
    profile->run.heap_bytes = heap_bytes(sampler);
    struct snapshot *snapshot = profile_snapshot(profile, false);
    unlock(sampler);
    return snapshot;
}

void sampler_reset(struct sampler *sampler)
{
    lock(sampler);
    for (size_t i = 0; i < sampler->thread_count; i++)
        batch_clear(&sampler->threads[i]->batch);
    profile_reset(&sampler->sampling.profile);
    sampler->sampling.since_ns = sampler->began_ns = clock_of(sampler);
    sampler->sampling.profile.run.started_at = time(NULL);
    unlock(sampler);
}

void sampler_collect(struct sampler *sampler, bool collecting)
{
    lock(sampler);
    if (collecting != sampler->sampling.collecting) {
        flush_threads(sampler);
        sampler->sampling.collecting = collecting;
        sampler->sampling.since_ns = clock_monotonic_ns();
        sampler->sampling.profile.run.is_running = false;
    }
    unlock(sampler);
    sampling_announce(&sampler->sampling);
}

struct sampler_coverage sampler_coverage(struct sampler *sampler)
{
    lock(sampler);
    flush_threads(sampler);
    const struct profile *profile = &sampler->sampling.profile;
    const struct sampler_coverage coverage = {
        .has_seen_lua_code = sampler->sampling.has_seen_lua_code,
        .has_seen_script = sampler->sampling.has_seen_script,
        .has_seen_other_lua = profile->notices & NOTICE_UNSUPPORTED_LUA,
        .has_whole_sample = profile->samples > 0,
        .attempts = profile->samples + profile->run.samples_discarded,
        .thread_failure = sampler->thread_failure,
    };
    unlock(sampler);
    return coverage;
}
