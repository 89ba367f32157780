/* What LuaJIT did, in the formats that need no reader. */
#include "profile/jit_run.h"
#include "support/command.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static const char *game_as(const char *path, enum column_id sort)
{
    return written_by(snapshot_of(game_run(FRAME_CODE_WITH_INLINED)), sort, path);
}

START_TEST(text_has_the_split_the_mark_the_lines_and_the_aborts)
{
    const char *text = game_as("a.txt", COLUMN_INTERPRETED);
    assert_contains(
        text, "\nCompiled 50.0%, Interpreted 33.0%, JIT compiler 3.0%, GC 4.0%, Other 10.0%\n");
    assert_contains(
        text,
        "Note: some functions, marked * in tables, include the time of calls inlined into them\n\n"
        "POSITION    FUNCTION                EXCL     INCL    WAIT  COMPILED   INTERP  SAMPLES   "
        "SHARE\n"
        "game.lua:6  spawn                 300 ms   340 ms    0 ns      0 ns   300 ms      150   "
        "90.9%\n"
        "game.lua:1  step *                520 ms   550 ms    0 ns    500 ms  20.0 ms      260   "
        " 6.1%\n");
    assert_contains(
        text, "POSITION     FUNCTION     EXCL  COMPILED   INTERP  SHARE  C-TIME     INCL  SOURCE\n"
              "game.lua:3   step *     500 ms    500 ms     0 ns  50.0%    0 ns   500 ms  body.x = "
              "body.x + body.speed\n");
    assert_contains(text, "POSITION    FUNCTION  INTERP  ABORTS  REASON\n"
                          "game.lua:8  spawn     300 ms      12  NYI: bytecode FNEW\n"
                          "game.lua:8  spawn     300 ms       1  blacklisted\n"
                          "lib.lua:4   -           0 ns      50  =1+1, \"quoted\" \\x1B[2J\n");
}
END_TEST

START_TEST(text_explains_only_what_it_has)
{
    struct profile *profile = game_begin();
    game_play(profile, FRAME_CODE_COMPILED);
    const char *text = written_by(snapshot_of(profile), COLUMN_EXCL, "a.txt");
    ck_assert_msg(!strchr(text, '*') && !strstr(text, "abort"), "%s", text);
}
END_TEST

START_TEST(text_says_that_the_jit_is_off)
{
    struct snapshot *traced = small_with(SKETCH_EVERY_RUN);
    traced->notices = NOTICE_JIT_OFF;
    const char *text = written_by(traced, COLUMN_EXCL, "a.txt");
    assert_contains(
        text,
        "Note: the JIT is off so that calls can be counted: the times are the interpreter's\n");
    ck_assert_ptr_null(strstr(text, "COMPILED"));
}
END_TEST

START_TEST(csv_has_new_fields_last_and_plain_names)
{
    assert_contains(
        game_as("a.csv", COLUMN_EXCL),
        ",samples,wait_ns,max_bound_ns,compiled_ns,interpreted_ns,with_inlined_ns\r\n"
        "step,game.lua,1,,520000000,550000000,,,,260,0,,500000000,20000000,500000000\r\n");
    assert_contains(game_as("a.lines.csv", COLUMN_EXCL),
                    ",c_calls,incl_ns,compiled_ns,interpreted_ns,with_inlined_ns\r\n"
                    "game.lua,3,step,,500000000,,,500000000,500000000,0,500000000\r\n"
                    "game.lua,8,spawn,,200000000,,,200000000,0,200000000,0\r\n");
}
END_TEST

START_TEST(own_time_of_another_luas_line_is_not_known)
{
    struct profile *profile = game_begin();
    profile->contents |= CONTENT_JIT;
    const struct sample_frame stack[] = { { .function = GAME_MAIN, .line = 16 },
                                          { .function = GAME_SLEEP } };
    for (size_t depth = 1; depth <= 2; depth++)
        profile_add_sample(profile, stack, depth, (struct duration){ 5, 0 }, 1);
    assert_contains(written_by(snapshot_of(profile), COLUMN_EXCL, "a.lines.csv"),
                    "\r\ngame.lua,16,<main>,,,,,5,,,\r\n");
}
END_TEST

START_TEST(reasons_stay_text_in_csv)
{
    ck_assert_str_eq(game_as("a.aborts.csv", COLUMN_EXCL),
                     "file,line,function,function_line,interpreted_ns,count,reason\r\n"
                     "game.lua,8,spawn,6,300000000,12,NYI: bytecode FNEW\r\n"
                     "game.lua,8,spawn,6,300000000,1,blacklisted\r\n"
                     "lib.lua,4,,3,0,50,\"'=1+1, \"\"quoted\"\" \\x1B[2J\"\r\n");
}
END_TEST

START_TEST(flame_graphs_can_show_interpreted_time)
{
    const char *folded = game_as("a.folded", COLUMN_INTERPRETED);
    assert_contains(folded, "<main> (game.lua:0);step (game.lua:1) 20000\n");
    ck_assert_ptr_null(strstr(folded, "sleep"));
    assert_contains(game_as("a.svg", COLUMN_INTERPRETED), "330 ms in interpreted code");
    assert_contains(game_as("b.svg", COLUMN_EXCL), "260 samples, with inlined calls</title>");
}
END_TEST

static const char *compared(const struct snapshot *base, const struct snapshot *now)
{
    struct error error;
    const struct report report = {
        .snapshot = now, .base = base, .sort = &columns[COLUMN_EXCL], .max_rows = SIZE_MAX
    };
    ck_assert_msg(export_file("change.txt", format_named("text"), &report, &error), "%s",
                  error.text);
    return read_file("change.txt");
}

START_TEST(comparison_has_what_both_sides_have)
{
    const struct snapshot *base = snapshot_of(game_run(FRAME_CODE_INTERPRETED));
    const struct snapshot *now = snapshot_of(game_run(FRAME_CODE_COMPILED));
    const char *text = compared(base, now);
    assert_contains(text, "Compiled 500 ms, was 0 ns: +500 ms\n"
                          "Interpreted 330 ms, was 830 ms: -500 ms (-60.2%)\n");
    assert_contains(text, "COMPILED+/-   INTERP  INTERP+/-\n");
    text = compared(small_with(SKETCH_EVERY_RUN), now);
    ck_assert_msg(!strstr(text, "Compiled") && !strstr(text, "INTERP"), "%s", text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, text_has_the_split_the_mark_the_lines_and_the_aborts);
    tcase_add_test(tests, text_explains_only_what_it_has);
    tcase_add_test(tests, text_says_that_the_jit_is_off);
    tcase_add_test(tests, csv_has_new_fields_last_and_plain_names);
    tcase_add_test(tests, own_time_of_another_luas_line_is_not_known);
    tcase_add_test(tests, reasons_stay_text_in_csv);
    tcase_add_test(tests, flame_graphs_can_show_interpreted_time);
    tcase_add_test(tests, comparison_has_what_both_sides_have);
}
