/* readers.h - hands luatop's files to the programs that users open them with. */
#ifndef LUATOP_TESTS_READERS_H
#define LUATOP_TESTS_READERS_H

#include <stdint.h>

#include "command.h"
#include "suite.h"

/* Where .ci/readers puts what Debian does not package, as a word for the shell. */
#define READERS "\"${XDG_CACHE_HOME:-$HOME/.cache}/luatop-readers\""

/* The output of a command that must succeed and write nothing to stderr. */
#define output_of(...) quiet_output(run_command(__VA_ARGS__))
const char *quiet_output(struct outcome outcome);

/* The start of the line that ends in `ending`, or NULL. There must not be two. */
const char *line_ending(const char *text, const char *ending);

/* The number that starts the given word of a line, commas ignored; 0 if there is no line. */
uint64_t number_in(const char *line, unsigned word);

uint64_t size_of_file(const char *path);

/* Microseconds against nanoseconds. */
#define assert_within(us, ns, slack_us)                             \
    ck_assert_msg(((us) + (slack_us)) * 1000 > (ns) &&              \
                      (us)*1000 < (ns) + (slack_us)*UINT64_C(1000), \
                  "%s is %ju us, but %s is %ju", #us, (uintmax_t)(us), #ns, (uintmax_t)(ns))

#endif
