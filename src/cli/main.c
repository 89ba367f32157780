#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "session/live.h"
#include "session/replay.h"
#include "session/session.h"

static int finish_printing(void)
{
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "luatop: cannot write standard output: %s\n", strerror(errno));
    return EXIT_LUATOP_FAILED;
}

static int run_script(const struct options *options)
{
    struct error error;
    if (!options->batch && live_possible()) {
        const int status = live_run(options, &error);
        return status >= 0 ? status : error_print(&error);
    }
    struct session *session = session_start(options, NULL, &error);
    return session ? session_finish(session, true) : error_print(&error);
}

static int read_profile(const struct options *options)
{
    const bool on_screen = !options->batch && options->output_count == 0 && live_possible();
    struct replay replay;
    struct error error;
    const bool done = replay_open(&replay, options, &error) &&
                      (on_screen ? live_browse(options, replay.snapshot, replay.base, &error)
                                 : replay_write(&replay, options, &error));
    replay_close(&replay);
    return done ? EXIT_SUCCESS : error_print(&error);
}

static int act(const struct options *options)
{
    switch (options->action) {
    case ACTION_HELP:
        options_print_help(stdout);
        return finish_printing();
    case ACTION_VERSION:
        puts(PACKAGE_STRING);
        return finish_printing();
    case ACTION_READ:
        return read_profile(options);
    case ACTION_RUN:
        break;
    }
    return run_script(options);
}

int main(int argc, char **argv)
{
    /* Unbuffered, a table would take a system call for every cell. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    struct options options;
    struct error error;
    const int status =
        options_parse(&options, argc, argv, &error) ? act(&options) : error_print(&error);
    options_free(&options);
    return status;
}
