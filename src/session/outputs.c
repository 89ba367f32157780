#include "session/outputs.h"

#include <string.h>
#include <sys/stat.h>

#include "export/file.h"

enum {
    BATCH_TABLE_ROWS = 30
};

static bool is_stdout(const struct output *output)
{
    return strcmp(output->path, "-") == 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool can_be_filled(const struct settings *settings, struct error *error)
{
    const unsigned contents = settings_contents(settings);
    for (size_t i = 0; i < settings->output_count; i++)
        if (!format_check(settings->outputs[i].path, settings->outputs[i].format, contents, error))
            return false;
    return column_check(settings->sort, contents, error) &&
           (settings->output_count > 0 || !settings->format ||
            format_check("the table", settings->format, contents, error));
}

bool outputs_check(const struct settings *settings, struct error *error)
{
    if (!settings->read_path && !can_be_filled(settings, error))
        return false;
    for (size_t i = 0; i < settings->output_count; i++) {
        const char *path = settings->outputs[i].path;
        if (is_stdout(&settings->outputs[i]))
            continue;
        if (is_same_file(path, *settings->script) || is_same_file(path, settings->read_path) ||
            is_same_file(path, settings->base_path))
            return error_set(error, "cannot write %s: it is also the input", path);
        if (!file_check_writable(path, error))
            return false;
    }
    return true;
}

struct report outputs_report(const struct settings *settings, const struct snapshot *snapshot)
{
    return (struct report){
        .snapshot = snapshot,
        .sort = settings->sort,
        .max_rows = settings->max_rows ? settings->max_rows : SIZE_MAX,
    };
}

bool outputs_write_files(const struct settings *settings, const struct report *report,
                         struct error *error)
{
    bool all_written = true;
    for (size_t i = 0; i < settings->output_count; i++) {
        const struct output *output = &settings->outputs[i];
        struct error later_error;
        if (!is_stdout(output))
            all_written &= export_file(output->path, output->format, report,
                                       all_written ? error : &later_error);
    }
    return all_written;
}

bool outputs_write_stdout(const struct settings *settings, const struct report *report,
                          struct error *error)
{
    for (size_t i = 0; i < settings->output_count; i++)
        if (is_stdout(&settings->outputs[i]) &&
            !export_stream(stdout, "standard output", settings->outputs[i].format, report, error))
            return false;
    return true;
}

bool outputs_print_table(const struct settings *settings, const struct report *report, FILE *out,
                         struct error *error)
{
    struct report table = *report;
    table.max_rows = settings->max_rows ? settings->max_rows : BATCH_TABLE_ROWS;
    return export_stream(out, "the table", settings->format ? settings->format : &formats[0],
                         &table, error);
}
