/* options.h - the command line. */
#ifndef LUATOP_CLI_OPTIONS_H
#define LUATOP_CLI_OPTIONS_H

#include "session/settings.h"

/* The parser and --help read the same rows. */
struct option_spec {
    const char *name;
    char letter;          /* 0 for none */
    const char *argument; /* NULL for none */
    const char *help;
    bool (*apply)(struct settings *settings, const char *argument, struct error *error);
    /* Without `apply`: the member of the settings to set, a string for the argument or a bool. */
    size_t offset;
};

/* The last entry has no name. */
extern const struct option_spec option_specs[];

/* Call options_free afterwards, whatever the result. */
bool options_parse(struct settings *settings, int argc, char **argv, struct error *error);
void options_free(struct settings *settings);

void options_print_help(FILE *out);

#endif
