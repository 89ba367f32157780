/* settings.h - what the user has asked luatop to do. */
#ifndef LUATOP_SESSION_SETTINGS_H
#define LUATOP_SESSION_SETTINGS_H

#include <sys/types.h>

#include "export/export.h"

enum action {
    ACTION_RUN,
    ACTION_READ,
    ACTION_HELP,
    ACTION_VERSION,
};

enum mode {
    MODE_CALLS,
    MODE_LINES,
    MODE_OPCODES,
    MODE_SAMPLE,
};

struct output {
    const char *path; /* "-" is stdout */
    const struct format *format;
};

struct settings {
    enum action action;
    char **script; /* the script and its arguments; ends with NULL, and is empty with --pid */
    pid_t pid;     /* the first of `pids`; 0 without --pid */
    pid_t *pids;   /* each once */
    size_t pid_count;
    bool exec; /* the script is a command by itself */
    enum mode mode;
    bool mode_given;
    bool may_run_luajit; /* the session finds that out */
    bool memory;
    unsigned rate_hz; /* of samples */
    const char *interpreter;
    const char **read_paths;
    size_t read_count;
    const char *base_path;
    bool batch;
    bool paused;
    struct output *outputs;
    size_t output_count;
    const struct format *format; /* the last --format; NULL without one */
    bool format_is_used;         /* by an -o after it */
    const struct column *sort;
    enum profile_clock clock;
    size_t max_rows;      /* 0 without --rows */
    uint64_t delay_ns;    /* between refreshes */
    uint64_t duration_ns; /* 0 without --duration */
};

/* Whether an output, or the table that is printed without one, is of the holders. */
static inline bool settings_want_holders(const struct settings *settings)
{
    bool is_wanted = settings->output_count == 0 && format_has_holders(settings->format);
    for (size_t i = 0; i < settings->output_count; i++)
        is_wanted |= format_has_holders(settings->outputs[i].format);
    return is_wanted;
}

/* Whether a traced run samples the Lua that the collector cannot reach. */
static inline bool settings_sample_the_rest(const struct settings *settings)
{
    return settings->mode != MODE_SAMPLE && !settings->mode_given && !settings->memory;
}

/* Whether LuaJIT is sampled. */
static inline bool settings_sample_luajit(const struct settings *settings)
{
    return settings->mode == MODE_SAMPLE || settings_sample_the_rest(settings);
}

/* Whether LuaJIT is traced. That turns its JIT off, so it has to be asked for. */
static inline bool settings_trace_luajit(const struct settings *settings)
{
    return settings->mode == MODE_CALLS && settings->mode_given && !settings->memory;
}

/* What the snapshots of a run are sure to hold, as enum content, if it meets the Lua for that. */
static inline unsigned settings_contents(const struct settings *settings)
{
    static const unsigned of_mode[] = {
        [MODE_LINES] = CONTENT_LINES,
        [MODE_OPCODES] = CONTENT_OPCODES,
        [MODE_SAMPLE] = CONTENT_SAMPLES,
    };
    return CONTENT_WAITING | CONTENT_CALL_SITES | CONTENT_ELAPSED | of_mode[settings->mode] |
           (settings->memory ? CONTENT_MEMORY | CONTENT_GROWTH : 0) |
           (settings->may_run_luajit && settings_sample_luajit(settings) ? CONTENT_JIT : 0);
}

#endif
