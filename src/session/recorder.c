#include "session/recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/open_files.h"
#include "os/procfs.h"
#include "sample/access.h"
#include "sample/sampler.h"
#include "session/interpreter.h"
#include "session/outputs.h"
#include "session/ring_server.h"
#include "trace/reader_thread.h"

enum {
    CONVINCING_SAMPLES = 25 /* if so many find no Lua function, none has run */
};

struct recorder {
    const struct settings *settings;
    pid_t pid;

    struct reader_thread *reader_thread; /* NULL when sampling */

    struct sampler *sampler; /* NULL when tracing */
    char shortfall[128];
};

static const char *failure_text(int reason)
{
    return reason == EAGAIN ? "no memory for a thread, or too many processes" : strerror(reason);
}

bool recorder_cannot_start(int reason, struct error *error)
{
    return error_set(error, "cannot start profiling: %s", failure_text(reason));
}

static char *encode_snapshot(const void *settings, const struct snapshot *snapshot, size_t *size)
{
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, size);
    if (!out)
        return NULL;
    const struct report report = outputs_report(settings, snapshot);
    struct error unused; /* a snapshot that is cut short is reported by the module */
    export_stream(out, "the snapshot", format_named("luatop"), &report, &unused);
    fclose(out);
    return bytes;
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
        .context = settings,
    });
    if (reader_thread && ring_server_open(reader_thread_admission(reader_thread),
                                          reader_thread_link_fd(reader_thread), !settings->exec)) {
        recorder->reader_thread = reader_thread;
        return true;
    }
    recorder_cannot_start(errno, error);
    if (reader_thread)
        reader_thread_destroy(reader_thread);
    return false;
}

struct recorder *recorder_create(const struct settings *settings, struct error *error)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        recorder_cannot_start(errno, error);
        return NULL;
    }
    recorder->settings = settings;
    if (settings->mode == MODE_SAMPLE ? settings->pid || access_check_children(error)
                                      : prepare_tracing(recorder, error))
        return recorder;
    free(recorder);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->sampler)
        sampler_destroy(recorder->sampler);
    if (recorder->reader_thread) {
        ring_server_close();
        reader_thread_destroy(recorder->reader_thread);
    }
    free(recorder);
}

bool recorder_start(struct recorder *recorder, pid_t pid, const char *command)
{
    const struct settings *settings = recorder->settings;
    recorder->pid = pid;
    open_files_raise_limit();
    if (!recorder->reader_thread) {
        recorder->sampler = sampler_start(&(struct sampler_settings){
            .pids = settings->pid ? settings->pids : &pid,
            .pid_count = settings->pid ? settings->pid_count : 1,
            .is_attached = settings->pid != 0,
            .collecting = !settings->paused,
            .rate_hz = settings->rate_hz,
            .command = command,
        });
        return recorder->sampler;
    }
    return ring_server_start() && reader_thread_start(recorder->reader_thread, pid, command);
}

int recorder_end_fd(const struct recorder *recorder)
{
    return recorder->sampler ? sampler_end_fd(recorder->sampler) : -1;
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->sampler) {
        sampler_finish(recorder->sampler);
    } else {
        ring_server_finish();
        reader_thread_finish(recorder->reader_thread);
    }
}

struct snapshot *recorder_snapshot(struct recorder *recorder, bool begin_lap)
{
    return recorder->sampler ? sampler_snapshot(recorder->sampler)
                             : reader_thread_snapshot(recorder->reader_thread, begin_lap);
}

void recorder_reset(struct recorder *recorder)
{
    if (recorder->sampler)
        sampler_reset(recorder->sampler);
    else
        reader_thread_reset(recorder->reader_thread);
}

void recorder_collect(struct recorder *recorder, bool collecting)
{
    if (recorder->sampler)
        sampler_collect(recorder->sampler, collecting);
    else
        reader_thread_collect(recorder->reader_thread, collecting);
}

bool recorder_is_collecting(const struct recorder *recorder, bool requested)
{
    return recorder->sampler ? requested : reader_thread_is_collecting(recorder->reader_thread);
}

bool recorder_script_is_stopped(struct recorder *recorder)
{
    return recorder->sampler ? procfs_status_of(recorder->pid).state == TASK_STOPPED
                             : reader_thread_status(recorder->reader_thread).child_is_stopped;
}

bool recorder_script_has_run(struct recorder *recorder, bool has_succeeded)
{
    if (!recorder->sampler)
        return reader_thread_status(recorder->reader_thread).has_seen_script;
    const struct sampler_coverage coverage = sampler_coverage(recorder->sampler);
    /* Lua may have been idle, or have run unseen. It is unreadable only if every sample failed. */
    if (recorder->settings->pid || recorder->settings->paused)
        return coverage.has_seen_lua_code || coverage.has_whole_sample ||
               coverage.attempts < CONVINCING_SAMPLES;
    if (coverage.has_seen_script || !has_succeeded)
        return coverage.has_seen_script;
    /* A short script may have run and succeeded between samples. */
    return coverage.has_seen_lua_code ||
           (!coverage.has_seen_other_lua && !coverage.thread_failure &&
            coverage.attempts < CONVINCING_SAMPLES);
}

unsigned recorder_interrupts(struct recorder *recorder)
{
    if (!recorder->sampler)
        return reader_thread_status(recorder->reader_thread).interrupts;
    /* The stock interpreter handles SIGINT while a script runs, until the first one arrives. */
    char program[PATH_MAX];
    procfs_program_path(recorder->pid, program);
    return recorder_script_has_run(recorder, false) &&
           !procfs_awaits_signal(recorder->pid, SIGINT) && interpreter_is_stock(program);
}

static const char *sampling_shortfall(struct recorder *recorder)
{
    const struct sampler_coverage coverage = sampler_coverage(recorder->sampler);
    if (coverage.thread_failure) {
        snprintf(recorder->shortfall, sizeof recorder->shortfall, "could not sample %s: %s",
                 coverage.has_seen_lua_code ? "every thread" : "the process",
                 failure_text(coverage.thread_failure));
        return recorder->shortfall;
    }
    if (coverage.has_seen_lua_code || recorder_script_has_run(recorder, !recorder->settings->exec))
        return NULL;
    struct snapshot *profile = sampler_snapshot(recorder->sampler);
    const bool is_unreadable = profile && profile->notices & NOTICE_MANY_DISCARDED;
    snapshot_free(profile);
    return coverage.has_seen_other_lua || is_unreadable
               ? "no sample found Lua 5.4: the Lua that ran is another version, or a modified build"
               : "no sample found the command running Lua 5.4";
}

const char *recorder_shortfall(struct recorder *recorder)
{
    if (recorder->sampler)
        return sampling_shortfall(recorder);
    if (ring_server_missed())
        return ring_server_missed();
    if (reader_thread_status(recorder->reader_thread).has_seen_writer)
        return NULL;
    if (ring_server_was_reached())
        return "nothing was profiled: out of memory or descriptors";
    return recorder->settings->exec
               ? "the command ran no Lua 5.4 that luatop could see; if Lua is "
                 "built into it or sandboxed, try --pid or require \"luatop\""
               : "the interpreter ignored LUA_INIT_5_4, so nothing was profiled";
}
