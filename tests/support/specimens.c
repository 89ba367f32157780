#include "specimens.h"

#include <stdlib.h>

#include "base/array.h"
#include "export/saved.h"
#include "readers.h"
#include "sketch.h"
#include "suite.h"

static const uint64_t ms = 1000000;

static struct snapshot *small(bool with_gc)
{
    struct snapshot *sketch = sketch_new();
    const struct source *source = sketch_source("main.lua", "local jobs = require 'jobs'\n"
                                                            "local function walk() end\n"
                                                            "local function start() end\n"
                                                            "local function continue() end\n");
    const uint32_t chunk = sketch_function(sketch, "<main>", source, 0);
    const uint32_t walk = sketch_function(sketch, "walk", source, 2);
    const uint32_t rep = sketch_function(sketch, "string.rep", NULL, 0);
    const uint32_t start = sketch_function(sketch, "start", source, 3);
    const uint32_t worker = sketch_function(sketch, "worker", sketch_source("jobs.lua", NULL), 7);
    const uint32_t resume = sketch_function(sketch, "continue", source, 4);

    const uint32_t top = sketch_call(sketch, TREE_ROOT, chunk, 1, 10 * ms);
    const uint32_t outer = sketch_call(sketch, top, walk, 1, 20 * ms);
    sketch_call(sketch, sketch_call(sketch, outer, walk, 2, 30 * ms), rep, 4, 40 * ms);
    sketch_call(sketch, sketch_call(sketch, top, start, 1, 0), worker, 1, 60 * ms);
    sketch_call(sketch, sketch_call(sketch, top, resume, 1, 5 * ms), worker, 0, 35 * ms);
    if (with_gc)
        sketch_call(sketch, sketch_gc(sketch, outer, 30 * ms),
                    sketch_function(sketch, "release", source, 1), 0, 20 * ms);
    return sketch_finish(sketch);
}

/* Each text serves as a function's name and as a file's, twice over. */
static struct snapshot *odd_names(void)
{
    const char *const texts[] = {
        "with space/ü/日本語",
        "a,b\"c'd\\",
        "semi;colon 2",
        "\x1b[2J\n",
        "bad\xff\xfe\xef\xbf\xbf",
        "=1+2",
        "<svg>&amp;]]>",
        "(1) x",
        "(idle)",
        "(root)",
        "a::b<c>(d)",
        "x_[k]",
        " ",
        "%s%n",
        text_of("%01500d日本語%0115d", 1, 2),
    };
    struct snapshot *sketch = sketch_new();
    sketch->command = "lua <odd> & \"names\" ]]>";
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(texts); i++) {
        const char *text = texts[i / 2];
        const uint32_t in_lua = sketch_function(sketch, text, sketch_source(text, NULL), 3);
        const uint32_t caller = sketch_call(sketch, TREE_ROOT, in_lua, 1, (i + 1) * ms);
        sketch_call(sketch, caller, sketch_function(sketch, text, NULL, 0), i + 1, 3 * ms);
    }
    return sketch_finish(sketch);
}

struct snapshot *small_with(unsigned contents)
{
    return sketch_detail(small(contents & CONTENT_GC), contents);
}

struct snapshot *specimen_made_up(enum specimen specimen)
{
    switch (specimen) {
    case SPECIMEN_SMALL:
        return small(false);
    case SPECIMEN_ODD_NAMES:
        return odd_names();
    case SPECIMEN_DEEP:
        return sketch_random((struct sketch_shape){ 12, 100000, 2 }, 1);
    case SPECIMEN_TANGLED:
        return sketch_random((struct sketch_shape){ 60, 3000, 300 }, 2);
    case SPECIMEN_DETAILED:
        return sketch_detail(sketch_random((struct sketch_shape){ 20, 2000, 8 }, 3),
                             SKETCH_TRACED_DETAILS);
    case SPECIMEN_SAMPLED:
        return small_with(CONTENT_SAMPLES);
    default:
        return sketch_finish(sketch_new());
    }
}

