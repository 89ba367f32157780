#include "profile/profile.h"

#include <stdlib.h>

#include "base/array.h"

struct profile *profile_create(void)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->attribution.rate = CLOCK_RATE_ONE;
    profile->attribution.latest_possible = UINT64_MAX;
    bool ready = catalog_init(&profile->catalog) &&
                 id_map_init(&profile->functions, FUNCTION_ID_FIRST) &&
                 id_map_init(&profile->sources, SOURCE_ID_C + 1) && heap_init(&profile->heap) &&
                 accumulator_init(&profile->accumulator);
    while (ready && profile->accumulator.function_count < FUNCTION_FIRST_REAL)
        ready = accumulator_add_function(&profile->accumulator, COST_LUA_CALL);
    if (ready)
        return profile;
    profile_destroy(profile);
    return NULL;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    catalog_free(&profile->catalog);
    id_map_free(&profile->functions);
    id_map_free(&profile->sources);
    heap_free(&profile->heap);
    accumulator_free(&profile->accumulator);
    free(profile);
}

void profile_set_contents(struct profile *profile, unsigned contents)
{
    profile->contents = contents;
    profile->accumulator.steps.are_opcodes = contents & CONTENT_OPCODES;
}

void profile_tick(struct profile *profile, uint64_t now, enum activity activity)
{
    if (!profile_has_stopped(profile))
        time_attribution_tick(&profile->attribution, &profile->accumulator, now, activity);
}

void profile_reset(struct profile *profile)
{
    profile->resets++;
    profile->reset_at = profile->attribution.read_at;
    profile->attribution.pool = 0;
    profile->attribution.overhead = 0;
    heap_clear(&profile->heap);
    if (!accumulator_reset(&profile->accumulator))
        profile->notices |= NOTICE_NO_MEMORY;
}

struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap)
{
    struct accumulator *accumulator = &profile->accumulator;
    const size_t count = profile->catalog.function_count;
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return NULL;
    *snapshot = (struct snapshot){
        .command = "?",
        .opcode_set = vm_opcodes,
        .overhead_ns = profile->attribution.overhead / COST_SCALE,
        .resets = profile->resets,
        .notices = profile->notices,
        .contents = profile->contents,
        .functions = array_copy(profile->catalog.functions, count, sizeof *snapshot->functions),
        .function_count = count,
    };
    if (snapshot->functions) {
        const bool stack_is_known =
            !profile_has_stopped(profile) && !profile->attribution.hook_lost;
        const struct frame *top =
            stack_is_known
                ? accumulator_frame_beneath(accumulator, profile->attribution.frames_gone)
                : NULL;
        if (accumulator_read(accumulator, snapshot, top, begin_lap) &&
            steps_read(&accumulator->steps, snapshot)) {
            heap_read(&profile->heap, snapshot);
            if (function_has_row(&snapshot->functions[FUNCTION_OTHER_FUNCTIONS]))
                snapshot->notices |= NOTICE_FUNCTIONS_FULL;
            return snapshot;
        }
    }
    snapshot_free(snapshot);
    return NULL;
}
