#include "cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    DEFAULT_DELAY_MS = 500,
    DEFAULT_RATE_HZ = 500,
    MAX_RATE_HZ = 10000,
    HELP_INDENT = 27,
    FIRST_LONG_CODE = 256, /* what getopt returns for the first option, when spelled out */
};

static const struct {
    const char *name;
    unsigned contents;
} modes[] = {
    [MODE_CALLS] = { "calls", 0 },
    [MODE_LINES] = { "lines", CONTENT_LINES },
    [MODE_OPCODES] = { "opcodes", CONTENT_OPCODES },
    [MODE_SAMPLE] = { "sample", CONTENT_SAMPLES },
};

static bool set_batch(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    return options->batch = true;
}

static bool set_exec(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    return options->exec = true;
}

static bool set_paused(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    return options->paused = true;
}

static bool set_memory(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    return options->memory = true;
}

static bool ask_for_help(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    options->action = ACTION_HELP;
    return true;
}

static bool ask_for_version(struct options *options, const char *argument, struct error *error)
{
    (void)argument, (void)error;
    options->action = ACTION_VERSION;
    return true;
}

static bool add_output(struct options *options, const char *path, struct error *error)
{
    (void)error;
    const struct format *format = options->format ? options->format : format_of_path(path);
    options->outputs[options->output_count++] = (struct output){ path, format };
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

static bool set_format(struct options *options, const char *name, struct error *error)
{
    options->format = format_named(name);
    struct choices choices = { "" };
    for (const struct format *format = formats; format->name; format++)
        add_choice(&choices, format->name);
    return options->format || error_set(error, "--format %s: choose from %s", name, choices.text);
}

static bool set_sort(struct options *options, const char *name, struct error *error)
{
    options->sort = column_named(name);
    struct choices choices = { "" };
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        add_choice(&choices, columns[i].name);
    return options->sort || error_set(error, "--sort %s: choose from %s", name, choices.text);
}

static bool set_mode(struct options *options, const char *name, struct error *error)
{
    struct choices choices = { "" };
    for (enum mode mode = 0; mode < ARRAY_LENGTH(modes); mode++) {
        if (strcmp(name, modes[mode].name) == 0) {
            options->mode = mode;
            return options->mode_given = true;
        }
        add_choice(&choices, modes[mode].name);
    }
    return error_set(error, "--mode %s: choose from %s", name, choices.text);
}

static bool parse_number(const char *option, const char *text, long most, long *number,
                         struct error *error)
{
    char *end;
    *number = strtol(text, &end, 10);
    return (!*end && *number >= 1 && *number <= most) ||
           error_set(error, "--%s %s: give a whole number from 1 to %ld", option, text, most);
}

static bool set_rows(struct options *options, const char *text, struct error *error)
{
    long rows;
    if (!parse_number("rows", text, INT32_MAX, &rows, error))
        return false;
    options->max_rows = (size_t)rows;
    return true;
}

static bool set_rate(struct options *options, const char *text, struct error *error)
{
    long rate;
    if (!parse_number("rate", text, MAX_RATE_HZ, &rate, error))
        return false;
    options->rate_hz = (unsigned)rate;
    return true;
}

static bool set_pid(struct options *options, const char *text, struct error *error)
{
    long pid;
    if (!parse_number("pid", text, INT32_MAX, &pid, error))
        return false;
    options->pid = (pid_t)pid;
    return true;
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

static bool set_delay(struct options *options, const char *text, struct error *error)
{
    return parse_seconds("delay", text, 0.01, 3600, &options->delay_ns, error);
}

static bool set_duration(struct options *options, const char *text, struct error *error)
{
    return parse_seconds("duration", text, 0.001, 1e9, &options->duration_ns, error);
}

static bool set_interpreter(struct options *options, const char *path, struct error *error)
{
    (void)error;
    options->interpreter = path;
    return true;
}

static bool set_read(struct options *options, const char *path, struct error *error)
{
    (void)error;
    options->read_path = path;
    return true;
}

static bool set_base(struct options *options, const char *path, struct error *error)
{
    (void)error;
    options->base_path = path;
    return true;
}

const struct option_spec option_specs[] = {
    { "batch", 'b', NULL, "no screen; without -o, print the table at the end", set_batch },
    { "output", 'o', "FILE", "write FILE at the end; repeatable; - is stdout", add_output },
    { "format", 'f', "NAME", "format of the -o files after it and the batch table", set_format },
    { "sort", 's', "COLUMN", "order of the table (default excl)", set_sort },
    { "rows", 'n', "N", "most rows in a table (default all; batch table 30)", set_rows },
    { "delay", 'd', "SECONDS", "time between refreshes (default 0.5)", set_delay },
    { "duration", 't', "SECONDS", "stop collecting and write the outputs after this long",
      set_duration },
    { "mode", 'm', "MODE", "calls (default), lines, opcodes or sample", set_mode },
    { "memory", 0, NULL, "track allocations too", set_memory },
    { "rate", 0, "HZ", "samples a second (default 500)", set_rate },
    { "paused", 0, NULL, "collect nothing until told to", set_paused },
    { "lua", 0, "PATH", "the interpreter (default: the first Lua 5.4 on PATH)", set_interpreter },
    { "exec", 'x', NULL, "what follows is any command that runs Lua 5.4", set_exec },
    { "pid", 'p', "PID", "sample a process that is already running", set_pid },
    { "read", 'r', "PROFILE", "open a saved .luatop profile", set_read },
    { "base", 0, "PROFILE", "with --read: show the change from this profile", set_base },
    { "help", 'h', NULL, "print this help", ask_for_help },
    { "version", 'V', NULL, "print the version", ask_for_version },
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

static bool read_options(struct options *options, int argc, char **argv, struct error *error)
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
    for (int code; options->action == ACTION_RUN &&
                   (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct option_spec *spec = spec_of(code);
        if (!spec)
            return refuse_option(argv[optind - 1], error);
        if (!spec->apply(options, optarg, error))
            return false;
    }
    options->script = argv + optind;
    return true;
}

/* One of the given options that say how to collect, or NULL. */
static const char *collecting_option(const struct options *options)
{
    const struct {
        const char *name;
        bool given;
    } uses[] = {
        { "duration", options->duration_ns },
        { "mode", options->mode_given },
        { "memory", options->memory },
        { "rate", options->rate_hz },
        { "paused", options->paused },
        { "lua", options->interpreter },
        { "exec", options->exec },
        { "pid", options->pid },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(uses); i++)
        if (uses[i].given)
            return uses[i].name;
    return NULL;
}

static bool settle_reading(struct options *options, struct error *error)
{
    if (*options->script)
        return error_set(error, "--read runs no script, but %s follows it", *options->script);
    const char *name = collecting_option(options);
    if (name)
        return error_set(error, "--read collects nothing, so --%s does not apply", name);
    options->action = ACTION_READ;
    return true;
}

static bool settle_attaching(struct options *options, struct error *error)
{
    if (*options->script)
        return error_set(error, "--pid runs no script, but %s follows it", *options->script);
    if (options->interpreter || options->exec)
        return error_set(error, "--pid runs no script, so --%s does not apply",
                         options->exec ? "exec" : "lua");
    if (options->mode_given && options->mode != MODE_SAMPLE)
        return error_set(error, "--pid can only sample, so --mode %s does not apply",
                         modes[options->mode].name);
    options->mode = MODE_SAMPLE;
    return true;
}

static bool settle_mode(struct options *options, struct error *error)
{
    if (options->mode != MODE_SAMPLE)
        return !options->rate_hz || error_set(error, "--rate needs --mode sample or --pid");
    if (options->memory)
        return error_set(error, "samples cannot see allocations, so --memory does not apply");
    if (options->paused && options->batch)
        return error_set(error, "only a key can start paused sampling, and --batch has no keys");
    if (!options->rate_hz)
        options->rate_hz = DEFAULT_RATE_HZ;
    return true;
}

static bool choose_action(struct options *options, struct error *error)
{
    if (options->read_path)
        return settle_reading(options, error);
    if (options->base_path)
        return error_set(error, "--base needs --read");
    if (!options->pid && !*options->script)
        return error_set(error, "no %s given; see luatop --help",
                         options->exec ? "command" : "script");
    if (options->exec && options->interpreter)
        return error_set(error, "--exec runs the command as it is, so --lua does not apply");
    return (!options->pid || settle_attaching(options, error)) && settle_mode(options, error);
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    *options = (struct options){
        .outputs = calloc((size_t)argc + 1, sizeof *options->outputs),
        .sort = &columns[COLUMN_EXCL],
        .delay_ns = DEFAULT_DELAY_MS * NS_PER_MS,
    };
    if (!options->outputs)
        return error_no_memory(error);
    return read_options(options, argc, argv, error) &&
           (options->action != ACTION_RUN || choose_action(options, error));
}

void options_free(struct options *options)
{
    free(options->outputs);
}

unsigned options_contents(const struct options *options)
{
    return modes[options->mode].contents | (options->memory ? CONTENT_MEMORY : 0);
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
          "       luatop [OPTION]... --read PROFILE [--base PROFILE]\n"
          "Run a Lua 5.4 script and show, live, where its time goes.\n\nOptions:\n",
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
