/* The CPU clock and the time of calling lines, from real runs on a real terminal. */
#include <signal.h>

#include "base/array.h"
#include "support/suite.h"
#include "support/watched.h"

static const char *const modes[] = { "calls", "lines", "sample" };

/* The script waits for longer than it has worked by the time that io.read is the top row. */
START_TEST(cpu_clock_leaves_out_the_wait)
{
    watch("local function work() for _ = 1, 2e7 do end end work() io.read()",
          text_of("$LUATOP -d 0.05 -m %s --clock cpu s.lua", modes[_i]));
    tmux_expect("CPU clock.*\n.*\n CPU \\[(.*\n)*.*FUNCTION.*\n.* work ");
    tmux_press("C");
    tmux_expect("wall clock(.*\n)*.*FUNCTION.* WAIT .*\n.* io.read .*░");
    tmux_press("p C W cpu.csv Enter");
    tmux_expect("wrote cpu.csv");
    tmux_press("W both.luatop Enter");
    tmux_expect("wrote both.luatop");
    tmux_press("q q");
    expect_status(128 + SIGTERM);
    ck_assert_str_eq(read_file("cpu.csv"),
                     run_command("$LUATOP -r both.luatop --clock cpu -f csv -o -").out);
    tmux_enter("$LUATOP -r both.luatop");
    tmux_expect("wall clock  saved(.*\n)*.*FUNCTION.*\n.* io.read ");
}
END_TEST

START_TEST(slow_call_site_is_the_hottest_line)
{
    watch("local s = ('a'):rep(3000) for _ = 1, 9 do\n"
          "s:gsub('^%s+', '')\n"
          "s:gsub('a-b', '')\n"
          "s:gsub(' ', '') end",
          text_of("$LUATOP -m %s s.lua", modes[_i]));
    tmux_expect("exited with status 0");
    tmux_press("]");
    tmux_expect("[0-9] m?s .* 8 ┃ s:gsub\\('a-b'(.*\n)* hot line 1 of [0-9]+: line 8");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, cpu_clock_leaves_out_the_wait, 0, ARRAY_LENGTH(modes));
    tcase_add_loop_test(tests, slow_call_site_is_the_hottest_line, 0, ARRAY_LENGTH(modes));
}
