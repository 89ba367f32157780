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

static bool can_be_filled(const struct options *options, struct error *error)
{
    const unsigned contents = options_contents(options);
    for (size_t i = 0; i < options->output_count; i++)
        if (!format_check(options->outputs[i].path, options->outputs[i].format, contents, error))
            return false;
    return column_check(options->sort, contents, error) &&
           (options->output_count > 0 || !options->format ||
            format_check("the table", options->format, contents, error));
}

bool outputs_check(const struct options *options, struct error *error)
{
    if (!options->read_path && !can_be_filled(options, error))
        return false;
    for (size_t i = 0; i < options->output_count; i++) {
        const char *path = options->outputs[i].path;
        if (is_stdout(&options->outputs[i]))
            continue;
        if (is_same_file(path, *options->script) || is_same_file(path, options->read_path) ||
            is_same_file(path, options->base_path))
            return error_set(error, "cannot write %s: it is also the input", path);
        if (!file_check_writable(path, error))
            return false;
    }
    return true;
}

struct report outputs_report(const struct options *options, const struct snapshot *snapshot)
{
    return (struct report){
        .snapshot = snapshot,
        .sort = options->sort,
        .max_rows = options->max_rows ? options->max_rows : SIZE_MAX,
    };
}

bool outputs_write_files(const struct options *options, const struct report *report,
                         struct error *error)
{
    bool all_written = true;
    for (size_t i = 0; i < options->output_count; i++) {
        const struct output *output = &options->outputs[i];
        struct error later_error;
        if (!is_stdout(output))
            all_written &= export_file(output->path, output->format, report,
                                       all_written ? error : &later_error);
    }
    return all_written;
}

bool outputs_write_stdout(const struct options *options, const struct report *report,
                          struct error *error)
{
    for (size_t i = 0; i < options->output_count; i++)
        if (is_stdout(&options->outputs[i]) &&
            !export_stream(stdout, "standard output", options->outputs[i].format, report, error))
            return false;
    return true;
}

bool outputs_print_table(const struct options *options, const struct report *report, FILE *out,
                         struct error *error)
{
    struct report table = *report;
    table.max_rows = options->max_rows ? options->max_rows : BATCH_TABLE_ROWS;
    return export_stream(out, "the table", options->format ? options->format : &formats[0], &table,
                         error);
}
