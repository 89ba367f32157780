#include "session/recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/live_merge.h"
#include "os/open_files.h"
#include "os/procfs.h"
#include "sample/access.h"
#include "sample/sampler.h"
#include "session/interpreter.h"
#include "session/outputs.h"
#include "session/ring_server.h"
#include "session/shortfall.h"
#include "trace/reader_thread.h"

enum {
    CONVINCING_SAMPLES = 25 /* if so many find no Lua function, none has run */
};

struct recorder {
    const struct settings *settings;
    pid_t pid;
    const char *command;

    struct reader_thread *reader_thread; /* NULL with MODE_SAMPLE */
    struct sampler *sampler;             /* beside a tracer, NULL if it could not be started */
    bool has_server;
    struct unreached unreached;
    struct error shortfall;

    pthread_mutex_t merge_lock; /* held from taking the two snapshots until they are added up */
    struct live_merge *merge;   /* NULL until a traced run has a sampled track */
};

bool recorder_cannot_start(int reason, struct error *error)
{
    return error_set(error, "cannot start profiling: %s", shortfall_failure_text(reason));
}

static char *encode_snapshot(void *context, size_t *size)
{
    struct recorder *recorder = context;
    struct snapshot *snapshot = recorder_snapshot(recorder, false);
    char *bytes = NULL;
    FILE *out = snapshot ? open_memstream(&bytes, size) : NULL;
    if (out) {
        const struct report report = outputs_report(recorder->settings, snapshot);
        struct error unused; /* a snapshot that is cut short is reported by the module */
        export_stream(out, "the snapshot", format_named("luatop"), &report, &unused);
        fclose(out);
    }
    snapshot_free(snapshot);
    return bytes;
}

static void follow_reset(void *context, uint32_t resets)
{
    const struct recorder *recorder = context;
    if (recorder->sampler)
        sampler_follow_resets(recorder->sampler, resets);
}

static bool prepare_tracing(struct recorder *recorder, struct error *error)
{
    const struct settings *settings = recorder->settings;
    struct reader_thread *reader_thread = reader_thread_create(&(struct reader_thread_settings){
        .extras = (settings->mode == MODE_LINES ? EXTRA_LINES : 0) |
                  (settings->mode == MODE_OPCODES ? EXTRA_OPCODES : 0) |
                  (settings->memory ? EXTRA_MEMORY : 0),
        .collecting = !settings->paused,
        .encode = encode_snapshot,
        .on_reset = follow_reset,
        .context = recorder,
    });
    if (reader_thread &&
        ring_server_open(settings, &recorder->unreached, reader_thread_link_fd(reader_thread))) {
        recorder->has_server = true;
        recorder->reader_thread = reader_thread;
        recorder->unreached.admission = reader_thread_admission(reader_thread);
        reader_thread_want_final_holders(reader_thread, settings_want_holders(settings));
        return true;
    }
    recorder_cannot_start(errno, error);
    if (reader_thread)
        reader_thread_destroy(reader_thread);
    return false;
}

/* Sampling goes on without a server, which only helps with LuaJIT's details. */
static bool prepare_sampling(struct recorder *recorder, struct error *error)
{
    if (recorder->settings->pid)
        return true;
    if (!access_check_children(error))
        return false;
    recorder->has_server =
        recorder->settings->may_run_luajit && ring_server_open(recorder->settings, NULL, -1);
    return true;
}

struct recorder *recorder_create(const struct settings *settings, struct error *error)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        recorder_cannot_start(errno, error);
        return NULL;
    }
    recorder->settings = settings;
    pthread_mutex_init(&recorder->unreached.lock, NULL);
    pthread_mutex_init(&recorder->merge_lock, NULL);
    if (settings->mode == MODE_SAMPLE ? prepare_sampling(recorder, error)
                                      : prepare_tracing(recorder, error))
        return recorder;
    free(recorder);
    return NULL;
}

