#include "export/export.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "export/file.h"
#include "export/saved_sections.h"
#include "profile/cpu_clock.h"
#include "profile/verify.h"

/* The first that matches is picked, so a.lines.csv and callgrind.out.svg come out right. */
/* clang-format off */
const struct format formats[] = {
    { "text", { "*.txt" }, "an aligned table",
      .write = text_write, .write_comparison = text_write_comparison },
    { "lines", { "*.lines.csv" }, "one row per source line, hottest first",
      .needs = CONTENT_LINES | CONTENT_CALL_SITES, .write = csv_write_lines },
    { "opcodes", { "*.opcodes.csv" }, "one row per opcode (--mode opcodes)",
      .needs = CONTENT_OPCODES, .write = csv_write_opcodes },
    { "pairs", { "*.pairs.csv" }, "one row per pair of opcodes (--mode opcodes)",
      .needs = CONTENT_OPCODES, .write = csv_write_pairs },
    { "states", { "*.states.csv" }, "one row per Lua state, with its process and thread",
      .write = csv_write_states },
    { "aborts", { "*.aborts.csv" }, "where and why LuaJIT gave up compiling",
      .write = csv_write_aborts },
    { "slow", { "*.slow.csv" }, "the slowest calls, each with its cause", .write = csv_write_slow },
    { "holders", { "*.holders.csv" }, "what holds the heap, by path (implies --memory)",
      .needs = CONTENT_MEMORY, .write = csv_write_holders },
    { "csv", { "*.csv" }, "one row per function, in nanoseconds",
      .write = csv_write, .write_comparison = csv_write_comparison },
    { "folded", { "*.folded" }, "stacks for flamegraph.pl and speedscope", .write = folded_write },
    { "svg", { "*.svg" }, "a flame graph with zoom and search", .write = svg_write },
    { "cpuprofile", { "*.cpuprofile" }, "for Chrome DevTools", .write = cpuprofile_write },
    { "trace", { "*.trace.json" }, "a timeline for Perfetto", .write = trace_events_write },
    { "pprof", { "*.pb.gz", "*.pprof" }, "for pprof", .write = pprof_write },
    { "luatop", { "*.luatop" }, "the whole profile, for --read", .write = saved_write },
    { "callgrind", { "*.callgrind", "callgrind.out*" }, "for KCachegrind",
      .write = callgrind_write },
    { 0 },
};
/* clang-format on */

const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const struct format *format_of_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const struct format *format = formats; format->name; format++)
        for (const char *const *pattern = format->patterns; *pattern; pattern++)
            if (fnmatch(*pattern, slash ? slash + 1 : path, FNM_CASEFOLD) == 0)
                return format;
    return &formats[0];
}

bool format_check(const char *name, const struct format *format, unsigned contents,
                  struct error *error)
{
    const unsigned first_need = format->needs & -format->needs;
    return !format->needs || (format->needs & contents) ||
           error_set(error, "cannot write %s: the %s format needs a profile made with %s", name,
                     format->name, snapshot_content_option(first_need));
}

bool export_check(const char *name, const struct format *format, const struct report *report,
                  struct error *error)
{
    if (report->base && !format->write_comparison)
        return error_set(error, "cannot write %s: a comparison can be text or csv, not %s", name,
                         format->name);
    if (!format_check(name, format, report->snapshot->contents, error))
        return false;
    if (format_has_holders(format))
        return report->snapshot->walk_count > 0 ||
               error_set(error, "cannot write %s: no heap was walked in this run", name);
    /* So that a run without waits is not lost: these two say which clock they are on. */
    if (!report->base && (format->write == text_write || format->write == saved_write))
        return true;
    struct error cause;
    return (clock_check(report->clock, report->snapshot, "the profile", &cause) &&
            (!report->base || clock_check(report->clock, report->base, "the base", &cause))) ||
           error_set(error, "cannot write %s: %s", name, cause.text);
}

/* The reader would refuse such a file, perhaps long after the run. */
static bool check_consistent(const char *name, const struct snapshot *snapshot, struct error *error)
{
    const char *fault;
    if (snapshot->clock != PROFILE_CLOCK_WALL)
        return error_set(error, "cannot write %s: a profile is saved on the wall clock", name);
    if (!saved_sections_can_hold(snapshot))
        return error_set(error, "cannot write %s: it is too large to be read again", name);
    if (!snapshot_verify(snapshot, &fault))
        return error_set(error, "cannot write %s: out of memory", name);
    return !fault || error_set(error, "cannot write %s: %s", name, fault);
}

static bool write_comparison(FILE *out, const struct format *format, const struct report *report)
{
    struct comparison comparison;
    const bool sorted = compare_build(&comparison, report->base, report->snapshot) &&
                        compare_sort(&comparison, report->sort, report->reversed);
    if (sorted)
        format->write_comparison(out, report, &comparison);
    compare_free(&comparison);
    return sorted;
}

static bool write_report(FILE *out, const struct format *format, const struct report *report)
{
    return report->base ? write_comparison(out, format, report) : format->write(out, report);
}

static bool write_on_cpu_clock(FILE *out, const struct format *format, const struct report *report)
{
    struct snapshot *snapshot = snapshot_copy_on_cpu_clock(report->snapshot);
    struct snapshot *base = report->base ? snapshot_copy_on_cpu_clock(report->base) : NULL;
    struct report converted = *report;
    converted.snapshot = snapshot;
    converted.base = base;
    const bool written =
        snapshot && (base || !report->base) && write_report(out, format, &converted);
    snapshot_free(snapshot);
    snapshot_free(base);
    return written;
}

bool export_stream(FILE *out, const char *name, const struct format *format,
                   const struct report *report, struct error *error)
{
    if (!export_check(name, format, report, error) ||
        (format->write == saved_write && !check_consistent(name, report->snapshot, error)))
        return false;
    /* A saved profile keeps both clocks. */
    const bool converts = report->clock == PROFILE_CLOCK_CPU && format->write != saved_write;
    if (!(converts ? write_on_cpu_clock : write_report)(out, format, report))
        return error_set(error, "cannot write %s: out of memory", name);
    if (fflush(out) != 0 || ferror(out))
        return error_set(error, "cannot write %s: %s", name, strerror(errno));
    return true;
}

/* Commits the file, or abandons it on failure. */
static bool fill(struct file *file, const struct format *format, const struct report *report,
                 struct error *error)
{
    if (export_stream(file->stream, file->path, format, report, error))
        return file_commit(file, error);
    file_abandon(file);
    return false;
}

bool export_file(const char *path, const struct format *format, const struct report *report,
                 struct error *error)
{
    struct file file;
    return file_check_not_source(path, report->snapshot, error) &&
           file_replace(&file, path, error) && fill(&file, format, report, error);
}

bool export_dated(const struct report *report, char name[EXPORT_DATED_NAME_SIZE],
                  struct error *error)
{
    const time_t now = time(NULL);
    struct tm local;
    char stem[EXPORT_DATED_NAME_SIZE / 2];
    strftime(stem, sizeof stem, "luatop-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    snprintf(name, EXPORT_DATED_NAME_SIZE, "%s.txt", stem);

    struct file file;
    for (unsigned attempt = 2; !file_create(&file, name, error); attempt++) {
        if (errno != EEXIST)
            return false;
        snprintf(name, EXPORT_DATED_NAME_SIZE, "%s-%u.txt", stem, attempt);
    }
    return fill(&file, &formats[0], report, error);
}
