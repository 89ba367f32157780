/*
 * From a real run to its slow calls, in the files and on the screen. The scripts spend processor
 * time, so a busy machine can only make their calls longer, and itself the cause.
 */
#include <signal.h>

#include "support/readers.h"
#include "support/suite.h"
#include "support/watched.h"

#define BURN \
    "local function burn(s) local stop = os.clock() + s repeat until os.clock() > stop end\n"

#define GAME                                                                                  \
    "local function autosave() local stop = os.clock() + 0.2 repeat until os.clock() > stop " \
    "end\n"                                                                                   \
    "local function frame(f) if f == 20 then autosave() end end\n"                            \
    "for f = 1, 30 do frame(f) end\n" BURN "burn(0.2)\n"

#define SERVER                                                              \
    BURN "local function query() coroutine.yield() end\n"                   \
         "local function request() query() end\n"                           \
         "local job = coroutine.wrap(function() request() request() end)\n" \
         "job() burn(0.2) job()\n"

static const char *query(const char *file, const char *sql)
{
    test_needs("sqlite3", "command -v sqlite3");
    return output_of("sqlite3 :memory: '.import --csv %s t' \"%s\"", file, sql);
}

START_TEST(hitch_has_its_number_and_its_cause)
{
    write_file("s.lua", GAME);
    output_of("$LUATOP -b -s p99 -o p.slow.csv -o p.txt -o p.luatop s.lua 2>notices");
    ck_assert_str_eq(query("p.slow.csv",
                           "select elapsed_ns + 0 > 1e8, cause in ('autosave', '(preempted)') "
                           "from t where function = 'frame' and call = '20'"),
                     "1|1\n");
    assert_contains(read_file("p.txt"), "\nSlowest calls, by the wall clock\n");
    ck_assert_str_eq(output_of("$LUATOP -b -r p.luatop -f slow -o -"), read_file("p.slow.csv"));
}
END_TEST

START_TEST(request_is_slow_while_it_is_suspended)
{
    write_file("s.lua", SERVER);
    output_of("$LUATOP -b -o p.csv -o p.slow.csv s.lua 2>notices");
    ck_assert_str_eq(query("p.csv", "select elapsed_ns + 0 > 5e7, p99_ns + 0 > 1e8 "
                                    "from t where function = 'request'"),
                     "1|1\n");
    ck_assert_str_eq(query("p.slow.csv", "select max(suspended_ns + 0) > 1e8 from t"), "1\n");
}
END_TEST

START_TEST(screen_leads_from_a_function_to_the_cause)
{
    watch(GAME, "$LUATOP s.lua");
    tmux_expect("exited with status 0");
    tmux_press("/ frame Enter 8");
    tmux_expect("Slowest calls of frame(.*\n)* +20 .* (autosave|\\(preempted\\))");
    tmux_press("Enter");
    tmux_expect("frame, call [0-9]+  began .*\n.*\n this call .*\n usual call ");
}
END_TEST

START_TEST(screen_shows_a_stuck_request)
{
    watch(SERVER "io.read()", "$LUATOP -d 0.05 s.lua");
    tmux_expect("Now .*io.read");
    tmux_press("s");
    tmux_expect("1 suspended coroutine .*\n.*\n +1 .* request › query › coroutine.yield");
    tmux_press("q q");
    expect_status(128 + SIGTERM);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, hitch_has_its_number_and_its_cause);
    tcase_add_test(tests, request_is_slow_while_it_is_suspended);
    tcase_add_test(tests, screen_leads_from_a_function_to_the_cause);
    tcase_add_test(tests, screen_shows_a_stuck_request);
}
