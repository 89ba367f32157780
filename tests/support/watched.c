#include "watched.h"

#include <stdlib.h>

#include "suite.h"

/* No script outlives a failed test for long. */
static const char prelude[] =
    "function spin() for _ = 1, 2e4 do end end\n"
    "function wait() while not io.open('go') and os.clock() < 120 do spin() end end\n"
    "function note(name, text) local f = io.open(name .. '.new', 'w'); f:write(text); f:close();\n"
    "  os.rename(name .. '.new', name) end\n"
    "note('pids', io.open('/proc/self/stat'):read():gsub(' .*%) . (%d+).*', ' %1'))\n";

void watch(const char *script, const char *command)
{
    write_file("s.lua", text_of("%s%s\n", prelude, script));
    tmux_open(80, 24);
    tmux_enter(text_of("stty -g > modes; %s; echo \"status $?.\"", command));
}

pid_t pid_of(enum process process)
{
    WAIT_UNTIL(exists("pids"));
    char *rest;
    const long script = strtol(read_file("pids"), &rest, 10);
    return (pid_t)(process == SCRIPT ? script : strtol(rest, NULL, 10));
}

static void expect_terminal_restored(void)
{
    static int checks;
    tmux_enter(text_of("stty -g | cmp - modes && echo restored %d.", ++checks));
    tmux_expect(text_of("^(\\$ )?restored %d", checks));
    ck_assert_str_eq(tmux_ask("display -p '#{alternate_on}#{mouse_any_flag}#{cursor_flag}'"),
                     "001\n");
}

void expect_status(int status)
{
    tmux_expect(text_of("status %d\\.$", status));
    expect_terminal_restored();
}
