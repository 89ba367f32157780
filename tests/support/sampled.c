#include "sampled.h"

#include <check.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "export/saved.h"
#include "profile/verify.h"

enum {
    RATE_HZ = 2000,
    PATH_SIZE = 1024
};

pid_t start_script(const char *code)
{
    write_file("s.lua", code);
    return start_command("exec $LUA s.lua");
}

pid_t start_host(const char *arguments)
{
    write_file("host.out", "");
    const pid_t pid = start_command("exec '" SAMPLED_HOST "' %s >>host.out 2>&1", arguments);
    WAIT_UNTIL(*read_file("host.out"));
    ck_assert_str_eq(read_file("host.out"), "ready\n");
    return pid;
}

struct sampler *start_sampling(pid_t pid)
{
    const struct sampler_settings settings = { .pids = &pid,
                                               .pid_count = 1,
                                               .is_attached = true,
                                               .collecting = true,
                                               .rate_hz = RATE_HZ,
                                               .command = "test" };
    struct sampler *sampler = sampler_start(&settings);
    ck_assert_ptr_nonnull(sampler);
    return sampler;
}

/* A path that is too long loses its start. */
static const char *path_of(const struct snapshot *snapshot, uint32_t node, char out[PATH_SIZE])
{
    char *start = out + PATH_SIZE;
    for (char separator = '\0'; node != 0; node = snapshot->nodes[node].parent, separator = ';') {
        const char *name = snapshot->functions[snapshot->nodes[node].function].name;
        const size_t size = strlen(name) + 1;
        if (size > (size_t)(start - out))
            break;
        start = memcpy(start - size, name, size);
        start[size - 1] = separator;
    }
    return start;
}

static bool matches(const char *pattern, const char *path)
{
    return *pattern == '^' ? text_matches(path, pattern) : fnmatch(pattern, path, 0) == 0;
}

uint64_t count_samples(const struct snapshot *snapshot, const char *pattern)
{
    if (!(snapshot->contents & CONTENT_SAMPLES))
        return 0;
    uint64_t count = 0;
    char path[PATH_SIZE];
    for (uint32_t node = 1; node < snapshot->node_count; node++)
        if (snapshot_node_metric(snapshot, node, METRIC_SAMPLES) &&
            matches(pattern, path_of(snapshot, node, path)))
            count += snapshot_node_metric(snapshot, node, METRIC_SAMPLES);
    return count;
}

const char *describe_samples(const struct snapshot *snapshot)
{
    const char *text = text_of("%" PRIu64 " discarded\n", snapshot->samples_discarded);
    char path[PATH_SIZE];
    for (uint32_t node = 1; node < snapshot->node_count && strlen(text) < PATH_SIZE; node++)
        if (snapshot_node_metric(snapshot, node, METRIC_SAMPLES))
            text = text_of("%s%" PRIu64 " %s\n", text,
                           snapshot_node_metric(snapshot, node, METRIC_SAMPLES),
                           path_of(snapshot, node, path));
    return text;
}

size_t count_states(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_count; i++)
        count += snapshot->tracks[i].state != 0;
    return count;
}

const char *describe_tracks(const struct snapshot *snapshot)
{
    const char *text = "";
    for (size_t i = 0; i < snapshot->track_count && strlen(text) < PATH_SIZE; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        text = text_of("%sstate %" PRIu32 " (%s) of %d/%d, %" PRIu64 " ns%s: %.80s\n", text,
                       track->state, track->lua, track->pid, track->tid, track->total_ns,
                       track->activity == TRACK_FINISHED ? ", finished" : "", track->command);
    }
    return text;
}

const struct snapshot *await_samples(struct sampler *sampler, const char *pattern, uint64_t count)
{
    static struct snapshot *snapshot;
    for (unsigned tries = 0;;) {
        snapshot_free(snapshot);
        snapshot = sampler_snapshot(sampler);
        const char *fault;
        ck_assert(snapshot && snapshot_verify(snapshot, &fault));
        ck_assert_msg(!fault, "%s", fault);
        if (count_samples(snapshot, pattern) >= count)
            return snapshot;
        wait_a_moment(&tries, text_of("%s is seen, in:\n%s", pattern, describe_samples(snapshot)));
    }
}

void skip_until(struct sampler *sampler, const char *pattern)
{
    await_samples(sampler, pattern, 1);
    sampler_reset(sampler);
}

void assert_share(const struct snapshot *snapshot, const char *pattern, unsigned least,
                  unsigned most)
{
    const uint64_t hundredfold = 100 * count_samples(snapshot, pattern);
    ck_assert_msg(snapshot->samples > 0 && hundredfold >= least * snapshot->samples &&
                      hundredfold <= most * snapshot->samples,
                  "%s has not %u%% to %u%% of:\n%s", pattern, least, most,
                  describe_samples(snapshot));
}

const struct snapshot *read_profile(const char *path)
{
    static struct snapshot *snapshot;
    struct error error;
    snapshot_free(snapshot);
    snapshot = saved_read_file(path, &error);
    ck_assert_msg(snapshot, "%s", error.text);
    return snapshot;
}

/* It takes signals before it starts threads. */
void await_start(pid_t luatop)
{
    WAIT_UNTIL(!strstr(read_file(text_of("/proc/%d/status", luatop)), "Threads:\t1\n"));
}

void await_stack(pid_t luatop, const char *pattern)
{
    await_start(luatop);
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && exists("p.luatop") &&
               count_samples(read_profile("p.luatop"), pattern) > 0);
}

size_t rows_named(const struct snapshot *snapshot, const char *name)
{
    size_t rows = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        rows += strcmp(snapshot->functions[i].name, name) == 0;
    return rows;
}

double seconds_in(const struct snapshot *snapshot, const char *name, enum metric metric)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        if (strcmp(snapshot->functions[i].name, name) == 0)
            ns += snapshot->functions[i].metrics[metric];
    return (double)ns / NS_PER_SECOND;
}
