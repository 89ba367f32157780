#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"
#include "session/interactive.h"
#include "session/saved_profiles.h"
#include "session/session.h"

static int finish_printing(void)
{
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "luatop: cannot write standard output: %s\n", strerror(errno));
    return EXIT_LUATOP_FAILED;
}

static bool check_format_on_screen(const struct settings *settings, struct error *error)
{
    return !settings->format || settings->format_is_used ||
           error_set(error, "--format %s applies to nothing on the screen: add --batch or -o",
                     settings->format->name);
}

static int run_script(const struct settings *settings)
{
    struct error error;
    if (!settings->batch && interactive_possible(settings)) {
        const int status = interactive_run(settings, &error);
        return status >= 0 ? status : error_print(&error);
    }
    if (settings->mode == MODE_SAMPLE && settings->paused) {
        error_describe(&error, EXIT_LUATOP_FAILED, SESSION_NO_KEYS);
        return error_print(&error);
    }
    struct session *session = session_start(settings, false, NULL, &error);
    return session ? session_finish(session, true) : error_print(&error);
}

static int read_profile(const struct settings *settings)
{
    const bool on_screen =
        !settings->batch && settings->output_count == 0 && interactive_possible(settings);
    struct saved_profiles profiles = { 0 };
    struct error error;
    const bool done =
        (!on_screen || check_format_on_screen(settings, &error)) &&
        saved_profiles_open(&profiles, settings, &error) &&
        (on_screen ? interactive_browse(settings, profiles.snapshot, profiles.base, &error)
                   : saved_profiles_write(&profiles, settings, &error));
    saved_profiles_close(&profiles);
    return done ? EXIT_SUCCESS : error_print(&error);
}

static int act(const struct settings *settings)
{
    switch (settings->action) {
    case ACTION_HELP:
        options_print_help(stdout);
        return finish_printing();
    case ACTION_VERSION:
        puts(PACKAGE_STRING);
        return finish_printing();
    case ACTION_READ:
        return read_profile(settings);
    case ACTION_RUN:
        break;
    }
    return run_script(settings);
}

int main(int argc, char **argv)
{
    /* Unbuffered, a table would take a system call for every cell. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    struct settings settings;
    struct error error;
    const int status =
        options_parse(&settings, argc, argv, &error) ? act(&settings) : error_print(&error);
    options_free(&settings);
    return status;
}
