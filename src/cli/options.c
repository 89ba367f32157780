#include "cli/options.h"

#include <getopt.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/cpu_clock.h"

enum {
    DEFAULT_DELAY_MS = 500,
    DEFAULT_RATE_HZ = 500,
    MAX_RATE_HZ = 10000,
    HELP_INDENT = 27,
    FIRST_LONG_CODE = 256, /* what getopt returns for the first option, when spelled out */
};

static const char *const modes[] = {
    [MODE_CALLS] = "calls",
    [MODE_LINES] = "lines",
    [MODE_OPCODES] = "opcodes",
    [MODE_SAMPLE] = "sample",
};

static bool ask_for_help(struct settings *settings, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    settings->action = ACTION_HELP;
    return true;
}

static bool ask_for_version(struct settings *settings, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    settings->action = ACTION_VERSION;
    return true;
}

static bool add_output(struct settings *settings, const char *path, struct error *error)
{
    (void)error;
    const struct format *format = settings->format ? settings->format : format_of_path(path);
    settings->outputs[settings->output_count++] = (struct output){ path, format };
    settings->format_is_used = true;
    return true;
}

static bool add_read_path(struct settings *settings, const char *path, struct error *error)
{
    for (size_t i = 0; strcmp(path, "-") == 0 && i < settings->read_count; i++)
        if (strcmp(settings->read_paths[i], path) == 0)
            return error_set(error, "--read - is given twice, but stdin holds one profile");
    settings->read_paths[settings->read_count++] = path;
    return true;
}

static bool set_base_path(struct settings *settings, const char *path, struct error *error)
{
    if (settings->base_path)
        return error_set(error, "--base is given twice, but a comparison has one base");
    settings->base_path = path;
    return true;
}

struct choices {
    char text[256];
};

static void add_choice(struct choices *choices, const char *name)
{
    const size_t length = strlen(choices->text);
    snprintf(choices->text + length, sizeof choices->text - length, "%s%s", length ? ", " : "",
             name);
}

static bool set_format(struct settings *settings, const char *name, struct error *error)
{
    if (settings->format && !settings->format_is_used)
        return error_set(error, "--format %s applies to nothing: another --format follows it",
                         settings->format->name);
    settings->format = format_named(name);
    settings->format_is_used = false;
    struct choices choices = { "" };
    for (const struct format *format = formats; format->name; format++)
        add_choice(&choices, format->name);
    return settings->format || error_set(error, "--format %s: choose from %s", name, choices.text);
}

static bool set_sort(struct settings *settings, const char *name, struct error *error)
{
    settings->sort = column_named(name);
    struct choices choices = { "" };
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        add_choice(&choices, columns[i].name);
    return settings->sort || error_set(error, "--sort %s: choose from %s", name, choices.text);
}

static bool set_mode(struct settings *settings, const char *name, struct error *error)
{
    struct choices choices = { "" };
    for (enum mode mode = 0; mode < ARRAY_LENGTH(modes); mode++) {
        if (strcmp(name, modes[mode]) == 0) {
            settings->mode = mode;
            return settings->mode_given = true;
        }
        add_choice(&choices, modes[mode]);
    }
    return error_set(error, "--mode %s: choose from %s", name, choices.text);
}

static bool set_clock(struct settings *settings, const char *name, struct error *error)
{
    return clock_named(name, &settings->clock) ||
           error_set(error, "--clock %s: choose from wall, cpu", name);
}

/* Returns 0 on failure. */
static long parse_number(const char *option, const char *text, long most, struct error *error)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (!*end && number >= 1 && number <= most)
        return number;
    return error_set(error, "--%s %s: give a whole number from 1 to %ld", option, text, most);
}

static bool set_rows(struct settings *settings, const char *text, struct error *error)
{
    settings->max_rows = (size_t)parse_number("rows", text, INT32_MAX, error);
    return settings->max_rows != 0;
}

static bool set_rate(struct settings *settings, const char *text, struct error *error)
{
    settings->rate_hz = (unsigned)parse_number("rate", text, MAX_RATE_HZ, error);
    return settings->rate_hz != 0;
}

static bool set_pid(struct settings *settings, const char *text, struct error *error)
{
    const pid_t pid = (pid_t)parse_number("pid", text, INT32_MAX, error);
    for (size_t i = 0; i < settings->pid_count; i++)
        if (settings->pids[i] == pid)
            return true;
    settings->pids[settings->pid_count++] = pid;
    settings->pid = settings->pids[0];
    return pid != 0;
}

static bool parse_seconds(const char *option, const char *text, double least, double most,
                          uint64_t *ns, struct error *error)
{
    char *end;
    const double seconds = strtod(text, &end);
    if (*end || !(seconds >= least && seconds <= most))
        return error_set(error, "--%s %s: give seconds from %g to %.0f", option, text, least, most);
    *ns = (uint64_t)(seconds * (double)NS_PER_SECOND);
    return true;
}