bool recorder_has_server(const struct recorder *recorder)
{
    return recorder->has_server;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->has_server)
        ring_server_close();
    if (recorder->sampler)
        sampler_destroy(recorder->sampler);
    if (recorder->reader_thread)
        reader_thread_destroy(recorder->reader_thread);
    live_merge_free(recorder->merge);
    unreached_free(&recorder->unreached);
    free(recorder);
}

static enum sampler_scope scope_of(const struct settings *settings)
{
    if (settings->mode == MODE_SAMPLE)
        return SAMPLER_ALL;
    return settings_sample_the_rest(settings) ? SAMPLER_UNTRACED : SAMPLER_ONLY_COUNT;
}

static struct sampler *start_sampler(struct recorder *recorder)
{
    const struct settings *settings = recorder->settings;
    /* Without --exec only the script is profiled, so once that is traced nothing is left. */
    const bool is_for_one_script = recorder->reader_thread && !settings->exec;
    return sampler_start(&(struct sampler_settings){
        .scope = scope_of(settings),
        .is_needless = is_for_one_script ? &recorder->unreached.admission->has_admitted : NULL,
        .pids = settings->pid ? settings->pids : &recorder->pid,
        .pid_count = settings->pid ? settings->pid_count : 1,
        .is_attached = settings->pid != 0,
        .collecting = !settings->paused || scope_of(settings) == SAMPLER_ONLY_COUNT,
        .rate_hz = settings->rate_hz,
        .command = recorder->command,
    });
}

bool recorder_start(struct recorder *recorder, pid_t pid, const char *command)
{
    recorder->pid = pid;
    recorder->command = command;
    open_files_raise_limit();
    /* Tracing goes on without a sampler. The other threads use it, so it comes first. */
    struct reader_thread *reader_thread = recorder->reader_thread;
    recorder->unreached.sampler = recorder->sampler =
        !reader_thread || procfs_is_own() ? start_sampler(recorder) : NULL;
    if ((reader_thread || recorder->sampler) && (!recorder->has_server || ring_server_start()) &&
        (!reader_thread || reader_thread_start(reader_thread, pid, command)))
        return true;
    const int reason = errno;
    if (recorder->sampler)
        sampler_finish(recorder->sampler);
    errno = reason;
    return false;
}

int recorder_end_fd(const struct recorder *recorder)
{
    return recorder->sampler ? sampler_end_fd(recorder->sampler) : -1;
}

static void note_abort(void *sampler, const struct abort_place *place, uint32_t count)
{
    sampler_note_abort(sampler, &(struct abort_description){
                                    .chunk = { place->chunk, strlen(place->chunk) },
                                    .function_line = place->function_line,
                                    .line = place->line,
                                    .reason = { place->reason, strlen(place->reason) },
                                    .count = count,
                                });
}

/* NULL until a LuaJIT that is to be sampled has started. */
static struct abort_table *aborts_of(const struct recorder *recorder)
{
    return recorder->has_server ? ring_server_aborts() : NULL;
}

/* Brings the sampler's profile up to date with the traces that LuaJIT has aborted. */
static void take_aborts(const struct recorder *recorder)
{
    struct abort_table *aborts = aborts_of(recorder);
    if (aborts && recorder->sampler)
        abort_table_take(aborts, note_abort, recorder->sampler);
}

void recorder_finish(struct recorder *recorder)
{
    take_aborts(recorder);
    if (recorder->sampler)
        sampler_finish(recorder->sampler);
    if (recorder->has_server)
        ring_server_finish();
    if (recorder->reader_thread) {
        unreached_finish(&recorder->unreached);
        reader_thread_finish(recorder->reader_thread);
        reader_thread_build_holders(recorder->reader_thread);
    }
}

static bool has_only_luajit(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (strncmp(snapshot->tracks[i].lua, "Lua ", strlen("Lua ")) == 0)
            return false;
    return true;
}