static struct snapshot *game_paths(void)
{
    static const struct {
        const char *name;
        int file; /* 0 for a C function */
    } functions[] = { { "<main>", 1 },   { "frame", 1 },         { "physics", 1 },
                      { "vector", 1 },   { "think", 1 },         { "pathfind", 1 },
                      { "autosave", 1 }, { "string.format", 0 }, { "request", 1 },
                      { "query", 1 },    { "loop.sleep", 2 },    { "coroutine.yield", 0 } };
    const struct source *files[] = { NULL, sketch_source("game.lua", NULL),
                                     sketch_source("loop.lua", NULL) };
    struct snapshot *sketch = sketch_new();
    for (uint32_t i = 0; i < ARRAY_LENGTH(functions); i++)
        sketch_function(sketch, functions[i].name, files[functions[i].file],
                        functions[i].file ? i : 0);
    const uint32_t top = sketch_call(sketch, TREE_ROOT, SLOW_MAIN, 1, 0);
    const uint32_t frame = sketch_call(sketch, top, SLOW_FRAME, 100, 0);
    const uint32_t physics = sketch_call(sketch, frame, SLOW_PHYSICS, 100, 200 * ms);
    sketch_gc(sketch, sketch_call(sketch, physics, SLOW_VECTOR, 100000, 100 * ms), 9 * ms);
    sketch_gc(sketch, physics, 8 * ms);
    const uint32_t think = sketch_call(sketch, frame, SLOW_THINK, 100, 0);
    sketch_gc(sketch, sketch_call(sketch, think, SLOW_PATHFIND, 23000, 230 * ms), 3 * ms);
    sketch_call(sketch, sketch_call(sketch, frame, SLOW_AUTOSAVE, 1, 10 * ms), SLOW_FORMAT, 60000,
                30 * ms);
    const uint32_t request = sketch_call(sketch, top, SLOW_REQUEST, 2, 0);
    const uint32_t query = sketch_call(sketch, request, SLOW_QUERY, 2, 2 * ms);
    sketch_call(sketch, sketch_call(sketch, query, SLOW_SLEEP, 2, 0), SLOW_YIELD, 2, 0);
    return sketch_finish(sketch);
}

static void add_slow_frame(struct snapshot *sketch, uint64_t number, uint64_t pathfind_ms,
                           const struct slow_node *more, size_t more_count, uint64_t preempted_ms)
{
    struct slow_node nodes[8] = { { .function = SLOW_FRAME },
                                  { 0, SLOW_PHYSICS, .excl_ns = 2 * ms },
                                  { 1, SLOW_VECTOR, .excl_ns = ms },
                                  { .function = SLOW_THINK },
                                  { 3, SLOW_PATHFIND, .excl_ns = pathfind_ms * ms } };
    for (size_t i = 0; i < more_count; i++)
        nodes[5 + i] = more[i];
    sketch_slow_call(sketch,
                     (struct slow_call){ .number = number,
                                         .start_ns = (number - 1) * 20 * ms,
                                         .parts_ns[PART_PREEMPTED] = preempted_ms * ms },
                     nodes, 5 + more_count);
}

static void add_slow_calls(struct snapshot *sketch)
{
    for (uint64_t i = 0; i < 2 && !contents_are_only_sampled(sketch->contents); i++) {
        const struct slow_node request[] = { { .function = SLOW_REQUEST },
                                             { 0, SLOW_QUERY, .excl_ns = ms },
                                             { .parent = 1, .function = SLOW_SLEEP },
                                             { 2, SLOW_YIELD, .suspended_ns = (200 - i) * ms } };
        sketch_slow_call(sketch, (struct slow_call){ .number = i + 1, .start_ns = i * 500 * ms },
                         request, ARRAY_LENGTH(request));
        sketch_elapsed(sketch, SLOW_REQUEST, 1, i * 500 * ms, (201 - i) * ms);
    }
    const struct slow_node saving[] = { { 0, SLOW_AUTOSAVE, .excl_ns = 10 * ms },
                                        { 5, SLOW_FORMAT, .excl_ns = 30 * ms } };
    const struct slow_node collecting[] = { { 2, SLOW_GC, .excl_ns = 9 * ms },
                                            { 1, SLOW_GC, .excl_ns = 8 * ms },
                                            { 4, SLOW_GC, .excl_ns = 3 * ms } };
    const struct slow_node autosave[] = { saving[0], { 0, SLOW_FORMAT, .excl_ns = 30 * ms } };
    add_slow_frame(sketch, 20, 2, saving, ARRAY_LENGTH(saving), 0);
    sketch_slow_call(sketch,
                     (struct slow_call){ .number = 1, .start_ns = 385 * ms, .is_duplicate = true },
                     autosave, ARRAY_LENGTH(autosave));
    add_slow_frame(sketch, 40, 32, NULL, 0, 0);
    add_slow_frame(sketch, 70, 2, collecting, ARRAY_LENGTH(collecting), 0);
    add_slow_frame(sketch, 90, 2, NULL, 0, 10);
    static const uint64_t frames_ms[101] = { [20] = 45, [40] = 35, [70] = 25, [90] = 15 };
    for (uint64_t number = 1; number <= 100; number++)
        sketch_elapsed(sketch, SLOW_FRAME, 1, (number - 1) * 20 * ms,
                       (frames_ms[number] ? frames_ms[number] : 5) * ms);
    sketch_elapsed(sketch, SLOW_AUTOSAVE, 1, 385 * ms, 40 * ms);
}

