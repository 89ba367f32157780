/* What holds for every format. The program is linked so that any allocation of luatop's can fail.
 */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/merge.h"
#include "base/array.h"
#include "export/saved.h"
#include "support/made_up_holders.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("sqlite3 and the locale sources (locales)",
            "command -v sqlite3 >/dev/null && test -f /usr/share/i18n/locales/de_DE")

static long allocations_until_failure = -1;

#define MAY_FAIL(type, name, parameters, arguments)                               \
    type __real_##name parameters;                                                \
    type __wrap_##name parameters;                                                \
    type __wrap_##name parameters                                                 \
    {                                                                             \
        return allocations_until_failure-- == 0 ? NULL : __real_##name arguments; \
    }

MAY_FAIL(void *, malloc, (size_t size), (size))
MAY_FAIL(void *, calloc, (size_t count, size_t size), (count, size))
MAY_FAIL(void *, realloc, (void *block, size_t size), (block, size))
MAY_FAIL(void *, reallocarray, (void *block, size_t count, size_t size), (block, count, size))
MAY_FAIL(char *, strdup, (const char *text), (text))

static const struct {
    const char *path, *format;
} paths[] = {
    { "a.lines.csv", "lines" },     { "a.opcodes.csv", "opcodes" },
    { "a.pairs.csv", "pairs" },     { "lines.csv", "csv" },
    { "a.folded", "folded" },       { "a.SVG", "svg" },
    { "a.callgrind", "callgrind" }, { "dir/callgrind.out.12", "callgrind" },
    { "callgrind.out.svg", "svg" }, { "a.cpuprofile", "cpuprofile" },
    { "a.pb.gz", "pprof" },         { "a.pprof", "pprof" },
    { "a.luatop", "luatop" },       { "a.svg/b", "text" },
    { "a.states.csv", "states" },   { "a.aborts.csv", "aborts" },
    { "a.slow.csv", "slow" },       { "a.trace.json", "trace" },
};

START_TEST(name_picks_the_format)
{
    ck_assert_str_eq(format_of_path(paths[_i].path)->name, paths[_i].format);
}
END_TEST

START_TEST(manual_lists_every_format)
{
    const char *manual = read_file(SOURCE_DIR "/docs/formats.md");
    for (const struct format *format = formats; format->name; format++) {
        const char *row = text_of("\n| `%s` | `%s`", format->name, format->patterns[0]);
        assert_contains(manual, row);
    }
}
END_TEST

START_TEST(csv_agrees_with_the_table)
{
    const struct snapshot *snapshot = specimen_write(_i, "p.csv");
    const char *sums = output_of(
        "sqlite3 -separator ' ' :memory: '.import --csv p.csv t' "
        "'select count(*), ifnull(sum(calls), 0), ifnull(sum(excl_ns), 0) from t' | tr , ' '");
    ck_assert_uint_eq(number_in(sums, 0), snapshot_row_count(snapshot));
    ck_assert_uint_eq(number_in(sums, 1), snapshot->calls);
    ck_assert_uint_eq(number_in(sums, 2), snapshot->total_ns);
}
END_TEST

#define STATES_HEAD                                                                             \
    "pid,tid,state,command,lua,mode,calls,total_ns,heap_bytes,states,wait_ns,cpu_ns,gc_cycles," \
    "profile\r\n"

START_TEST(states_have_a_row_each)
{
    struct snapshot *sketch = sketch_tracks(small_with(SKETCH_EVERY_RUN | CONTENT_LINES), 2, 1);
    struct track_summary *folded = &sketch->tracks[0];
    folded->pid = folded->tid = 0;
    folded->count = 70;
    strcpy(folded->command, "=cmd|' /C calc'!A0, \"x\"");
    ck_assert_str_eq(written_on(sketch, PROFILE_CLOCK_WALL, "p.states.csv"), STATES_HEAD
                     "100,201,2,worker 0,Lua 5.4.4,lines,6,145000000,2000,1,40500000,0,,\r\n"
                     ",,1,\"'=cmd|' /C calc'!A0, \"\"x\"\"\",Lua "
                     "5.4.4,lines,5,55000000,1000,70,5500000,0,,\r\n");
    written_on(sketch, PROFILE_CLOCK_CPU, "p.states.csv");
    ck_assert_str_eq(output_of("sqlite3 :memory: '.import --csv p.states.csv t' "
                               "'select sum(total_ns), sum(states) from t'"),
                     "154000000|71\n");
}
END_TEST

