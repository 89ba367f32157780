/* The watcher thread follows the processes, which start and end the threads that take samples. */
#include "sample/sampler.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "os/open_files.h"
#include "os/ready_flag.h"
#include "os/thread.h"
#include "sample/process_tree.h"

struct sampler {
    struct sampling sampling;
    int end_fd;
    pthread_t watcher;
    struct process_tree tree;
    uint64_t began_ns, ended_ns; /* under the sampling's lock */
};

static void lock(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->sampling.lock);
}

static void unlock(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->sampling.lock);
}

/* The caller holds the lock. */
static void visit_threads(struct sampler *sampler, void (*visit)(struct thread_sampler *))
{
    for (size_t i = 0; i < sampler->tree.count; i++) {
        const struct process_sampler *process = &sampler->tree.members[i]->process;
        for (size_t j = 0; j < process->thread_count; j++)
            visit(process->threads[j]);
    }
}

static bool is_needless(struct sampler *sampler)
{
    lock(sampler);
    const bool result = sampling_is_needless(&sampler->sampling);
    unlock(sampler);
    return result;
}

static void *watch_processes(void *context)
{
    struct sampler *sampler = context;
    while (!is_needless(sampler)) {
        const uint64_t sleep_ns = process_tree_update(&sampler->tree);
        if (sampler->tree.count == 0 && sampler->end_fd >= 0)
            ready_flag_raise(sampler->end_fd);
        const unsigned changes = sampler->sampling.changes;
        if (sampler->sampling.ending)
            break;
        if (!sampler->sampling.may_have_ended)
            futex_wait(&sampler->sampling.changes, changes, sleep_ns);
    }
    process_tree_finish(&sampler->tree);
    return NULL;
}

struct sampler *sampler_start(const struct sampler_settings *settings)
{
    open_files_raise_limit(); /* each thread sampler keeps three descriptors open */
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    struct sampling *sampling = &sampler->sampling;
    sampling->scope = settings->scope;
    sampling->is_needless = settings->is_needless;
    sampling->interval_ns = NS_PER_SECOND / settings->rate_hz;
    sampling->is_attached = settings->is_attached;
    sampling->collecting = settings->collecting;
    pthread_mutex_init(&sampling->lock, NULL);
    sampling->since_ns = sampler->began_ns = clock_monotonic_ns();
    sampler->tree.sampling = sampling;
    sampler->end_fd = settings->is_attached ? ready_flag_open() : -1;
    const bool ready = (!settings->is_attached || sampler->end_fd >= 0) &&
                       map_init(&sampling->accounted_pids) &&
                       profile_init(&sampling->profile, CONTENT_SAMPLES | CONTENT_WAITING |
                                                            CONTENT_CALL_SITES | CONTENT_ELAPSED) &&
                       process_tree_init(&sampler->tree, settings->pids, settings->pid_count);
    sampling->profile.run =
        (struct run_facts){ .command = settings->command, .started_at = time(NULL) };
    const int failure = ready ? thread_start(&sampler->watcher, watch_processes, sampler) : errno;
    if (ready && !failure)
        return sampler;
    process_tree_finish(&sampler->tree);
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
    profile_free(&sampler->sampling.profile);
    map_free(&sampler->sampling.accounted_pids);
    if (sampler->end_fd >= 0)
        close(sampler->end_fd);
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
    visit_threads(sampler, thread_sampler_flush_if_handed_over);
    visit_threads(sampler, thread_sampler_flush);
    profile->run.elapsed_ns = clock_of(sampler) - sampler->began_ns;
    tracks_read_resident(&profile->tracks);
    struct snapshot *snapshot = profile_snapshot(profile, false);
    unlock(sampler);
    return snapshot;
}

static void clear_batch(struct thread_sampler *thread)
{
    batch_clear(&thread->batch);
}

static void reset(struct sampler *sampler)
{
    visit_threads(sampler, clear_batch);
    sampler->sampling.attempts = 0;
    sampler->sampling.has_whole_sample = false;
    profile_reset(&sampler->sampling.profile);
    sampler->sampling.since_ns = sampler->began_ns = clock_of(sampler);
    sampler->sampling.profile.run.started_at = time(NULL);
}

void sampler_note_abort(struct sampler *sampler, const struct abort_description *description)
{
    lock(sampler);
    profile_note_abort(&sampler->sampling.profile, description);
    unlock(sampler);
}

void sampler_reset(struct sampler *sampler)
{
    lock(sampler);
    reset(sampler);
    unlock(sampler);
}

void sampler_follow_resets(struct sampler *sampler, uint32_t resets)
{
    lock(sampler);
    if (sampler->sampling.profile.resets != resets)
        reset(sampler);
    sampler->sampling.profile.resets = resets;
    unlock(sampler);
}

void sampler_collect(struct sampler *sampler, bool collecting)
{
    lock(sampler);
    if (collecting != sampler->sampling.collecting) {
        visit_threads(sampler, thread_sampler_flush);
        sampler->sampling.collecting = collecting;
        sampler->sampling.since_ns = clock_monotonic_ns();
        sampler->sampling.profile.run.is_running = false;
        const struct track_list *alive = &sampler->sampling.profile.tracks.alive;
        for (size_t i = 0; i < alive->count; i++) {
            alive->items[i]->summary.activity = collecting ? TRACK_IDLE : TRACK_PAUSED;
            alive->items[i]->hides_stack = true;
        }
    }
    unlock(sampler);
    sampling_announce(&sampler->sampling);
}

struct sampler_coverage sampler_coverage(struct sampler *sampler)
{
    lock(sampler);
    struct sampler_coverage coverage = {
        .has_seen_lua_code = sampler->sampling.has_seen_lua_code,
        .has_seen_script = sampler->sampling.has_seen_script,
        .has_found_lua = sampler->sampling.has_found_lua,
        .has_met_forbidden = sampler->sampling.has_met_forbidden,
        .has_whole_sample = sampler->sampling.has_whole_sample,
        .attempts = sampler->sampling.attempts,
        .thread_failure = sampler->sampling.thread_failure,
    };
    coverage.unreadable_kind = sampler->sampling.unreadable_kind;
    memcpy(coverage.unreadable, sampler->sampling.unreadable, sizeof coverage.unreadable);
    memcpy(coverage.counted, sampler->sampling.counted, sizeof coverage.counted);
    unlock(sampler);
    return coverage;
}

bool sampler_accounts_for(struct sampler *sampler, pid_t pid)
{
    lock(sampler);
    const struct map *pids = &sampler->sampling.accounted_pids;
    const bool is_listed = pid ? map_get(pids, (uint64_t)pid) : pids->count > 0;
    unlock(sampler);
    return is_listed;
}

bool sampler_has_threads(const struct sampler *sampler)
{
    return sampler->sampling.busy_threads + sampler->sampling.idle_threads > 0;
}
