/* Times every format, reading and comparing at 1,000,000 call paths. Each should take under 2 s. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/sketch.h"
#include "export/export.h"
#include "export/saved.h"
#include "ring/clock.h"
#include "util/array.h"

static const struct {
    const char *name;
    struct sketch_shape shape;
    unsigned contents;
} shapes[] = {
    { "wide: 5,000 functions, about 13 deep", { 5000, 1000000, 1000000 }, 0 },
    { "wide: 250,000 functions, about 13 deep", { 250000, 1000000, 1000000 }, 0 },
    { "wide: 5,000 functions, with lines, opcodes and memory",
      { 5000, 1000000, 1000000 },
      SKETCH_TRACED_DETAILS },
    { "bushy: 2,000 functions, up to 100 deep", { 2000, 1000000, 20000 }, 0 },
    { "deep: 3 functions in one chain", { 3, 1000000, 1 }, 0 },
    { "deep: 250,000 functions in one chain", { 250000, 1000000, 1 }, 0 },
};

static void print_row(const char *name, uint64_t start, const char *path)
{
    const double target = 2, taken = (double)(clock_monotonic_ns() - start) / (double)NS_PER_SECOND;
    struct stat status = { 0 };
    stat(path, &status);
    printf("  %-12s %5.2f s %10s%s\n", name, taken,
           units_format(UNIT_BYTES, (uint64_t)status.st_size).text,
           taken < target ? "" : "  MISSED");
}

static bool time_writing(const char *name, const char *path, const struct format *format,
                         const struct report *report, struct error *error)
{
    const uint64_t start = clock_monotonic_ns();
    if (!export_file(path, format, report, error))
        return false;
    print_row(name, start, path);
    return true;
}

static bool time_reading(const char *path, struct error *error)
{
    const uint64_t start = clock_monotonic_ns();
    struct snapshot *snapshot = saved_read_file(path, error);
    if (!snapshot)
        return false;
    print_row("--read", start, path);
    snapshot_free(snapshot);
    return true;
}

static bool time_shape(struct sketch_shape shape, unsigned contents, const char *path,
                       struct error *error)
{
    struct report report = { .snapshot = sketch_detail(sketch_random(shape, 1), contents),
                             .sort = &columns[COLUMN_EXCL],
                             .max_rows = SIZE_MAX };
    for (const struct format *format = formats; format->name; format++) {
        if (format->needs & ~contents)
            continue;
        if (!time_writing(format->name, path, format, &report, error) ||
            (format == format_named("luatop") && !time_reading(path, error)))
            return false;
    }
    report.base = sketch_random(shape, 2);
    return time_writing("--base", path, format_named("text"), &report, error);
}

int main(void)
{
    char path[] = "/tmp/luatop-bench-XXXXXX";
    if (close(mkstemp(path)) != 0) {
        perror(path);
        return EXIT_FAILURE;
    }
    struct error error;
    bool timed = true;
    for (size_t i = 0; timed && i < ARRAY_LENGTH(shapes); i++) {
        printf("1,000,000 call paths, %s\n", shapes[i].name);
        timed = time_shape(shapes[i].shape, shapes[i].contents, path, &error);
    }
    unlink(path);
    if (!timed)
        fprintf(stderr, "%s\n", error.text);
    return timed ? EXIT_SUCCESS : EXIT_FAILURE;
}