static bool set_delay(struct settings *settings, const char *text, struct error *error)
{
    return parse_seconds("delay", text, 0.01, 3600, &settings->delay_ns, error);
}

static bool set_duration(struct settings *settings, const char *text, struct error *error)
{
    return parse_seconds("duration", text, 0.001, 1e9, &settings->duration_ns, error);
}

#define SETS(member) .offset = offsetof(struct settings, member)

const struct option_spec option_specs[] = {
    { "batch", 'b', NULL, "no screen; without -o, print the table at the end", SETS(batch) },
    { "output", 'o', "FILE", "write FILE at the end; repeatable; - is stdout",
      .apply = add_output },
    { "format", 'f', "NAME", "format of the -o files after it and the batch table",
      .apply = set_format },
    { "sort", 's', "COLUMN", "order of the table (default excl)", .apply = set_sort },
    { "clock", 0, "CLOCK", "wall (default), or cpu, which leaves out time blocked",
      .apply = set_clock },
    { "rows", 'n', "N", "most rows in a table (default all; batch table 30)", .apply = set_rows },
    { "delay", 'd', "SECONDS", "time between refreshes (default 0.5)", .apply = set_delay },
    { "duration", 't', "SECONDS", "stop collecting and write the outputs after this long",
      .apply = set_duration },
    { "mode", 'm', "MODE", "calls (default), lines, opcodes or sample", .apply = set_mode },
    { "memory", 0, NULL, "track allocations too", SETS(memory) },
    { "rate", 0, "HZ", "samples a second (default 500)", .apply = set_rate },
    { "paused", 0, NULL, "collect nothing until told to", SETS(paused) },
    { "lua", 0, "PATH", "the interpreter (default: the #! line's, else 5.4)", SETS(interpreter) },
    { "exec", 'x', NULL, "what follows is any command that runs Lua", SETS(exec) },
    { "pid", 'p', "PID", "sample a running process and its descendants; repeatable",
      .apply = set_pid },
    { "read", 'r', "PROFILE", "open a saved .luatop profile; several add up",
      .apply = add_read_path },
    { "base", 0, "PROFILE", "with --read: show the change from this profile",
      .apply = set_base_path },
    { "help", 'h', NULL, "print this help", .apply = ask_for_help },
    { "version", 'V', NULL, "print the version", .apply = ask_for_version },
    { 0 },
};

enum {
    SPEC_COUNT = ARRAY_LENGTH(option_specs) - 1
};

/* NULL for a code that belongs to no option. */
static const struct option_spec *spec_of(int code)
{
    for (int i = 0; i < SPEC_COUNT && code != 0; i++)
        if (code == FIRST_LONG_CODE + i || code == option_specs[i].letter)
            return &option_specs[i];
    return NULL;
}

static bool refuse_option(const char *word, struct error *error)
{
    const struct option_spec *spec = spec_of(optopt);
    if (spec && spec->argument)
        return error_set(error, "--%s needs %s", spec->name, spec->argument);
    if (spec)
        return error_set(error, "--%s takes no value", spec->name);
    if (optopt)
        return error_set(error, "unknown option -%c; see luatop --help", optopt);
    return error_set(error, "unknown option %s; see luatop --help", word);
}

static bool read_options(struct settings *settings, int argc, char **argv, struct error *error)
{
    struct option names[SPEC_COUNT + 1] = { 0 };
    char letters[2 * SPEC_COUNT + 2] = "+"; /* the first other word ends the options */
    char *letter = letters + 1;
    for (int i = 0; i < SPEC_COUNT; i++) {
        const struct option_spec *spec = &option_specs[i];
        names[i] = (struct option){ spec->name, spec->argument != NULL, NULL, FIRST_LONG_CODE + i };
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->argument)
            *letter++ = ':';
    }

    opterr = optind = 0;
    for (int code; settings->action == ACTION_RUN &&
                   (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct option_spec *spec = spec_of(code);
        if (!spec)
            return refuse_option(argv[optind - 1], error);
        void *member = (char *)settings + spec->offset;
        if (!spec->apply && spec->argument)
            *(const char **)member = optarg;
        else if (!spec->apply)
            *(bool *)member = true;
        else if (!spec->apply(settings, optarg, error))
            return false;
    }
    settings->script = argv + optind;
    return true;
}

/* One of the given options that say how to collect, or NULL. */
static const char *collecting_option(const struct settings *settings)
{
    const struct {
        const char *name;
        bool given;
    } uses[] = {
        { "duration", settings->duration_ns },
        { "mode", settings->mode_given },
        { "memory", settings->memory },
        { "rate", settings->rate_hz },
        { "paused", settings->paused },
        { "lua", settings->interpreter },
        { "exec", settings->exec },
        { "pid", settings->pid },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(uses); i++)
        if (uses[i].given)
            return uses[i].name;
    return NULL;
}

