/* Compiled and interpreted time and aborted traces, in a profile and in all that derives from it.
 */
#include <stdlib.h>

#include "analysis/jit_split.h"
#include "analysis/line_tables.h"
#include "analysis/live_merge.h"
#include "analysis/merge.h"
#include "analysis/table.h"
#include "base/array.h"
#include "profile/cpu_clock.h"
#include "profile/difference.h"
#include "profile/jit_run.h"
#include "profile/narrow.h"
#include "support/command.h"
#include "support/digest.h"
#include "support/profiled.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static const struct line *line_at(const struct snapshot *snapshot, uint32_t number)
{
    for (size_t i = 0; i < snapshot->line_count; i++)
        if (snapshot->lines[i].line == number &&
            strcmp(snapshot->functions[snapshot->lines[i].function].source->file, "game.lua") == 0)
            return &snapshot->lines[i];
    ck_abort_msg("there is no line %u", number);
    return NULL;
}

static void assert_code(const struct snapshot *snapshot, const char *name, uint64_t compiled_ms,
                        uint64_t interpreted_ms)
{
    ck_assert_uint_eq(row(snapshot, name)->metrics[METRIC_COMPILED], compiled_ms * MS);
    ck_assert_uint_eq(row(snapshot, name)->metrics[METRIC_INTERPRETED], interpreted_ms * MS);
}

/* The figures of `count` times game_play, whatever else the snapshot has. */
static void assert_played(const struct snapshot *snapshot, uint64_t count)
{
    ck_assert(snapshot->contents & CONTENT_JIT);
    assert_code(snapshot, "step", count * 500, count * 20);
    assert_code(snapshot, "spawn", 0, count * 300);
    assert_code(snapshot, "sleep", 0, 0);
    assert_code(snapshot, "(garbage collector)", 0, 0);
    ck_assert_uint_eq(line_at(snapshot, 3)->compiled_ns, count * 500 * MS);
    ck_assert_uint_eq(line_at(snapshot, 8)->interpreted_ns, count * 200 * MS);
    ck_assert_uint_eq(line_at(snapshot, 8)->excl_ns, count * 200 * MS);
    ck_assert_uint_eq(line_at(snapshot, 8)->incl_ns, count * 200 * MS);
    ck_assert_uint_eq(line_at(snapshot, 14)->excl_ns, 0);
    ck_assert_uint_eq(line_at(snapshot, 14)->incl_ns, count * 550 * MS);
    const struct jit_split split = jit_split_find(snapshot);
    ck_assert_uint_eq(split.ns[JIT_PART_COMPILED], count * 500 * MS);
    ck_assert_uint_eq(split.ns[JIT_PART_INTERPRETED], count * 330 * MS);
    ck_assert_uint_eq(split.ns[JIT_PART_COMPILER], count * 30 * MS);
    uint64_t sum = 0;
    for (enum jit_part part = 0; part < JIT_PART_COUNT; part++)
        sum += split.ns[part];
    ck_assert_uint_eq(sum, snapshot->total_ns);
}

static uint64_t aborts_for(const struct snapshot *snapshot, const char *reason)
{
    uint64_t count = 0;
    for (size_t i = 0; i < snapshot->abort_count; i++)
        count += strcmp(snapshot->aborts[i].reason, reason) ? 0 : snapshot->aborts[i].count;
    return count;
}

static const char fnew[] = "NYI: bytecode FNEW";

START_TEST(functions_and_lines_have_their_kinds_of_code)
{
    const struct snapshot *snapshot = snapshot_of(game_run(FRAME_CODE_COMPILED));
    assert_played(snapshot, 1);
    assert_played(kept(snapshot_copy_on_cpu_clock(snapshot)), 1);
    ck_assert(!function_has_inlined_calls(row(snapshot, "step")));
    struct table table;
    ck_assert(table_build(&table, snapshot, column_named("interpreted"), false));
    ck_assert_uint_eq(table.rows[0], GAME_SPAWN);
    table_free(&table);
}
END_TEST

START_TEST(inlined_calls_are_compiled_time)
{
    const struct snapshot *snapshot = snapshot_of(game_run(FRAME_CODE_WITH_INLINED));
    assert_played(snapshot, 1);
    ck_assert_uint_eq(row(snapshot, "step")->metrics[METRIC_WITH_INLINED], 500 * MS);
    ck_assert_uint_eq(line_at(snapshot, 3)->with_inlined_ns, 500 * MS);
    ck_assert(!function_has_inlined_calls(row(snapshot, "<main>")));
}
END_TEST

