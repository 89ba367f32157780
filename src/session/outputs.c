#include "session/outputs.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "export/file.h"
#include "os/pipeline.h"

enum {
    BATCH_TABLE_ROWS = 30
};

static bool is_stdout(const struct output *output)
{
    return strcmp(output->path, "-") == 0;
}

/* Whether a word of the command names the file: as FILE, -xFILE, --x=FILE, or in shell code. */
static bool word_names_file(const char *word, const char *path)
{
    static const char *const separators[] = { "", "=", "'", "\"", " \t\n=,:;@'\"`|&<>()" };
    for (size_t i = 0; i < ARRAY_LENGTH(separators); i++) {
        for (const char *at = word; *at; at += *at != '\0') {
            char part[PATH_MAX];
            const size_t length = strcspn(at, separators[i]);
            snprintf(part, sizeof part, "%.*s", (int)length, at);
            if (file_is_same(path, part) ||
                (length > 2 && *part == '-' && part[1] != '-' && file_is_same(path, part + 2)))
                return true;
            at += length;
        }
    }
    return false;
}

static bool check_not_input(const struct settings *settings, const char *path, struct error *error)
{
    bool is_input = settings->base_path && file_is_same(path, settings->base_path);
    for (size_t i = 0; i < settings->read_count; i++)
        is_input |= file_is_same(path, settings->read_paths[i]);
    if (is_input)
        return error_set(error, "cannot write %s: it is also the input", path);
    for (char *const *word = settings->script; *word; word++)
        if (word_names_file(*word, path))
            return error_set(error, "cannot write %s: the profiled command names it too", path);
    return true;
}

static bool can_be_filled(const struct settings *settings, unsigned contents, struct error *error)
{
    for (size_t i = 0; i < settings->output_count; i++)
        if (!format_check(settings->outputs[i].path, settings->outputs[i].format, contents, error))
            return false;
    return column_check(settings->sort, contents, error) &&
           (settings->output_count > 0 || !settings->format ||
            format_check("the table", settings->format, contents, error));
}

bool outputs_suit_luajit(const struct settings *settings, struct error *error)
{
    const unsigned of_any_mode =
        CONTENT_WAITING | CONTENT_CALL_SITES | CONTENT_JIT | CONTENT_SAMPLES | CONTENT_MIXED;
    struct error lack;
    return can_be_filled(settings, of_any_mode, &lack) ||
           error_set(error, "%s, which does not work on LuaJIT", lack.text);
}

bool outputs_check(const struct settings *settings, struct error *error)
{
    if (settings->read_count == 0 && !can_be_filled(settings, settings_contents(settings), error))
        return false;
    for (size_t i = 0; i < settings->output_count; i++) {
        const char *path = settings->outputs[i].path;
        if (!is_stdout(&settings->outputs[i]) &&
            (!check_not_input(settings, path, error) || !file_check_writable(path, error)))
            return false;
    }
    return true;
}

struct report outputs_report(const struct settings *settings, const struct snapshot *snapshot)
{
    return (struct report){
        .snapshot = snapshot,
        .sort = settings->sort,
        .clock = settings->clock,
        .max_rows = settings->max_rows ? settings->max_rows : SIZE_MAX,
    };
}

bool outputs_write_file(const struct settings *settings, const struct output *output,
                        const struct report *report, struct error *error)
{
    return check_not_input(settings, output->path, error) &&
           export_file(output->path, output->format, report, error);
}

static int destination_of(const struct settings *settings, const struct output *output)
{
    struct stat fifo, other;
    if (is_stdout(output))
        return DESTINATION_STDOUT;
    if (stat(output->path, &fifo) != 0 ||
        !(S_ISFIFO(fifo.st_mode) || pipeline_leads_to_terminal(output->path)))
        return DESTINATION_FILES;
    if (fstat(STDOUT_FILENO, &other) == 0 && file_has_same_inode(&fifo, &other))
        return DESTINATION_STDOUT;
    const struct output *first = settings->outputs;
    while (first < output &&
           (stat(first->path, &other) != 0 || !file_has_same_inode(&fifo, &other)))
        first++;
    return DESTINATION_FIRST_PIPE + (int)(first - settings->outputs);
}

const struct output *outputs_first_for(const struct settings *settings, int destination)
{
    for (size_t i = 0; i < settings->output_count; i++)
        if (destination_of(settings, &settings->outputs[i]) == destination)
            return &settings->outputs[i];
    return NULL;
}

bool outputs_write(const struct settings *settings, int destination, const struct report *report,
                   bool may_replace, struct error *error)
{
    bool all_written = true;
    for (size_t i = 0; i < settings->output_count; i++) {
        const struct output *output = &settings->outputs[i];
        struct error later_error, *reason = all_written ? error : &later_error;
        struct stat status;
        if (destination_of(settings, output) != destination)
            continue;
        if (is_stdout(output))
            all_written &= export_stream(stdout, "standard output", output->format, report, reason);
        else if (may_replace || stat(output->path, &status) != 0 || status.st_size == 0)
            all_written &= outputs_write_file(settings, output, report, reason);
    }
    return all_written;
}

bool outputs_print_table(const struct settings *settings, const struct report *report, FILE *out,
                         struct error *error)
{
    struct report table = *report;
    table.max_rows = settings->max_rows ? settings->max_rows : BATCH_TABLE_ROWS;
    return export_stream(out, "the table", settings->format ? settings->format : &formats[0],
                         &table, error);
}
