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