/* It takes `traced` over. NULL when memory runs out. */
static struct snapshot *add_sampled(struct recorder *recorder, struct snapshot *traced,
                                    const struct snapshot *sampled)
{
    if (!recorder->merge && sampled->track_count == 0 && sampled->abort_count == 0) {
        traced->notices |= sampled->notices;
        traced->missed.count += sampled->missed.count;
        missed_add_name(&traced->missed, sampled->missed.names);
        return traced;
    }
    if (!recorder->merge)
        recorder->merge = live_merge_new();
    struct snapshot *all =
        recorder->merge ? live_merge_add_up(recorder->merge, traced, sampled) : NULL;
    snapshot_free(traced);
    /* Sampling is the usual way with LuaJIT, and calls for no excuse. */
    if (all && has_only_luajit(all))
        all->notices &= ~(unsigned)NOTICE_SAMPLED;
    return all;
}

struct snapshot *recorder_snapshot(struct recorder *recorder, bool begin_lap)
{
    take_aborts(recorder);
    if (!recorder->reader_thread)
        return sampler_snapshot(recorder->sampler);
    if (!recorder->sampler)
        return reader_thread_snapshot(recorder->reader_thread, begin_lap);
    unreached_update(&recorder->unreached);
    pthread_mutex_lock(&recorder->merge_lock);
    /* The sampler follows the tracer's resets, so in this order it is never ahead by one. */
    struct snapshot *sampled = sampler_snapshot(recorder->sampler);
    struct snapshot *traced =
        sampled ? reader_thread_snapshot(recorder->reader_thread, begin_lap) : NULL;
    struct snapshot *all = traced ? add_sampled(recorder, traced, sampled) : NULL;
    pthread_mutex_unlock(&recorder->merge_lock);
    snapshot_free(sampled);
    return all;
}

void recorder_reset(struct recorder *recorder)
{
    take_aborts(recorder);
    if (recorder->reader_thread)
        reader_thread_reset(recorder->reader_thread);
    else
        sampler_reset(recorder->sampler);
}

/* A sampler that only counts what is missed is never paused, since it collects nothing. */
static bool has_collecting_sampler(const struct recorder *recorder)
{
    return recorder->sampler && scope_of(recorder->settings) != SAMPLER_ONLY_COUNT;
}

void recorder_collect(struct recorder *recorder, bool collecting)
{
    if (has_collecting_sampler(recorder))
        sampler_collect(recorder->sampler, collecting);
    if (recorder->reader_thread)
        reader_thread_collect(recorder->reader_thread, collecting);
}

size_t recorder_ask(struct recorder *recorder, enum heap_request kind, struct track_choice choice)
{
    return recorder->settings->memory ? reader_thread_ask(recorder->reader_thread, kind, choice)
                                      : 0;
}

void recorder_want_final_holders(struct recorder *recorder, bool is_wanted)
{
    if (recorder->settings->memory)
        reader_thread_want_final_holders(recorder->reader_thread, is_wanted);
}

void recorder_build_holders(struct recorder *recorder)
{
    if (recorder->settings->memory)
        reader_thread_build_holders(recorder->reader_thread);
}

struct heap_status recorder_heap_status(struct recorder *recorder)
{
    return recorder->settings->memory ? reader_thread_heap_status(recorder->reader_thread)
                                      : (struct heap_status){ 0 };
}

bool recorder_is_collecting(const struct recorder *recorder, bool requested)
{
    if (!recorder->reader_thread)
        return requested;
    return reader_thread_is_collecting(recorder->reader_thread) ||
           (requested && has_collecting_sampler(recorder) &&
            sampler_has_threads(recorder->sampler));
}

bool recorder_script_is_stopped(struct recorder *recorder)
{
    return recorder->reader_thread ? reader_thread_status(recorder->reader_thread).child_is_stopped
                                   : procfs_status_of(recorder->pid).state == TASK_STOPPED;
}

