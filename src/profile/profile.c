#include "profile/profile.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"

enum {
    MOST_FUNCTIONS = 1 << 18,
    MOST_SOURCES = 1 << 19,
    FEW_DISCARDED = 25, /* fewer discarded samples never cause a notice */
};

bool profile_init(struct profile *profile, unsigned contents)
{
    struct accumulator *accumulator = &profile->accumulator;
    profile->contents = contents;
    profile->run.command = "?";
    bool ready = catalog_init(&profile->catalog) && heap_init(&profile->heap) &&
                 accumulator_init(accumulator);
    /* To the accumulator, all samples are one thread that jumps from stack to stack. */
    if (contents & CONTENT_SAMPLES)
        ready = ready && catalog_add_marker(&profile->catalog, "(host)") &&
                catalog_add_marker(&profile->catalog, "(garbage collector)") &&
                accumulator_resume(accumulator, ACCUMULATOR_HOST + 1, true);
    while (ready && accumulator->function_count < profile->catalog.function_count)
        ready = accumulator_add_function(accumulator);
    return ready;
}

void profile_free(struct profile *profile)
{
    catalog_free(&profile->catalog);
    heap_free(&profile->heap);
    accumulator_free(&profile->accumulator);
}

uint32_t profile_add_source(struct profile *profile, const struct source_description *source)
{
    struct catalog *catalog = &profile->catalog;
    const uint32_t known = map_get(&catalog->sources_by_key, source->key);
    if (known || catalog->source_count == MOST_SOURCES)
        return known ? known : PROFILE_NO_SOURCE;
    if (catalog_add_source(catalog, source))
        return (uint32_t)catalog->source_count - 1;
    profile->notices |= NOTICE_NO_MEMORY;
    return PROFILE_NO_SOURCE;
}

uint32_t profile_find_function(const struct profile *profile, uint64_t key)
{
    return map_get(&profile->catalog.functions_by_key, key);
}

uint32_t profile_add_function(struct profile *profile, const struct function_description *function)
{
    struct catalog *catalog = &profile->catalog;
    const uint32_t known = profile_find_function(profile, function->key);
    if (known || catalog->function_count == MOST_FUNCTIONS ||
        function->source == PROFILE_NO_SOURCE || profile_has_stopped(profile))
        return known ? known : FUNCTION_OTHER_FUNCTIONS;
    if (accumulator_add_function(&profile->accumulator) && catalog_add_function(catalog, function))
        return (uint32_t)catalog->function_count - 1;
    profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_OTHER_FUNCTIONS;
}

void profile_add_sample(struct profile *profile, const uint32_t *stack, size_t depth, uint64_t ns)
{
    struct accumulator *accumulator = &profile->accumulator;
    const struct track *track = &accumulator->track;
    if (profile_has_stopped(profile))
        return;
    size_t common = 0;
    while (common < depth && &track->frames[common] < track->top &&
           track->frames[common + 1].function == stack[common])
        common++;
    accumulator_return_to(accumulator, &track->frames[common]);
    for (; common < depth; common++) {
        if (!accumulator_enter(accumulator, stack[common])) {
            profile->notices |= NOTICE_NO_MEMORY;
            return;
        }
    }
    accumulator_charge(accumulator, track->top, ns, false);
    accumulator->functions[track->top->function].samples++;
    accumulator->paths.nodes[track->top->node].samples++;
    profile->samples++;
    profile->run.is_running = true;
}

void profile_reset(struct profile *profile)
{
    struct accumulator *accumulator = &profile->accumulator;
    profile->resets++;
    profile->samples = profile->run.samples_discarded = profile->run.overhead_ns = 0;
    /* A sample's frames are not open calls, which would outlast the reset. */
    if (profile->contents & CONTENT_SAMPLES)
        accumulator_return_to(accumulator, accumulator->track.frames);
    heap_clear(&profile->heap);
    if (!accumulator_reset(accumulator))
        profile->notices |= NOTICE_NO_MEMORY;
}

struct snapshot *profile_snapshot(struct profile *profile, bool begin_lap)
{
    const struct run_facts *run = &profile->run;
    const size_t count = profile->catalog.function_count;
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return NULL;
    *snapshot = (struct snapshot){
        .command = run->command,
        .started_at = run->started_at,
        .elapsed_ns = run->elapsed_ns,
        .overhead_ns = run->overhead_ns,
        .heap_bytes = run->heap_bytes,
        .samples = profile->samples,
        .samples_discarded = run->samples_discarded,
        .opcode_set = vm_opcodes,
        .resets = profile->resets,
        .notices = profile->notices,
        .contents = profile->contents,
        .functions = array_copy(profile->catalog.functions, count, sizeof *snapshot->functions),
        .function_count = count,
    };
    const struct frame *top =
        run->is_running && !profile_has_stopped(profile)
            ? accumulator_frame_beneath(&profile->accumulator, run->frames_gone)
            : NULL;
    if (!snapshot->functions ||
        !accumulator_read(&profile->accumulator, snapshot, top, begin_lap)) {
        snapshot_free(snapshot);
        return NULL;
    }
    if (profile->contents & CONTENT_MEMORY)
        heap_read(&profile->heap, snapshot);
    if (profile->contents & CONTENT_SAMPLES)
        snapshot->gc_ns = snapshot->functions[FUNCTION_GC].metrics[METRIC_EXCL];
    if (function_has_row(&snapshot->functions[FUNCTION_OTHER_FUNCTIONS]))
        snapshot->notices |= NOTICE_FUNCTIONS_FULL;
    if (run->samples_discarded >= MAX(FEW_DISCARDED, profile->samples / 9))
        snapshot->notices |= NOTICE_MANY_DISCARDED;
    return snapshot;
}