struct snapshot *specimen_slow(bool is_sampled)
{
    static struct suspended_frame frames[] = {
        { SLOW_REQUEST, 18 }, { SLOW_QUERY, 29 }, { SLOW_SLEEP, 40 }, { SLOW_YIELD, 0 },
        { SLOW_REQUEST, 19 }, { SLOW_SLEEP, 40 }, { SLOW_YIELD, 0 },
    };
    static struct suspension suspensions[] = {
        { .depth = 4, .count = 1, .longest_ns = 1500000000, .shortest_ns = 1500000000 },
        { .first_frame = 4,
          .depth = 3,
          .count = 2,
          .longest_ns = 30000000,
          .shortest_ns = 2000000 },
    };
    static struct slice slices[2][4];
    static struct heap_point heap[] = { { 0, 0, 1000 }, { 0, 425000000, 9000 } };
    struct snapshot *sketch =
        sketch_detail(game_paths(), is_sampled ? CONTENT_SAMPLES : CONTENT_GC);
    sketch->elapsed_ns = 2000 * ms;
    sketch_tracks(sketch, 1, 1);
    add_slow_calls(sketch);
    sketch->slices = slices[is_sampled];
    sketch->slices[0] = (struct slice){ SLOW_MAIN, 0, 0, 2000 * ms, 0, is_sampled };
    sketch->slices[1] = (struct slice){ SLOW_FRAME, 0, 380 * ms, 45 * ms, 1, is_sampled };
    sketch->slices[2] = (struct slice){ SLOW_AUTOSAVE, 0, 385 * ms, 40 * ms, 2, is_sampled };
    sketch->slices[3] = (struct slice){ SLOW_GC, 0, 1381 * ms, 9 * ms, 4, is_sampled };
    sketch->slice_count = ARRAY_LENGTH(slices[0]);
    sketch->heap_points = heap;
    sketch->heap_point_count = ARRAY_LENGTH(heap);
    if (!is_sampled) {
        sketch->suspensions = suspensions;
        sketch->suspension_count = ARRAY_LENGTH(suspensions);
        sketch->suspended_frames = frames;
        sketch->suspended_frame_count = ARRAY_LENGTH(frames);
    }
    return sketch;
}

static const char *written(struct report report, const char *path)
{
    struct error error;
    report.max_rows = SIZE_MAX;
    ck_assert_msg(export_file(path, format_of_path(path), &report, &error), "%s", error.text);
    return read_file(path);
}

const char *written_by(const struct snapshot *snapshot, enum column_id sort, const char *path)
{
    return written((struct report){ .snapshot = snapshot, .sort = &columns[sort] }, path);
}

const char *written_on(const struct snapshot *snapshot, enum profile_clock clock, const char *path)
{
    return written(
        (struct report){ .snapshot = snapshot, .sort = &columns[COLUMN_EXCL], .clock = clock },
        path);
}

void write_snapshot(const struct snapshot *snapshot, const char *path)
{
    written_by(snapshot, COLUMN_EXCL, path);
}

struct snapshot *read_snapshot(const char *path)
{
    struct error error;
    struct snapshot *snapshot = saved_read_file(path, &error);
    ck_assert_msg(snapshot, "%s", error.text);
    return snapshot;
}

const struct snapshot *specimen_write(enum specimen specimen, const char *path)
{
    static const struct {
        const char *script, *options;
    } runs[SPECIMEN_COUNT - SPECIMEN_MADE_UP_COUNT] = {
        { "odd_names", "" },
        { "deep", "" },
        { "recursion", "" },
        { "coroutines", "" },
        { "odd_names", "--mode lines --memory" },
        { "errors", "--mode opcodes --memory" },
    };
    static const struct snapshot *snapshot; /* stays reachable for a leak checker */
    if (specimen < SPECIMEN_MADE_UP_COUNT) {
        snapshot = specimen_made_up(specimen);
        write_snapshot(snapshot, path);
    } else {
        output_of("cp \"$SOURCE/tests/cases/%s.lua\" case.lua && $LUATOP -b %s -o run.luatop -o %s "
                  "case.lua 2>notices",
                  runs[specimen - SPECIMEN_MADE_UP_COUNT].script,
                  runs[specimen - SPECIMEN_MADE_UP_COUNT].options, path);
        snapshot = read_snapshot("run.luatop");
    }
    return snapshot;
}

const struct snapshot *as_traced(const struct snapshot *snapshot)
{
    static struct snapshot traced;
    traced = *snapshot;
    traced.functions = calloc(snapshot->function_count, sizeof *traced.functions);
    ck_assert(traced.functions);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &traced.functions[i];
        *function = snapshot->functions[i];
        function->metrics[METRIC_CALLS] = function->metrics[METRIC_EXCL] =
            function->metrics[METRIC_INCL] = 0;
    }
    return snapshot->notices & NOTICE_TREE_FULL ? sketch_finish(&traced) : snapshot;
}