START_TEST(profile_without_tracks_is_one_state)
{
    ck_assert_str_eq(written_by(small_with(CONTENT_SAMPLES), COLUMN_EXCL, "p.states.csv"),
                     STATES_HEAD ",,,lua main.lua,,sample,,200000000,0,1,,,,\r\n");
    ck_assert_str_eq(written_by(specimen_made_up(SPECIMEN_EMPTY), COLUMN_EXCL, "p.states.csv"),
                     STATES_HEAD);
}
END_TEST

START_TEST(head_counts_the_states)
{
    ck_assert(!strstr(written_by(sketch_tracks(small_with(0), 1, 1), COLUMN_EXCL, "p"), "Sum of"));
    assert_contains(written_by(sketch_tracks(small_with(0), 2, 1), COLUMN_EXCL, "p"),
                    "\nSum of 2 Lua states in 1 process; totals can exceed the elapsed time\n");
    struct snapshot *sketch = sketch_tracks(small_with(0), 5, 1);
    assert_contains(written_by(sketch, COLUMN_EXCL, "p"), "\nSum of 5 Lua states in 3 processes;");
    sketch->tracks[4].pid = 0;
    sketch->tracks[4].count = 1000;
    for (uint32_t i = 0; i < 5; i++)
        sketch->tracks[i].run = i ? 2 : 1;
    assert_contains(written_by(sketch, COLUMN_EXCL, "p"),
                    "\nSum of 1,004 Lua states in at least 3 processes from 2 profiles;");
}
END_TEST

START_TEST(what_was_missed_is_counted_and_named)
{
    struct snapshot *sketch = small_with(0);
    sketch->notices = _i ? NOTICE_UNCOVERED : 0;
    sketch->missed = (struct missed){ 3, "sudo, <b>" };
    static const char *const files[] = { "p.txt", "p.callgrind", "p.svg" };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        const char *text = written_by(sketch, COLUMN_EXCL, files[i]);
        assert_contains(text, "not covered: 3 processes or Lua states: sudo, ");
        ck_assert(!strstr(text, snapshot_notice_text(NOTICE_UNCOVERED)));
    }
    assert_contains(read_file("p.svg"), "sudo, &#60;b&#62;");
}
END_TEST

START_TEST(hot_lines_are_quoted_from_their_own_sources)
{
    struct snapshot *sketch = sketch_new();
    const struct source *a = sketch_source("a.lua", "a1\n  a2\na3\n"),
                        *b = sketch_source("b.lua", "b1\nb2"), *c = sketch_source("c.lua", NULL);
    const struct {
        const struct source *source;
        uint32_t line;
    } places[] = { { a, 3 }, { b, 1 }, { c, 1 }, { a, 1 }, { b, 2 } };
    for (uint32_t i = 0; i < ARRAY_LENGTH(places); i++)
        sketch_call(sketch, 0, sketch_function(sketch, "f", places[i].source, places[i].line), 1,
                    1000000 >> 2 * i);
    write_snapshot(sketch_detail(sketch_finish(sketch), CONTENT_LINES), "p.txt");
    ck_assert_str_eq(output_of("awk 'lines { print $1, $9 } /SOURCE/ { lines = 1 }' p.txt"),
                     "a.lua:3 a3\na.lua:4 \nb.lua:1 b1\nb.lua:2 b2\nc.lua:1 \nc.lua:2 \n"
                     "a.lua:1 a1\na.lua:2 a2\nb.lua:2 b2\nb.lua:3 \n");
}
END_TEST

static struct report odd_report(void)
{
    struct snapshot *sketch = sketch_detail(specimen_made_up(SPECIMEN_ODD_NAMES),
                                            SKETCH_TRACED_DETAILS | CONTENT_SAMPLES);
    static const struct made_up_holder holders[] = {
        { 0, HOLDER_GLOBAL, "cache", 1, 1500, { 0 } },
        { 1, HOLDER_ELEMENTS, "[*]", 2000, 3000000, { 0 } },
    };
    sketch = sketch_tracks(sketch, 3, 2);
    made_up_walk(sketch, 0, holders, ARRAY_LENGTH(holders));
    made_up_walk(sketch, 1, holders, 1);
    return (
        struct report){ .snapshot = sketch, .sort = &columns[COLUMN_NAME], .max_rows = SIZE_MAX };
}

