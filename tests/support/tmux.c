#include "tmux.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "suite.h"

enum {
    PATIENCE_SECONDS = 60
};

static const char *socket_path(void)
{
    return text_of("../tmux.%d", (int)getpid());
}

const char *tmux_ask(const char *format, ...)
{
    char words[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    const struct outcome outcome = run_command("exec tmux -u -N -S %s %s", socket_path(), words);
    ck_assert_msg(outcome.status == 0, "tmux %s: %s", words, outcome.err);
    return outcome.out;
}

void tmux_open(int width, int height)
{
    test_needs("tmux", "command -v tmux");
    write_file("../tmux.conf", "set -g status off\nset -g default-terminal tmux-256color\n"
                               "set -g default-shell /bin/sh\nset -g escape-time 0\n");
    start_command("unset NO_COLOR ENV LINES COLUMNS; export LC_ALL=C.UTF-8; "
                  "exec tmux -u -D -f ../tmux.conf -S %s",
                  socket_path());
    WAIT_UNTIL(run_command("tmux -N -S %s show -g status", socket_path()).status == 0);
    tmux_ask("new-session -d -x %d -y %d 'PS1=\"$ \" exec sh -i'", width, height);
    tmux_expect("^\\$");
}

void tmux_enter(const char *line)
{
    const char *path = text_of("../typed.%d", (int)getpid());
    write_file(path, line);
    tmux_ask("send-keys -l -- \"$(cat %s)\" \\; send-keys Enter", path);
}

void tmux_press(const char *keys)
{
    tmux_ask("send-keys %s", keys);
}

const char *tmux_screen(void)
{
    return tmux_ask("capture-pane -p");
}

static const char *await(const char *pattern, bool wanted)
{
    const time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (unsigned tries = 0;; wait_a_moment(&tries, pattern)) {
        const char *text = tmux_screen();
        if (text_matches(text, pattern) == wanted)
            return text;
        ck_assert_msg(time(NULL) < deadline, "/%s/ is %s:\n%.3500s", pattern,
                      wanted ? "not on" : "still on", text);
    }
}

const char *tmux_expect(const char *pattern)
{
    return await(pattern, true);
}

void tmux_expect_no(const char *pattern)
{
    await(pattern, false);
}
