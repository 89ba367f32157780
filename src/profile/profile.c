#include "profile/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/call_times.h"
#include "profile/call_times_snapshot.h"
#include "profile/charges.h"
#include "profile/totals.h"
#include "profile/track_snapshot.h"

enum {
    MOST_FUNCTIONS = 1 << 18,
    MOST_SOURCES = 1 << 19,
    FEW_DISCARDED = 25, /* fewer discarded samples never cause a notice */
};

/* The accumulator's entry comes first, so that every function in the catalog has one. */
static uint32_t add_marker(struct profile *profile, const char *name)
{
    if (accumulator_add_function(&profile->accumulator, false) &&
        catalog_add_marker(&profile->catalog, name))
        return (uint32_t)profile->catalog.function_count - 1;
    profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_ROOT;
}

uint32_t profile_gc_function(struct profile *profile)
{
    if (!profile->gc_function && !profile_has_stopped(profile))
        profile->gc_function = add_marker(profile, "(garbage collector)");
    profile->accumulator.times.gc_function = profile->gc_function;
    return profile->gc_function;
}

uint32_t profile_jit_function(struct profile *profile)
{
    if (!profile->jit_function && !profile_has_stopped(profile))
        profile->jit_function = add_marker(profile, "(jit compiler)");
    return profile->jit_function;
}

void profile_note_abort(struct profile *profile, const struct abort_description *description)
{
    char file[SNAPSHOT_FILE_SIZE], reason[SNAPSHOT_NAME_SIZE];
    catalog_name_file(description->chunk, file);
    catalog_clean(reason, sizeof reason, description->reason, "?");
    const struct trace_abort item = { file, reason, description->function_line, description->line,
                                      description->count };
    if (!profile_has_stopped(profile) && !aborts_add(&profile->aborts, &item))
        profile->notices |= NOTICE_NO_MEMORY;
}

bool profile_init(struct profile *profile, unsigned contents)
{
    struct accumulator *accumulator = &profile->accumulator;
    profile->contents = contents;
    profile->run.command = "?";
    profile->origin_ns = clock_monotonic_ns();
    accumulator->times.is_on = contents & CONTENT_ELAPSED;
    accumulator->times.is_sampled = contents & CONTENT_SAMPLES;
    bool ready = catalog_init(&profile->catalog) && accumulator_init(accumulator) &&
                 tracks_init(&profile->tracks, accumulator);
    while (ready && accumulator->function_count < profile->catalog.function_count)
        ready = accumulator_add_function(accumulator, false);
    if (contents & CONTENT_SAMPLES)
        ready = ready && add_marker(profile, "(host)") && profile_gc_function(profile);
    return ready;
}

void profile_free(struct profile *profile)
{
    aborts_free(&profile->aborts);
    catalog_free(&profile->catalog);
    tracks_free(&profile->tracks, &profile->accumulator);
    accumulator_free(&profile->accumulator);
}

struct track *profile_add_track(struct profile *profile)
{
    struct track *track = tracks_add(&profile->tracks, &profile->accumulator);
    profile->notices |= track ? 0 : NOTICE_NO_MEMORY;
    return track;
}

void missed_add(struct missed *missed, const char *name)
{
    char clean[SNAPSHOT_NAME_SIZE / 2];
    text_clean(clean, sizeof clean, name, strlen(name));
    missed->count++;
    missed_add_name(missed, clean);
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
    if (known || catalog->function_count >= MOST_FUNCTIONS + (profile->gc_function != 0) ||
        function->source == PROFILE_NO_SOURCE || profile_has_stopped(profile))
        return known ? known : FUNCTION_OTHER_FUNCTIONS;
    const bool has_room =
        accumulator_add_function(&profile->accumulator, function->source == PROFILE_C_SOURCE);
    const uint32_t index = has_room ? catalog_add_function(catalog, function) : 0;
    profile->accumulator.function_count = catalog->function_count; /* the catalog may have had it */
    if (index)
        return index;
    profile->notices |= NOTICE_NO_MEMORY;
    return FUNCTION_OTHER_FUNCTIONS;
}

static uint32_t site_of(const struct sample_frame *stack, size_t index)
{
    return index > 0 && stack[index - 1].line ? stack[index - 1].line | SITE_IS_LINE : 0;
}

/* False when memory runs out. Time in which the thread was blocked is no kind of code's. */
static bool charge_top(struct profile *profile, struct sample_frame top, struct duration time)
{
    struct accumulator *accumulator = &profile->accumulator;
    if (top.code == FRAME_CODE_OTHER || !(profile->contents & CONTENT_JIT)) {
        charges_add(accumulator, accumulator->track.top, time);
        return true;
    }
    const uint64_t ns = time.ns - time.wait_ns;
    const bool is_compiled = top.code != FRAME_CODE_INTERPRETED;
    const struct code_time code = { { is_compiled ? ns : 0, is_compiled ? 0 : ns,
                                      top.code == FRAME_CODE_WITH_INLINED ? ns : 0 } };
    return charges_add_code(accumulator, top.line, time, code);
}

