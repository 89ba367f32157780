#include "export/export.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "export/file.h"
#include "export/writers.h"

const struct format formats[] = {
    { "text", { "*.txt" }, "an aligned table", text_write, text_write_comparison },
    { "csv", { "*.csv" }, "one row per function, in nanoseconds", csv_write, csv_write_comparison },
    { "folded", { "*.folded" }, "stacks for flamegraph.pl and speedscope", folded_write, NULL },
    { "svg", { "*.svg" }, "a flame graph with zoom and search", svg_write, NULL },
    { "cpuprofile", { "*.cpuprofile" }, "a timeline for Chrome DevTools", cpuprofile_write, NULL },
    { "pprof", { "*.pb.gz", "*.pprof" }, "for pprof", pprof_write, NULL },
    { "luatop", { "*.luatop" }, "the whole profile, for --read", saved_write, NULL },
    /* Last, so that callgrind.out.svg goes by its suffix. */
    { "callgrind", { "*.callgrind", "callgrind.out*" }, "for KCachegrind", callgrind_write, NULL },
    { 0 },
};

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

bool export_check(const char *name, const struct format *format, const struct report *report,
                  struct error *error)
{
    return !report->base || format->write_comparison ||
           error_set(error, "cannot write %s: a comparison can be text or csv, not %s", name,
                     format->name);
}

bool export_stream(FILE *out, const char *name, const struct format *format,
                   const struct report *report, struct error *error)
{
    if (!export_check(name, format, report, error))
        return false;
    if (!(report->base ? format->write_comparison : format->write)(out, report))
        return error_set(error, "cannot write %s: out of memory", name);
    if (fflush(out) != 0 || ferror(out))
        return error_set(error, "cannot write %s: %s", name, strerror(errno));
    return true;
}

/* Ends the file's life either way. */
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
    return file_replace(&file, path, error) && fill(&file, format, report, error);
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
