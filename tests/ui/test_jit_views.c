/* What LuaJIT did, on the screen. */
#include "profile/jit_run.h"
#include "support/command.h"
#include "support/screen.h"
#include "support/suite.h"

START_TEST(table_and_header_fit_a_small_screen)
{
    screen_open(snapshot_of(game_run(FRAME_CODE_WITH_INLINED)), 80, 24);
    assert_lines(
        2, 12,
        " CPU [█████90.0%]\n"
        " Compiled 50.0%  Interpreted 33.0%  JIT compiler 3.0%  GC 4.0%  Other 10.0%\n"
        " Now\n"
        " some functions, marked * in tables, include the time of calls inlined into them\n"
        " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States\n"
        " POSITION   FUNCTION              ▼EXCL    INCL    WAIT COMPILED  INTERP   SHARE\n"
        " game.lua:1 step *               520 ms  550 ms           500 ms 20.0 ms ██52.0%\n"
        " game.lua:6 spawn                300 ms  340 ms                   300 ms ██30.0%\n"
        " [C]        sleep                100 ms  100 ms  100 ms                  ░ 10.0%\n"
        " [luatop]   (garbage collector) 40.0 ms 40.0 ms                          ▎  4.0%\n"
        " [luatop]   (jit compiler)      30.0 ms 30.0 ms                          ▎  3.0%\n"
        " game.lua:0 <main>              10.0 ms  1.00 s                  10.0 ms ▏  1.0%\n");
}
END_TEST

START_TEST(interpreted_time_sorts_the_table_and_ranks_the_lines)
{
    screen_open(snapshot_of(game_run(FRAME_CODE_COMPILED)), 80, 24);
    screen_press("]");
    assert_contains(screen_styled(STYLE_SELECTED), "body.x = body.x + body.speed");
    screen_press("1 J");
    assert_contains(screen_text(), "▼INTERP   SHARE\n game.lua:6 spawn ");
    screen_press("]");
    assert_contains(screen_styled(STYLE_SELECTED), "local think");
    screen_press("]");
    assert_contains(screen_styled(STYLE_SELECTED), "world[i] = Body.new(think)");
}
END_TEST

START_TEST(columns_appear_when_luajit_does)
{
    struct profile *profile = game_begin();
    screen_open(snapshot_of(profile), 80, 24);
    screen_press("J");
    ck_assert_msg(!strstr(screen_text(), "INTERP") && !strstr(screen_text(), "Compiled"), "%s",
                  screen_text());
    game_play(profile, FRAME_CODE_COMPILED);
    screen_update(snapshot_of(profile));
    assert_contains(screen_text(), "COMPILED  INTERP");
    assert_contains(screen_text(), " Compiled 50.0%");
}
END_TEST

START_TEST(source_has_times_and_reasons)
{
    screen_open(snapshot_of(game_run(FRAME_CODE_WITH_INLINED)), 80, 24);
    screen_press("4");
    assert_lines(
        7, 16,
        " step *  game.lua:1\n"
        " samples 260  excl 520 ms (52.0%)  incl 550 ms (55.0%)  compiled 500 ms\n"
        "    EXCL COMPILED  INTERP    INCL LINE\n"
        "                                     1 ┃ local function step(world)\n"
        " 20.0 ms          20.0 ms 20.0 ms    2 ┃   for _, body in ipairs(world) do\n"
        "* 500 ms   500 ms          500 ms    3 ┃     body.x = body.x + body.speed\n"
        "                                     4 ┃   end\n"
        "                                     5 ┃ end\n"
        "                                     6 │ local function spawn(world)\n"
        "                                     7 │   for i = 1, 100 do\n"
        "  200 ms           200 ms  200 ms    8 │     local think = function() return i …\n"
        "                                         ^ 12 traces aborted: NYI: bytecode FNEW\n"
        "                                         ^ 1 trace aborted: blacklisted\n"
        "  100 ms           100 ms  100 ms    9 │     world[i] = Body.new(think)\n"
        "                                    10 │   end\n"
        "                                    11 │ end\n");
    screen_press("End");
    assert_contains(screen_text(), "  17 │ end\n");
}
END_TEST

START_TEST(long_reason_starts_further_left)
{
    static const char reason[] = "NYI: unsupported variant of FastFunc string.find";
    struct profile *profile = game_run(FRAME_CODE_COMPILED);
    note_abort(profile, "@game.lua", 1, 1, reason, 2);
    note_abort(profile, "@game.lua", 0, 0, "at no line", 1);
    note_abort(profile, "@game.lua", 0, 18, "past the end", 1);
    screen_open(snapshot_of(profile), 80, 40);
    screen_press("4");
    assert_contains(screen_text(),
                    text_of("step(world)\n%12s^ 2 traces aborted: %s\n", "", reason));
    ck_assert(!strstr(screen_text(), "at no line") && !strstr(screen_text(), "past the end"));
}
END_TEST

START_TEST(reasons_are_listed_where_there_is_no_text)
{
    struct snapshot *snapshot = snapshot_of(game_run(FRAME_CODE_COMPILED));
    snapshot->functions[GAME_SPAWN].source = &(struct source){ .file = "game.lua" };
    screen_open(snapshot, 80, 24);
    screen_press("J 4");
    assert_contains(screen_text(), "could not be read.\n\n"
                                   " Line 8: 12 traces aborted: NYI: bytecode FNEW\n"
                                   " Line 8: 1 trace aborted: blacklisted\n");
}
END_TEST

START_TEST(mark_outlasts_a_name_that_is_cut)
{
    struct snapshot *snapshot = snapshot_of(game_run(FRAME_CODE_WITH_INLINED));
    snapshot->functions[GAME_STEP].name = "World.Physics.Integrator:advance_all_bodies";
    screen_open(snapshot, 80, 24);
    assert_contains(screen_text(), "… * ");
    screen_press("? End");
    assert_contains(screen_text(), "why LuaJIT gave up");
    screen_press("PgUp");
    assert_contains(screen_text(), "its time includes calls that LuaJIT inlined into it");
}
END_TEST

START_TEST(header_says_that_the_jit_is_off)
{
    struct snapshot *traced = shop_profile();
    traced->notices = NOTICE_JIT_OFF;
    screen_open(traced, 80, 24);
    assert_contains(
        screen_text(),
        "\n the JIT is off so that calls can be counted: the times are the interpreter's\n");
}
END_TEST

START_TEST(any_use_draws_printable_text)
{
    struct profile *profile = game_run(FRAME_CODE_WITH_INLINED);
    note_abort(profile, "@game.lua", 1, 3, "\033[2J\r\n\xFF 日本語 %s%n", 7);
    profile_switch(profile, profile_add_track(profile));
    game_play(profile, FRAME_CODE_INTERPRETED);
    struct snapshot *snapshot = snapshot_of(profile);
    screen_open(snapshot, 80, 24);
    screen_use_at_random(snapshot, (unsigned)_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, table_and_header_fit_a_small_screen);
    tcase_add_test(tests, interpreted_time_sorts_the_table_and_ranks_the_lines);
    tcase_add_test(tests, columns_appear_when_luajit_does);
    tcase_add_test(tests, source_has_times_and_reasons);
    tcase_add_test(tests, long_reason_starts_further_left);
    tcase_add_test(tests, reasons_are_listed_where_there_is_no_text);
    tcase_add_test(tests, mark_outlasts_a_name_that_is_cut);
    tcase_add_test(tests, header_says_that_the_jit_is_off);
    tcase_add_loop_test(tests, any_use_draws_printable_text, 0, 4);
}