/* `span` is in moments. With none, the sample takes no time on the wall clock. */
static void add_sample(struct profile *profile, const struct sample_frame *stack, size_t depth,
                       struct duration time, uint32_t samples, const struct sample_span *span)
{
    struct accumulator *accumulator = &profile->accumulator;
    const struct track_stacks *track = &accumulator->track;
    if (profile_has_stopped(profile))
        return;
    /* To the accumulator, a track's samples are one thread that jumps from stack to stack. */
    if (track->thread == ACCUMULATOR_HOST &&
        !accumulator_resume(accumulator, ACCUMULATOR_HOST + 1, true)) {
        profile->notices |= NOTICE_NO_MEMORY;
        return;
    }
    size_t common = 0;
    /* No call is known to have lasted through a time for which the track has no sample. */
    const bool follows = !span || span->from_ns <= track->times.now.moment_ns;
    const size_t most = !follows ? 0 : span && span->is_new_call ? depth - 1 : depth;
    while (common < most && &track->frames[common] < track->top &&
           track->frames[common + 1].function == stack[common].function &&
           track->frames[common + 1].site == site_of(stack, common))
        common++;
    accumulator_return_to(accumulator, &track->frames[common]);
    for (; common < depth; common++) {
        if (!accumulator_enter(accumulator, stack[common].function, site_of(stack, common))) {
            profile->notices |= NOTICE_NO_MEMORY;
            return;
        }
    }
    if (span) {
        call_times_advance(accumulator, span->to_ns, 0, span->preempted_ns);
        call_times_begin(accumulator, track->top, span->to_ns - span->from_ns);
    }
    if (!charge_top(profile, stack[depth - 1], time)) {
        profile->notices |= NOTICE_NO_MEMORY;
        return;
    }
    accumulator->functions[track->top->function].samples += samples;
    accumulator->paths.nodes[track->top->node].samples += samples;
    profile->samples += samples;
    profile->run.is_running = true;
}

void profile_add_sample(struct profile *profile, const struct sample_frame *stack, size_t depth,
                        struct duration time, uint32_t samples)
{
    add_sample(profile, stack, depth, time, samples, NULL);
}

void profile_add_timed_sample(struct profile *profile, const struct sample_frame *stack,
                              size_t depth, struct duration time, struct sample_span span)
{
    profile->contents |= CONTENT_ELAPSED;
    profile->accumulator.times.is_on = true;
    span.from_ns = profile_moment(profile, span.from_ns);
    span.to_ns = profile_moment(profile, span.to_ns);
    add_sample(profile, stack, depth, time, 1, &span);
}

void profile_charge_gc(struct profile *profile, const uint32_t *finalizer, size_t depth,
                       struct duration time)
{
    struct accumulator *accumulator = &profile->accumulator;
    const struct track_stacks *track = &accumulator->track;
    const uint32_t gc = profile_gc_function(profile);
    const ptrdiff_t allocator = track->top - track->frames;
    for (size_t i = 0; gc && i <= depth; i++) {
        const uint32_t function = i == 0 ? gc : finalizer[i - 1];
        if (!accumulator_enter(accumulator, function, 0)) {
            profile->notices |= NOTICE_NO_MEMORY;
            break;
        }
        accumulator->functions[function].has_uncounted_call = true;
        accumulator->functions[function].is_uncounted = true;
        track->top->is_partial = true;
    }
    charges_add(accumulator, track->top, time);
    accumulator_return_to(accumulator, &track->frames[allocator]);
}

void profile_reset(struct profile *profile)
{
    struct accumulator *accumulator = &profile->accumulator;
    profile->resets++;
    profile->origin_ns = clock_monotonic_ns();
    profile->samples = profile->run.samples_discarded = profile->run.overhead_ns = 0;
    profile->run.preempted_ns = profile->run.cpu_ns = 0;
    profile->run.gc_cycles = profile->run.gc_bound_ns = 0;
    /* A sample's frames are not open calls, which would outlast the reset. */
    struct track *current = profile->tracks.current;
    for (size_t i = 0; profile->contents & CONTENT_SAMPLES && i < profile->tracks.alive.count;
         i++) {
        profile_switch(profile, profile->tracks.alive.items[i]);
        accumulator_end_calls(accumulator);
    }
    profile_switch(profile, current);
    if (!tracks_reset(&profile->tracks, accumulator))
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
        .preempted_ns = run->preempted_ns,
        .cpu_ns = run->cpu_ns,
        .gc_cycles = run->gc_cycles,
        .gc_function = profile->gc_function,
        .jit_function = profile->jit_function,
        .missed = run->missed,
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
    const bool shows_stacks = run->is_running && !profile_has_stopped(profile);
    tracks_update(&profile->tracks, &profile->accumulator);
    if (!snapshot->functions || !totals_read(&profile->accumulator, snapshot, begin_lap) ||
        !aborts_read(&profile->aborts, snapshot) ||
        !track_snapshot_read(&profile->tracks, &profile->accumulator, snapshot, shows_stacks) ||
        !call_times_snapshot_read(&profile->tracks, &profile->accumulator, snapshot,
                                  shows_stacks)) {
        snapshot_free(snapshot);
        return NULL;
    }
    snapshot->notices |= profile->tracks.out_of_memory ? NOTICE_NO_MEMORY : 0;
    if (profile->gc_function) {
        uint64_t *figures = snapshot->functions[profile->gc_function].metrics;
        snapshot->gc_ns = figures[METRIC_INCL];
        figures[METRIC_MAX_BOUND] = run->gc_bound_ns;
    }
    if (function_has_row(&snapshot->functions[FUNCTION_OTHER_FUNCTIONS]))
        snapshot->notices |= NOTICE_FUNCTIONS_FULL;
    if (run->samples_discarded >= MAX(FEW_DISCARDED, profile->samples / 9))
        snapshot->notices |= NOTICE_MANY_DISCARDED;
    return snapshot;
}