static struct sampler_coverage coverage_of(const struct recorder *recorder)
{
    return recorder->sampler ? sampler_coverage(recorder->sampler) : (struct sampler_coverage){ 0 };
}

static bool sampled_script_has_run(const struct recorder *recorder, bool has_succeeded)
{
    const struct sampler_coverage coverage = coverage_of(recorder);
    /* Lua may have been idle, or have run unseen. It is unreadable only if every sample failed. */
    if (recorder->settings->pid || recorder->settings->paused)
        return coverage.has_seen_lua_code || coverage.has_whole_sample ||
               coverage.attempts < CONVINCING_SAMPLES;
    if (recorder->settings->exec && aborts_of(recorder) && !coverage.has_met_forbidden)
        return true; /* a LuaJIT has announced itself, if only for a moment */
    if (coverage.has_seen_script || !has_succeeded)
        return coverage.has_seen_script;
    /* A short script may have run and succeeded between samples. */
    return coverage.has_seen_lua_code || (!*coverage.unreadable && !coverage.thread_failure &&
                                          coverage.attempts < CONVINCING_SAMPLES);
}

static bool untraced_script_has_run(const struct recorder *recorder, bool has_succeeded)
{
    const struct settings *settings = recorder->settings;
    const struct sampler_coverage coverage = coverage_of(recorder);
    if (!recorder->sampler || !settings_sample_the_rest(settings))
        return false;
    /* As with MODE_SAMPLE, it is no failure that a script ends before its first sample. */
    return coverage.has_seen_script || (settings->paused && coverage.has_found_lua) ||
           (recorder->unreached.has_sampled_luajit && (has_succeeded || settings->exec)) ||
           (has_succeeded && !settings->exec && recorder->unreached.has_missed_interpreter &&
            !coverage.has_met_forbidden && !coverage.thread_failure);
}

bool recorder_script_has_run(struct recorder *recorder, bool has_succeeded)
{
    if (!recorder->reader_thread)
        return sampled_script_has_run(recorder, has_succeeded);
    return reader_thread_status(recorder->reader_thread).has_seen_script ||
           untraced_script_has_run(recorder, has_succeeded);
}

/* The stock interpreter handles SIGINT while a script runs, until the first one arrives. */
static bool is_interrupted_interpreter(pid_t pid)
{
    char program[PATH_MAX];
    procfs_program_path(pid, program);
    return !procfs_awaits_signal(pid, SIGINT) && interpreter_is_stock(program);
}

unsigned recorder_interrupts(struct recorder *recorder)
{
    if (!recorder->reader_thread)
        return recorder_script_has_run(recorder, false) &&
               is_interrupted_interpreter(recorder->pid);
    const unsigned traced = reader_thread_status(recorder->reader_thread).interrupts;
    return traced ? traced
                  : recorder->sampler && sampler_accounts_for(recorder->sampler, recorder->pid) &&
                        is_interrupted_interpreter(recorder->pid);
}

const char *recorder_shortfall(struct recorder *recorder)
{
    struct shortfall_facts facts = {
        .settings = recorder->settings,
        .command = recorder->command,
        .has_sampler = recorder->sampler,
        .coverage = coverage_of(recorder),
        .may_have_run = recorder_script_has_run(recorder, !recorder->settings->exec),
        .unreached = &recorder->unreached,
    };
    if (recorder->reader_thread) {
        facts.was_reached = ring_server_was_reached();
        facts.has_traced = reader_thread_status(recorder->reader_thread).has_seen_writer;
    } else if (!facts.coverage.has_seen_lua_code) {
        struct snapshot *profile = sampler_snapshot(recorder->sampler);
        facts.has_discarded_many = profile && profile->notices & NOTICE_MANY_DISCARDED;
        snapshot_free(profile);
    }
    return shortfall_describe(&facts, &recorder->shortfall) ? recorder->shortfall.text : NULL;
}
