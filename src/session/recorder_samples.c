/* recorder_samples.c - records samples, taken from outside a process that has no collector. */
#include "session/recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "os/procfs.h"
#include "sample/access.h"
#include "sample/sampler.h"
#include "session/interpreter.h"

enum {
    CONVINCING_SAMPLES = 25
};

struct sampling_recorder {
    struct recorder recorder;
    struct sampler_settings settings;
    struct sampler *sampler;
    bool is_command; /* rather than a script */
    char shortfall[128];
};

static struct sampling_recorder *sampling_of(struct recorder *recorder)
{
    return (struct sampling_recorder *)recorder;
}

static bool start(struct recorder *recorder, pid_t pid, const char *command)
{
    struct sampling_recorder *sampling = sampling_of(recorder);
    sampling->settings.pid = pid;
    sampling->settings.command = command;
    sampling->sampler = sampler_start(&sampling->settings);
    return sampling->sampler;
}

static void finish(struct recorder *recorder)
{
    sampler_finish(sampling_of(recorder)->sampler);
}

static void destroy(struct recorder *recorder)
{
    struct sampling_recorder *sampling = sampling_of(recorder);
    if (sampling->sampler)
        sampler_destroy(sampling->sampler);
    free(sampling);
}

static struct snapshot *snapshot(struct recorder *recorder, bool begin_lap)
{
    (void)begin_lap;
    return sampler_snapshot(sampling_of(recorder)->sampler);
}

static void reset(struct recorder *recorder)
{
    sampler_reset(sampling_of(recorder)->sampler);
}

static void collect(struct recorder *recorder, bool collecting)
{
    sampler_collect(sampling_of(recorder)->sampler, collecting);
}

static bool script_is_stopped(struct recorder *recorder)
{
    return procfs_status_of(sampling_of(recorder)->settings.pid).state == TASK_STOPPED;
}

/* A script can be over before a sample has found it, but it cannot hide from many. */
static bool script_has_run(struct recorder *recorder, bool has_succeeded)
{
    const struct sampling_recorder *sampling = sampling_of(recorder);
    if (sampling->settings.is_attached || !sampling->settings.collecting)
        return true;
    const struct sampler_coverage coverage = sampler_coverage(sampling->sampler);
    return coverage.has_seen_lua_code ||
           (has_succeeded && !coverage.has_seen_other_lua && !coverage.thread_failure &&
            coverage.attempts < CONVINCING_SAMPLES);
}

static const char *shortfall(struct recorder *recorder)
{
    struct sampling_recorder *sampling = sampling_of(recorder);
    const struct sampler_coverage coverage = sampler_coverage(sampling->sampler);
    if (coverage.thread_failure) {
        snprintf(sampling->shortfall, sizeof sampling->shortfall, "could not sample %s: %s",
                 coverage.has_seen_lua_code ? "every thread" : "the process",
                 coverage.thread_failure == EAGAIN ? "no memory for a thread, or too many processes"
                                                   : strerror(coverage.thread_failure));
        return sampling->shortfall;
    }
    if (script_has_run(recorder, !sampling->is_command))
        return NULL;
    struct snapshot *profile = sampler_snapshot(sampling->sampler);
    const bool is_unreadable = profile && profile->notices & NOTICE_MANY_DISCARDED;
    snapshot_free(profile);
    return coverage.has_seen_other_lua || is_unreadable
               ? "no sample found Lua 5.4: the Lua that ran is another version, or a modified build"
               : "no sample found the command running Lua 5.4";
}

/* The interpreter handles SIGINT while it runs a script, and gives the handler up at the first. */
static unsigned interrupts(struct recorder *recorder)
{
    const pid_t pid = sampling_of(recorder)->settings.pid;
    char program[PATH_MAX];
    procfs_program_path(pid, program);
    return script_has_run(recorder, false) && !procfs_awaits_signal(pid, SIGINT) &&
           interpreter_is_stock(program);
}

static const struct recorder_methods methods = {
    .start = start,
    .finish = finish,
    .destroy = destroy,
    .snapshot = snapshot,
    .reset = reset,
    .collect = collect,
    .script_is_stopped = script_is_stopped,
    .interrupts = interrupts,
    .script_has_run = script_has_run,
    .shortfall = shortfall,
};

struct recorder *recorder_for_samples(const struct settings *settings, struct error *error)
{
    if (!settings->pid && !access_check_children(error))
        return NULL;
    struct sampling_recorder *sampling = malloc(sizeof *sampling);
    if (!sampling) {
        (void)error_no_memory(error);
        return NULL;
    }
    *sampling = (struct sampling_recorder){
        .recorder = { .methods = &methods },
        .is_command = settings->exec,
        .settings = { .is_attached = settings->pid != 0,
                      .collecting = !settings->paused,
                      .rate_hz = settings->rate_hz },
    };
    return &sampling->recorder;
}
