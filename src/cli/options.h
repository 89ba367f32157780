/* options.h - the command line. */
#ifndef LUATOP_CLI_OPTIONS_H
#define LUATOP_CLI_OPTIONS_H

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

struct options {
    enum action action;
    char **script; /* the script and its arguments; ends with NULL, and is empty with --pid */
    pid_t pid;     /* 0 without --pid */
    bool exec;     /* the script is a command by itself */
    enum mode mode;
    bool mode_given;
    bool memory;
    unsigned rate_hz; /* of samples; 0 in the other modes */
    const char *interpreter;
    const char *read_path, *base_path;
    bool batch;
    bool paused;
    struct output *outputs;
    size_t output_count;
    const struct format *format; /* the last --format; NULL without one */
    const struct column *sort;
    size_t max_rows;      /* 0 without --rows */
    uint64_t delay_ns;    /* between refreshes */
    uint64_t duration_ns; /* 0 without --duration */
};

/* The parser and --help read the same rows. */
struct option_spec {
    const char *name;
    char letter;          /* 0 for none */
    const char *argument; /* NULL for none */
    const char *help;
    bool (*apply)(struct options *options, const char *argument, struct error *error);
};

/* The last entry has no name. */
extern const struct option_spec option_specs[];

/* Call options_free afterwards, whatever the result. */
bool options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_free(struct options *options);

/* What the snapshots of a run will hold, as enum content. */
unsigned options_contents(const struct options *options);

void options_print_help(FILE *out);

#endif