static bool check_read_options(struct settings *settings, struct error *error)
{
    if (*settings->script)
        return error_set(error, "--read runs no script, but %s follows it", *settings->script);
    const char *name = collecting_option(settings);
    if (name)
        return error_set(error, "--read collects nothing, so --%s does not apply", name);
    settings->action = ACTION_READ;
    return true;
}

static bool check_pid_options(struct settings *settings, struct error *error)
{
    if (*settings->script)
        return error_set(error, "--pid runs no script, but %s follows it", *settings->script);
    if (settings->interpreter || settings->exec)
        return error_set(error, "--pid runs no script, so --%s does not apply",
                         settings->exec ? "exec" : "lua");
    if (settings->mode_given && settings->mode != MODE_SAMPLE)
        return error_set(error, "--pid can only sample, so --mode %s does not apply",
                         modes[settings->mode]);
    settings->mode = MODE_SAMPLE;
    return true;
}

static bool check_mode_options(struct settings *settings, struct error *error)
{
    if (settings->mode == MODE_SAMPLE && settings_want_holders(settings))
        return error_set(error, "samples cannot see the heap, so there are no holders to write");
    settings->memory |= settings_want_holders(settings);
    if (settings->rate_hz && settings->mode != MODE_SAMPLE && !settings_sample_the_rest(settings))
        return error_set(error, "--%s%s takes no samples, so --rate does not apply",
                         settings->mode_given ? "mode " : "memory",
                         settings->mode_given ? modes[settings->mode] : "");
    if (settings->mode == MODE_SAMPLE && settings->memory)
        return error_set(error, "samples cannot see allocations, so --memory does not apply");
    if (!settings->rate_hz)
        settings->rate_hz = DEFAULT_RATE_HZ;
    return true;
}

static bool choose_action(struct settings *settings, struct error *error)
{
    if (settings->format && !settings->format_is_used && settings->output_count > 0)
        return error_set(error,
                         "--format %s applies to nothing: put it before the -o that it is for",
                         settings->format->name);
    if (settings->read_count > 0)
        return check_read_options(settings, error);
    if (settings->base_path)
        return error_set(error, "--base needs --read");
    if (!settings->pid && !*settings->script)
        return error_set(error, "no %s given; see luatop --help",
                         settings->exec ? "command" : "script");
    if (settings->exec && settings->interpreter)
        return error_set(error, "--exec runs the command as it is, so --lua does not apply");
    return (!settings->pid || check_pid_options(settings, error)) &&
           check_mode_options(settings, error);
}

bool options_parse(struct settings *settings, int argc, char **argv, struct error *error)
{
    *settings = (struct settings){
        .outputs = calloc((size_t)argc + 1, sizeof *settings->outputs),
        .pids = calloc((size_t)argc + 1, sizeof *settings->pids),
        .read_paths = calloc((size_t)argc + 1, sizeof *settings->read_paths),
        .sort = &columns[COLUMN_EXCL],
        .delay_ns = DEFAULT_DELAY_MS * NS_PER_MS,
    };
    if (!settings->pids || !settings->outputs || !settings->read_paths)
        return error_no_memory(error);
    return read_options(settings, argc, argv, error) &&
           (settings->action != ACTION_RUN || choose_action(settings, error));
}

void options_free(struct settings *settings)
{
    free(settings->outputs);
    free(settings->pids);
    free(settings->read_paths);
}

static void print_help_row(FILE *out, int written, const char *help)
{
    fprintf(out, "%*s%s\n", HELP_INDENT - written, "", help);
}

void options_print_help(FILE *out)
{
    fputs("Usage: luatop [OPTION]... SCRIPT [ARG]...\n"
          "       luatop [OPTION]... --exec COMMAND [ARG]...\n"
          "       luatop [OPTION]... --pid PID\n"
          "       luatop [OPTION]... --read PROFILE [--read PROFILE]... [--base PROFILE]\n"
          "Run a script on Lua 5.1 to 5.5 or LuaJIT and show, live, where its time "
          "goes.\n\nOptions:\n",
          out);
    for (const struct option_spec *spec = option_specs; spec->name; spec++) {
        int written = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
        written += fprintf(out, "--%s %s", spec->name, spec->argument ? spec->argument : "");
        print_help_row(out, written, spec->help);
    }
    fputs("\nColumns:\n", out);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        print_help_row(out, fprintf(out, "  %s", columns[i].name), columns[i].help);
    fputs("\nFormats, and the file names that pick them:\n", out);
    for (const struct format *format = formats; format->name; format++)
        print_help_row(out, fprintf(out, "  %-11s%s", format->name, format->patterns[0]),
                       format->help);
    fputs("\nPress ? on the screen for the keys. The manual is luatop(1).\n", out);
}
