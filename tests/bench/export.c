/*
 * Times every format, reading and comparing; each should take under 2 s. The real program converts
 * runs of large.lua, and the library alone takes made-up trees of shapes that those do not have.
 * With the argument "real", "made-up" or "adding", only that part is timed.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/sketch.h"
#include "base/array.h"
#include "base/clock.h"
#include "export/export.h"
#include "export/saved.h"
#include "support.h"

#define LARGE "'" BENCH_DIR "/large.lua'"

enum {
    TARGET_SECONDS = 2
};

static const char output[] = "out";

static const struct run {
    const char *name, *options, *shape;
    unsigned contents;
} runs[] = {
    /* clang-format off */
    { "1,000,000 call paths", "", "paths", 0 },
    { "1,000,000 call paths, with lines and memory", "-m lines --memory", "paths", CONTENT_LINES },
    { "100,000 functions in 5,000 files, with lines and memory",
      "-m lines --memory", "files", CONTENT_LINES },
    { "100,000 functions in one file, with lines", "-m lines", "monolith", CONTENT_LINES },
    { "100,000 functions in one file, with opcodes", "-m opcodes", "monolith", CONTENT_OPCODES },
    { "recursion 150,000 deep, with lines", "-m lines", "deep", CONTENT_LINES },
    /* clang-format on */
};

static const struct shape {
    const char *name;
    struct sketch_shape shape;
    unsigned contents;
    uint32_t tracks, sharers;
} shapes[] = {
    { "wide: 5,000 functions, about 13 deep", { 5000, 1000000, 1000000 }, 0, 1, 1 },
    { "wide: 250,000 functions, about 13 deep", { 250000, 1000000, 1000000 }, 0, 1, 1 },
    { "wide: 5,000 functions, with lines, opcodes and memory",
      { 5000, 1000000, 1000000 },
      SKETCH_TRACED_DETAILS,
      1,
      1 },
    { "wide: 5,000 functions, each path in 2 of 64 states", { 5000, 1000000, 1000000 }, 0, 64, 2 },
    { "wide: 5,000 functions, with lines, opcodes and memory, in 64 states",
      { 5000, 1000000, 1000000 },
      SKETCH_TRACED_DETAILS,
      64,
      1 },
    { "bushy: 2,000 functions, up to 100 deep", { 2000, 1000000, 20000 }, 0, 1, 1 },
    { "deep: 3 functions in one chain", { 3, 1000000, 1 }, 0, 1, 1 },
    { "deep: 250,000 functions in one chain", { 250000, 1000000, 1 }, 0, 1, 1 },
};

static bool can_write(const struct format *format, unsigned contents)
{
    struct error error;
    return format_check(output, format, contents | SKETCH_EVERY_RUN, &error);
}

static void print_row(const char *name, double seconds, const char *path)
{
    struct stat status = { 0 };
    stat(path, &status);
    printf("  %-12s %5.2f s %10s%s\n", name, seconds,
           units_format(UNIT_BYTES, (uint64_t)status.st_size).text,
           seconds < TARGET_SECONDS ? "" : "  MISSED");
}

/* Every time includes start-up and reading the saved profile, which the first row has alone. */
static void time_run(const struct run *run)
{
    static const char convert[] = BENCH_LUATOP " -b --read new.luatop";
    printf("The real program: %s\n", run->name);
    bench_time(0, BENCH_LUATOP " -b %s -o old.luatop " LARGE " %s edited", run->options,
               run->shape);
    bench_time(0, BENCH_LUATOP " -b %s -o new.luatop " LARGE " %s", run->options, run->shape);
    print_row("--read", bench_time(0, "%s -n 1 -f csv", convert), "new.luatop");
    for (const struct format *format = formats; format->name; format++)
        if (can_write(format, run->contents))
            print_row(format->name, bench_time(0, "%s -f %s -o %s", convert, format->name, output),
                      output);
    print_row("--base", bench_time(0, "%s --base old.luatop -o %s", convert, output), output);
}

static double seconds_since(uint64_t start)
{
    return (double)(clock_monotonic_ns() - start) / NS_PER_SECOND;
}

static void time_writing(const char *name, const struct format *format, const struct report *report)
{
    struct error error;
    const uint64_t start = clock_monotonic_ns();
    if (!export_file(output, format, report, &error))
        bench_fail(error.text);
    print_row(name, seconds_since(start), output);
}

static void time_reading(void)
{
    struct error error;
    const uint64_t start = clock_monotonic_ns();
    struct snapshot *snapshot = saved_read_file(output, &error);
    if (!snapshot)
        bench_fail(error.text);
    print_row("--read", seconds_since(start), output);
    snapshot_free(snapshot);
}

static void time_shape(const struct shape *shape)
{
    printf("1,000,000 made-up call paths, %s\n", shape->name);
    struct snapshot *sketch =
        sketch_detail(sketch_random(shape->shape, 1), shape->contents | SKETCH_EVERY_RUN);
    struct report report = {
        .snapshot = sketch_tracks(sketch, shape->tracks, shape->sharers),
        .sort = &columns[COLUMN_EXCL],
        .max_rows = SIZE_MAX,
    };
    for (const struct format *format = formats; format->name; format++) {
        if (can_write(format, shape->contents))
            time_writing(format->name, format, &report);
        if (format == format_named("luatop"))
            time_reading();
    }
    report.base = sketch_detail(sketch_random(shape->shape, 2), SKETCH_EVERY_RUN);
    time_writing("--base", format_named("text"), &report);
}

static void time_adding(void)
{
    enum {
        COUNT = 100
    };
    static const char option[] = " -r out";
    const struct sketch_shape shape = { 5000, 100000, 100000 };
    const struct report report = { .snapshot =
                                       sketch_detail(sketch_random(shape, 1), SKETCH_EVERY_RUN) };
    char options[COUNT * sizeof option];
    for (size_t i = 0; i < COUNT; i++)
        memcpy(options + i * strlen(option), option, sizeof option);
    printf("%d profiles of 100,000 made-up call paths\n", COUNT);
    time_writing("each", format_named("luatop"), &report);
    printf("  %-12s %5.2f s\n", "added up",
           bench_time(0, BENCH_LUATOP " -b%s -o sum.csv", options));
}

int main(int argc, char **argv)
{
    const char *wanted = argc > 1 ? argv[1] : "";
    char folder[] = "/tmp/luatop-bench-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        bench_fail("making a folder");
    for (size_t i = 0; strstr("real", wanted) && i < ARRAY_LENGTH(runs); i++)
        time_run(&runs[i]);
    for (size_t i = 0; strstr("made-up", wanted) && i < ARRAY_LENGTH(shapes); i++)
        time_shape(&shapes[i]);
    if (strstr("adding", wanted))
        time_adding();
    bench_time(0, "rm -r %s", folder);
    return EXIT_SUCCESS;
}