START_TEST(waiting_is_neither_compiled_nor_interpreted)
{
    struct profile *profile = game_begin();
    profile->contents |= CONTENT_JIT;
    profile_add_sample(profile, &(struct sample_frame){ GAME_STEP, 2, FRAME_CODE_INTERPRETED }, 1,
                       (struct duration){ 9 * MS, 7 * MS }, 1);
    profile_add_sample(profile, &(struct sample_frame){ GAME_STEP, 3, FRAME_CODE_COMPILED }, 1,
                       (struct duration){ 5 * MS, 0 }, 1);
    const struct snapshot *wall = snapshot_of(profile),
                          *cpu = kept(snapshot_copy_on_cpu_clock(wall));
    assert_code(wall, "step", 5, 2);
    assert_code(cpu, "step", 5, 2);
    ck_assert_uint_eq(line_at(wall, 2)->excl_ns, 9 * MS);
    ck_assert_uint_eq(line_at(cpu, 2)->excl_ns, 2 * MS);
    ck_assert_uint_eq(line_at(cpu, 3)->excl_ns, 5 * MS);
}
END_TEST

START_TEST(running_line_is_not_taken_for_the_calling_one)
{
    struct profile *profile = game_begin();
    profile->contents |= CONTENT_JIT;
    struct sample_frame stack[] = { { GAME_MAIN, 13, FRAME_CODE_INTERPRETED },
                                    { GAME_STEP, 0, FRAME_CODE_COMPILED } };
    profile_add_sample(profile, stack, 1, (struct duration){ MS, 0 }, 1);
    stack[0].line = 14;
    profile_add_sample(profile, stack, 2, (struct duration){ 2 * MS, 0 }, 1);
    const struct snapshot *snapshot = snapshot_of(profile);
    ck_assert_uint_eq(snapshot->line_count, 2);
    ck_assert_uint_eq(line_at(snapshot, 13)->incl_ns, MS);
    ck_assert_uint_eq(line_at(snapshot, 14)->incl_ns, 2 * MS);
    assert_code(snapshot, "step", 2, 0);
}
END_TEST

/* Time that is on a callee's own line must not heat the calling line as well. */
START_TEST(heat_counts_all_time_once)
{
    struct profile *profile = game_run(FRAME_CODE_COMPILED);
    const struct sample_frame at_no_line[] = { { GAME_MAIN, 14, FRAME_CODE_OTHER },
                                               { GAME_STEP, 0, FRAME_CODE_COMPILED } };
    profile_add_sample(profile, at_no_line, 2, (struct duration){ 60 * MS, 0 }, 1);
    struct line_table table;
    ck_assert(line_table_build(&table, &line_table_of_lines, snapshot_of(profile),
                               LINE_TABLE_ALL_FUNCTIONS));
    ck_assert_uint_eq(table.rows[0].line, 3);
    ck_assert_uint_eq(table.rows[1].line, 8);
    const uint64_t without_markers_ns = (1060 - 30 - 40) * MS;
    ck_assert_uint_le(table.total.heat, without_markers_ns);
    ck_assert_uint_ge(table.total.heat, without_markers_ns - table.count); /* rounding */
    line_table_free(&table);
}
END_TEST

START_TEST(recent_window_may_begin_before_luajit_was_seen)
{
    struct profile *profile = game_begin();
    profile_add_sample(profile, &(struct sample_frame){ .function = GAME_SPAWN }, 1,
                       (struct duration){ 7 * MS, 0 }, 1);
    const struct snapshot *before = snapshot_of(profile);
    ck_assert(!(before->contents & CONTENT_JIT));
    note_abort(profile, "@game.lua", 6, 8, fnew, 3);
    game_play(profile, FRAME_CODE_WITH_INLINED);
    const struct snapshot *middle = snapshot_of(profile);
    game_play(profile, FRAME_CODE_COMPILED);
    struct snapshot *recent = snapshot_of(profile);
    ck_assert(snapshot_subtract(recent, _i ? middle : before));
    assert_verified(recent);
    assert_played(recent, _i ? 1 : 2);
    ck_assert_int_eq(function_has_inlined_calls(row(recent, "step")), !_i);
    ck_assert_uint_eq(aborts_for(recent, fnew), 3);
}
END_TEST

START_TEST(reset_keeps_only_the_aborts)
{
    struct profile *profile = game_run(FRAME_CODE_WITH_INLINED);
    profile_reset(profile);
    ck_assert_uint_eq(snapshot_row_count(snapshot_of(profile)), 0);
    game_play(profile, FRAME_CODE_COMPILED);
    const struct snapshot *snapshot = snapshot_of(profile);
    assert_played(snapshot, 1);
    ck_assert(!function_has_inlined_calls(row(snapshot, "step")));
    ck_assert_uint_eq(aborts_for(snapshot, fnew), 12);
}
END_TEST

