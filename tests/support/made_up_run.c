#include "made_up_run.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/charges.h"
#include "profile/profile.h"
#include "suite.h"

static struct profile profile;
static uint32_t functions[JOB_COUNT];

void begin_profile(void)
{
    static const char *const names[JOB_COUNT] = { "main", "serve", "render", "poll" };
    profile = (struct profile){ 0 };
    ck_assert(profile_init(&profile, CONTENT_WAITING));
    const uint32_t source = profile_add_source(
        &profile, &(struct source_description){ .key = 1, .name = { "=app", 4 } });
    for (uint32_t i = 0; i < JOB_COUNT; i++)
        functions[i] = profile_add_function(
            &profile,
            &(struct function_description){ .key = i + 1,
                                            .extent = { .line = i + 1, .last_line = i + 1 },
                                            .source = source,
                                            .name = { names[i], strlen(names[i]) } });
    profile.run.command = "server";
    profile.run.is_running = true;
}

static void enter(enum job job)
{
    ck_assert(accumulator_enter(&profile.accumulator, functions[job], 0));
    accumulator_count(&profile.accumulator);
}

struct track *add_state(int32_t pid, int32_t tid, uint32_t state, const char *command)
{
    struct track *track = profile_add_track(&profile);
    ck_assert(track);
    struct track_summary *summary = &track->summary;
    summary->pid = pid;
    summary->tid = tid;
    summary->state = state;
    summary->activity = TRACK_RUNNING;
    summary->heap_bytes = 1 << 20;
    text_clean(summary->command, sizeof summary->command, command, strlen(command));
    snprintf(summary->lua, sizeof summary->lua, "Lua 5.4.4");
    profile_switch(&profile, track);
    ck_assert(accumulator_resume(&profile.accumulator, ACCUMULATOR_HOST + 1, true));
    enter(MAIN);
    return track;
}

void work(struct track *track, enum job job, unsigned calls, uint64_t ms)
{
    struct accumulator *accumulator = &profile.accumulator;
    profile_switch(&profile, track);
    for (unsigned i = 0; i < calls; i++) {
        if (accumulator->track.top->function != functions[MAIN])
            accumulator_return(accumulator);
        enter(job);
    }
    const uint64_t ns = ms * NS_PER_MS;
    charges_add(accumulator, accumulator->track.top, (struct duration){ ns, job == POLL ? ns : 0 });
    track->summary.cpu_ns += job == POLL ? 0 : ns;
    track->summary.activity = job == POLL ? TRACK_WAITING : TRACK_RUNNING;
}

struct snapshot *snapshot_after(uint64_t ms)
{
    profile.run.elapsed_ns += ms * NS_PER_MS;
    struct snapshot *snapshot = profile_snapshot(&profile, true);
    ck_assert(snapshot);
    return snapshot;
}

void lose_time(struct track *track, uint64_t overhead_ms, uint64_t preempted_ms)
{
    track->summary.overhead_ns += overhead_ms * NS_PER_MS;
    track->summary.preempted_ns += preempted_ms * NS_PER_MS;
}

void finish_state(struct track *track)
{
    profile_finish_track(&profile, track);
}

void reset_profile(void)
{
    profile_reset(&profile);
}

void note_missed(const char *name)
{
    profile_note_missed(&profile, name);
}