static void write_all(const char *folder, const struct report *report)
{
    output_of("mkdir %s", folder);
    struct error error;
    for (const struct format *format = formats; format->name; format++)
        ck_assert(export_file(text_of("%s/%s", folder, format->name), format, report, &error));
}

START_TEST(locale_changes_no_byte)
{
    const struct report report = odd_report();
    write_all("plain", &report);
    output_of("localedef -i de_DE -f ISO-8859-1 ./comma");
    char folder[SNAPSHOT_FILE_SIZE];
    ck_assert(getcwd(folder, sizeof folder));
    setenv("LOCPATH", folder, 1);
    ck_assert(setlocale(LC_ALL, "comma"));
    ck_assert_str_eq(text_of("%.1f", 0.5), "0,5");
    write_all("local", &report);
    output_of("diff -r plain local >&2");
}
END_TEST

static void assert_survives_failures(const struct format *format, const struct report *report)
{
    struct error error;
    ck_assert(export_file("whole", format, report, &error));
    for (long failing = 0;; failing++) {
        allocations_until_failure = failing;
        const bool written = export_file("out", format, report, &error);
        const bool one_failed = allocations_until_failure < 0;
        allocations_until_failure = -1;
        ck_assert_int_eq(written, !one_failed);
        if (written)
            break;
        ck_assert_str_eq(error.text, "cannot write out: out of memory");
        ck_assert_int_ne(access("out", F_OK), 0);
    }
    output_of("cmp whole out && rm out");
}

START_TEST(writing_survives_any_failed_allocation)
{
    struct report report = odd_report();
    const struct snapshot *base = specimen_made_up(SPECIMEN_SMALL);
    for (const struct format *format = formats; format->name; format++) {
        report.base = NULL;
        assert_survives_failures(format, &report);
        report.base = base;
        if (format->write_comparison)
            assert_survives_failures(format, &report);
    }
    report.snapshot = specimen_slow(false);
    report.base = NULL;
    assert_survives_failures(format_named("text"), &report);
    assert_survives_failures(format_named("slow"), &report);
    assert_survives_failures(format_named("trace"), &report);
}
END_TEST

START_TEST(reading_survives_any_failed_allocation)
{
    write_snapshot(odd_report().snapshot, "p.luatop");
    struct snapshot *snapshot = NULL;
    for (long failing = 0; !snapshot; failing++) {
        struct error error;
        allocations_until_failure = failing;
        snapshot = saved_read_file("p.luatop", &error);
        const bool one_failed = allocations_until_failure < 0;
        allocations_until_failure = -1;
        ck_assert_pstr_eq(snapshot ? NULL : error.text,
                          one_failed ? "cannot read p.luatop: out of memory" : NULL);
    }
    snapshot_free(snapshot);
}
END_TEST

START_TEST(adding_up_survives_any_failed_allocation)
{
    const struct snapshot *one =
        sketch_tracks(small_with(SKETCH_TRACED_DETAILS | CONTENT_GC), 3, 2);
    const struct snapshot *other = specimen_made_up(SPECIMEN_ODD_NAMES);
    for (long failing = 0, left = -1; left < 0; failing++) {
        struct error error = { .text = "out of memory" };
        allocations_until_failure = failing;
        struct merge *merge = merge_new();
        struct snapshot *sum =
            merge && merge_add(merge, one, &error) && merge_add(merge, other, &error)
                ? merge_finish(merge, &error)
                : NULL;
        left = allocations_until_failure;
        allocations_until_failure = -1;
        ck_assert_int_eq(!sum, left < 0);
        assert_contains(error.text, "out of memory");
        snapshot_free(sum);
        merge_free(merge);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, name_picks_the_format, 0, ARRAY_LENGTH(paths));
    tcase_add_test(tests, manual_lists_every_format);
    tcase_add_loop_test(tests, csv_agrees_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, states_have_a_row_each);
    tcase_add_test(tests, profile_without_tracks_is_one_state);
    tcase_add_test(tests, head_counts_the_states);
    tcase_add_loop_test(tests, what_was_missed_is_counted_and_named, 0, 2);
    tcase_add_test(tests, hot_lines_are_quoted_from_their_own_sources);
    tcase_add_test(tests, locale_changes_no_byte);
    tcase_add_test(tests, writing_survives_any_failed_allocation);
    tcase_add_test(tests, adding_up_survives_any_failed_allocation);
    tcase_add_test(tests, reading_survives_any_failed_allocation);
}