START_TEST(aborts_are_named_cleaned_and_bounded)
{
    struct profile *profile = game_begin();
    note_abort(profile, "  return 1\nreturn 2", 0, 1, "a\nb", UINT64_MAX);
    note_abort(profile, "=label", 0, 1, "  ", 1);
    note_abort(profile, "@", 0, 1, text_of("%0999d", 1), 1);
    note_abort(profile, "@uncounted", 0, 1, "x", 0);
    const struct snapshot *few = snapshot_of(profile);
    ck_assert_uint_eq(few->abort_count, 3);
    ck_assert_str_eq(few->aborts[0].file, "[string \"return 1...\"]");
    ck_assert_ptr_null(strchr(few->aborts[0].reason, '\n'));
    ck_assert_str_eq(few->aborts[1].file, "label");
    ck_assert_str_eq(few->aborts[1].reason, "?");
    ck_assert_uint_eq(few->notices, 0);
    for (uint32_t line = 1; line <= ABORTS_LIMIT; line++)
        note_abort(profile, "@game.lua", 0, line, fnew, 1);
    note_abort(profile, "=label", 0, 1, "", 4);
    const struct snapshot *many = snapshot_of(profile);
    ck_assert_uint_le(many->abort_count, ABORTS_LIMIT);
    ck_assert_uint_eq(many->notices, NOTICE_ABORTS_FULL);
    ck_assert_uint_eq(many->aborts[1].count, 5);
}
END_TEST

static struct snapshot *traced_with(unsigned contents)
{
    return sketch_tracks(small_with(SKETCH_EVERY_RUN | contents), 1, 1);
}

START_TEST(live_run_may_also_have_traced_lua)
{
    struct profile *profile = game_run(FRAME_CODE_COMPILED);
    const struct snapshot *traced = traced_with(CONTENT_GC);
    struct live_merge *merge = live_merge_new();
    for (uint64_t count = 1; count <= 2; count++) {
        const struct snapshot *all = kept(live_merge_add_up(merge, traced, snapshot_of(profile)));
        assert_played(all, count);
        assert_code(all, "walk", 0, 0);
        ck_assert_uint_eq(all->notices & NOTICE_CONTENTS_DIFFER, 0);
        ck_assert_uint_eq(aborts_for(all, fnew), 12);
        assert_played(kept(snapshot_narrow(all, (const bool[]){ false, true })), count);
        const struct snapshot *other = kept(snapshot_narrow(all, (const bool[]){ true, false }));
        ck_assert_uint_eq(other->contents, traced->contents);
        ck_assert_uint_eq(other->abort_count + other->path_line_count, 0);
        game_play(profile, FRAME_CODE_COMPILED);
    }
    live_merge_free(merge);
}
END_TEST

static struct snapshot *sum_of(const struct snapshot *one, const struct snapshot *other)
{
    static struct merge *merge; /* it owns the sum's texts */
    struct error error;
    merge = merge_new();
    ck_assert(merge_add(merge, one, &error) && merge_add(merge, other, &error));
    struct snapshot *sum = merge_finish(merge, &error);
    ck_assert_msg(sum, "%s", error.text);
    return kept(sum);
}

START_TEST(runs_add_up_from_any_folder)
{
    struct snapshot *moved = snapshot_of(game_run(FRAME_CODE_COMPILED));
    struct source source = *moved->functions[GAME_MAIN].source;
    source.file = "/srv/game.lua";
    for (uint32_t i = GAME_MAIN; i <= GAME_SPAWN; i++)
        moved->functions[i].source = &source;
    moved->aborts[1].file = moved->aborts[2].file = source.file;
    const struct snapshot *sum = sum_of(snapshot_of(game_run(FRAME_CODE_COMPILED)), moved);
    assert_played(sum, 2);
    assert_played(kept(snapshot_narrow(sum, (const bool[]){ false, true })), 1);
    ck_assert_uint_eq(sum->abort_count, 3);
    ck_assert_uint_eq(aborts_for(sum, fnew), 24);
}
END_TEST

START_TEST(run_adds_up_with_any_traced_one)
{
    static const unsigned contents[] = { 0, CONTENT_GC, CONTENT_GC | CONTENT_LINES };
    const struct snapshot *sum =
        sum_of(traced_with(contents[_i]), snapshot_of(game_run(FRAME_CODE_COMPILED)));
    assert_code(sum, "step", 500, 20);
    assert_code(sum, "spawn", 0, 300);
    ck_assert_int_eq(sum->line_count == 0, (contents[_i] & CONTENT_LINES) != 0);
    assert_contains(written_by(sum, COLUMN_INTERPRETED, "sum.txt"), fnew);
    write_snapshot(sum, "sum.luatop");
    assert_code(kept(read_snapshot("sum.luatop")), "step", 500, 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, functions_and_lines_have_their_kinds_of_code);
    tcase_add_test(tests, inlined_calls_are_compiled_time);
    tcase_add_test(tests, waiting_is_neither_compiled_nor_interpreted);
    tcase_add_test(tests, running_line_is_not_taken_for_the_calling_one);
    tcase_add_test(tests, heat_counts_all_time_once);
    tcase_add_loop_test(tests, recent_window_may_begin_before_luajit_was_seen, 0, 2);
    tcase_add_test(tests, reset_keeps_only_the_aborts);
    tcase_add_test(tests, aborts_are_named_cleaned_and_bounded);
    tcase_add_test(tests, live_run_may_also_have_traced_lua);
    tcase_add_test(tests, runs_add_up_from_any_folder);
    tcase_add_loop_test(tests, run_adds_up_with_any_traced_one, 0, 3);
}
