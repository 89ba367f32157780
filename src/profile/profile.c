#include "profile/profile.h"

#include <stdlib.h>

#include "base/array.h"

struct profile *profile_create(void)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->meter.rate = METER_RATE_ONE;
    profile->meter.latest_possible = UINT64_MAX;
    bool ready = catalog_init(&profile->catalog) &&
                 translation_init(&profile->functions, FUNCTION_ID_FIRST) &&
                 translation_init(&profile->sources, SOURCE_ID_C + 1) &&
                 heap_init(&profile->heap) && ledger_init(&profile->ledger);
    while (ready && profile->ledger.account_count < FUNCTION_FIRST_REAL)
        ready = ledger_add_account(&profile->ledger, COST_LUA_CALL);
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
    translation_free(&profile->functions);
    translation_free(&profile->sources);
    heap_free(&profile->heap);
    ledger_free(&profile->ledger);
    free(profile);
}

void profile_set_contents(struct profile *profile, unsigned contents)
{
    profile->contents = contents;
    profile->ledger.steps.are_opcodes = contents & CONTENT_OPCODES;
}

void profile_tick(struct profile *profile, uint64_t now, enum activity activity)
{
    if (!profile_has_stopped(profile))
        meter_tick(&profile->meter, &profile->ledger, now, activity);
}

void profile_reset(struct profile *profile)
{
    profile->resets++;
    profile->reset_at = profile->meter.read_at;
    profile->meter.pool = 0;
    profile->meter.overhead = 0;
    heap_clear(&profile->heap);
    if (!ledger_reset(&profile->ledger))
        profile->notices |= NOTICE_NO_MEMORY;
}

struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap)
{
    struct ledger *ledger = &profile->ledger;
    const size_t count = profile->catalog.function_count;
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return NULL;
    *snapshot = (struct snapshot){
        .command = "?",
        .overhead_ns = profile->meter.overhead / COST_SCALE,
        .resets = profile->resets,
        .notices = profile->notices,
        .contents = profile->contents,
        .functions = array_copy(profile->catalog.functions, count, sizeof *snapshot->functions),
        .function_count = count,
    };
    if (snapshot->functions) {
        const bool stack_is_known = !profile_has_stopped(profile) && !profile->meter.hook_lost;
        const struct frame *top =
            stack_is_known ? ledger_frame_beneath(ledger, profile->meter.frames_gone) : NULL;
        if (ledger_read(ledger, snapshot, top, begin_lap) && steps_read(&ledger->steps, snapshot) &&
            heap_read(&profile->heap, snapshot)) {
            if (function_has_row(&snapshot->functions[FUNCTION_OTHER_FUNCTIONS]))
                snapshot->notices |= NOTICE_FUNCTIONS_FULL;
            return snapshot;
        }
    }
    snapshot_free(snapshot);
    return NULL;
}
