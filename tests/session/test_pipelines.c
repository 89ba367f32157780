/* Pipelines and outputs that share the terminal with the screen. */
#include <string.h>

#include "base/array.h"
#include "support/suite.h"
#include "support/watched.h"

static const char *const readers[] = { "| cat", "| tee copy", "| grep .", "| sort | head -n 2",
                                       "3>&1 | (sleep 0.3; cat)" };

START_TEST(piped_output_comes_as_it_is_written_and_the_table_after_it)
{
    watch("print 'one' print 'two' io.flush() wait()",
          text_of("$LUATOP -n 1 s.lua %s", readers[_i]));
    if (!strstr(readers[_i], "sort"))
        tmux_expect("^one\ntwo$");
    write_file("go", "");
    tmux_expect("^one\ntwo\nluatop profile of s.lua\n(.*\n)*status 0");
    expect_status(0);
}
END_TEST

START_TEST(pipeline_that_ends_in_a_file_keeps_the_screen)
{
    watch("print 'one' print 'two'", "$LUATOP s.lua | cat | sort -r >sorted");
    tmux_expect("exited with status 0");
    tmux_press("q");
    expect_status(0);
    ck_assert_str_eq(read_file("sorted"), "two\none\n");
}
END_TEST

START_TEST(pipeline_that_copies_to_the_terminal_gets_no_screen)
{
    watch("print 'one' io.flush() wait()", "$LUATOP s.lua | tee /dev/tty >copy");
    ck_assert(!strstr(tmux_expect("^one$"), "FUNCTION"));
    write_file("go", "");
    expect_status(0);
}
END_TEST

static const char *const shown_tables[] = {
    "$LUATOP -f csv -o /dev/stdout s.lua",
    "$LUATOP -f csv -o /dev/stderr s.lua",
    "$LUATOP -f csv -o /dev/tty s.lua",
    "bash -c '$LUATOP -f csv -o >(cat) s.lua; wait $!'",
    "$LUATOP -f csv s.lua",
};

START_TEST(table_for_the_terminal_follows_the_screen)
{
    watch("print 'one'", shown_tables[_i]);
    ck_assert(!strstr(tmux_expect("exited with status 0"), "excl_ns"));
    tmux_press("q");
    tmux_expect("^one\nfunction,file,line,(.*\n)*status 0");
}
END_TEST

START_TEST(pager_keeps_the_terminal_until_it_ends)
{
    test_needs("less", "command -v less");
    watch("for i = 1, 100 do print('line ' .. i) end", "$LUATOP -n 1 s.lua | LESS= less");
    tmux_expect("^line 1\n");
    WAIT_UNTIL(!exists(text_of("/proc/%d/fd/1", (int)pid_of(VIEWER))));
    tmux_press("G");
    ck_assert(!strstr(tmux_expect("^line 100\n.END"), "luatop"));
    tmux_press("q");
    tmux_expect("^luatop profile of s.lua\n(.*\n)*status 0");
}
END_TEST

START_TEST(reader_that_outlives_luatop_is_not_waited_for)
{
    watch("", "mkfifo log; sh -c 'cat log & exec >log; $LUATOP -n 1 s.lua; :'");
    tmux_expect("^luatop profile of s.lua\n(.*\n)*status 0");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, piped_output_comes_as_it_is_written_and_the_table_after_it, 0,
                        ARRAY_LENGTH(readers));
    tcase_add_test(tests, pipeline_that_ends_in_a_file_keeps_the_screen);
    tcase_add_test(tests, pipeline_that_copies_to_the_terminal_gets_no_screen);
    tcase_add_loop_test(tests, table_for_the_terminal_follows_the_screen, 0,
                        ARRAY_LENGTH(shown_tables));
    tcase_add_test(tests, pager_keeps_the_terminal_until_it_ends);
    tcase_add_test(tests, reader_that_outlives_luatop_is_not_waited_for);
}
