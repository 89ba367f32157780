/* Matching the functions of two profiles, and the comparison as text and CSV. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/compare.h"
#include "base/array.h"
#include "support/command.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

/* One function named f per line of `text` that starts with "f"; it ends at the next full stop. */
static const struct snapshot *namesakes(const char *file, const char *text, bool has_text)
{
    struct snapshot *sketch = sketch_new();
    const struct source *source = sketch_source(file, has_text ? text : NULL);
    uint32_t line = 1, open = FUNCTION_ROOT;
    for (const char *at = text; *at; line += *at++ == '\n') {
        if (*at == 'f') {
            open = sketch_function(sketch, "f", source, line);
            sketch_call(sketch, TREE_ROOT, open, 1, 1);
        } else if (*at == '.') {
            sketch->functions[open].last_line = line;
        }
    }
    return sketch_finish(sketch);
}

/* Each row as BASE-LINE>LINE, with 0 for a missing side, by position. */
static const struct {
    const char *base, *now;
    bool has_text;
    const char *rows;
} matches[] = {
    { "f a.", "\n\nf b.", true, "1>3 " },
    { "f a.\nf b.", "f c.\nf a.\nf b.", true, "0>1 1>2 2>3 " },
    { "f a.\nf b.", "f b.\nf a.", true, "2>1 1>2 " },
    { "f a.\nf b.\nf c.", "f a.\n\nf c.", true, "1>1 2>0 3>3 " },
    { "f\na.\nf\nb.", "\r\n  f\r\n\r\n  b.\r\nf\r\na.", true, "3>2 1>5 " },
    { "f a\nb.\nf c\nd.", "f z.\nf c\nx.\nf a\ny.", true, "0>1 3>2 1>4 " },
    { "f a.\nf b.", "\nf x.\nf y.", true, "1>2 2>3 " },
    { "f\nf", "\nf\nf", false, "1>2 2>3 " },
    { "f\n\nf", "f\nf\nf", false, "1>1 0>2 3>3 " },
    { "f", "\nf\nf", false, "1>0 0>2 0>3 " },
};

START_TEST(namesakes_are_told_apart)
{
    struct comparison comparison;
    ck_assert(compare_build(&comparison,
                            namesakes("./a.lua", matches[_i].base, matches[_i].has_text),
                            namesakes("a.lua", matches[_i].now, matches[_i].has_text)));
    const char *rows = "";
    for (uint32_t line = 1; line < 10; line++) {
        for (const struct change *row = comparison.rows; row < comparison.rows + comparison.count;
             row++)
            if (change_function(row)->line == line)
                rows =
                    text_of("%s%u>%u ", rows, row->base ? row->base->line : 0, row->now ? line : 0);
    }
    ck_assert_str_eq(rows, matches[_i].rows);
    compare_free(&comparison);
}
END_TEST

#define TEXT "one\ntwo\nthree\nfour\n"
#define EDITED "one\n  two\r\nthree\n4\n5\n"
#define OTHER "one\n2\n3\n4\n"

struct file {
    const char *name, *text;
};

/* Each file has one function. */
static const struct snapshot *project(const struct file *files)
{
    struct snapshot *sketch = sketch_new();
    for (; files->name; files++)
        sketch_call(sketch, TREE_ROOT,
                    sketch_function(sketch, "f", sketch_source(files->name, files->text), 1), 1, 1);
    return sketch_finish(sketch);
}

/* The pairs, by position. */
static const struct {
    struct file base[3], now[3];
    const char *pairs;
} copies[] = {
    { { { "old.lua", TEXT } }, { { "new.lua", EDITED } }, "old.lua>new.lua " },
    { { { "old.lua", TEXT } }, { { "new.lua", OTHER } }, "" },
    { { { "old/a.lua", TEXT } }, { { "new/a.lua", OTHER } }, "" },
    { { { "old/a.lua", NULL } }, { { "new/a.lua", NULL } }, "" },
    { { { "a", TEXT }, { "b", OTHER } }, { { "c", OTHER }, { "d", TEXT } }, "b>c a>d " },
    { { { "1/a/init", TEXT }, { "1/b/init", TEXT } },
      { { "2/b/init", EDITED }, { "2/a/init", EDITED } },
      "1/a/init>2/a/init 1/b/init>2/b/init " },
    { { { "1/a", TEXT }, { "1/b", TEXT } }, { { "2/b", EDITED } }, "1/b>2/b " },
    { { { "a", TEXT }, { "b", TEXT } }, { { "c", TEXT } }, "" },
    { { { "a", TEXT } }, { { "a", OTHER }, { "b", TEXT } }, "a>a " },
};

START_TEST(copied_files_are_recognised)
{
    struct comparison comparison;
    ck_assert(compare_build(&comparison, project(copies[_i].base), project(copies[_i].now)));
    ck_assert(compare_sort(&comparison, &columns[COLUMN_POSITION], false));
    const char *pairs = "";
    for (const struct change *row = comparison.rows; row < comparison.rows + comparison.count;
         row++)
        if (row->base && row->now)
            pairs = text_of("%s%s>%s ", pairs, row->base->source->file, row->now->source->file);
    ck_assert_str_eq(pairs, copies[_i].pairs);
    compare_free(&comparison);
}
END_TEST

static const struct snapshot *iterators(const unsigned *calls)
{
    struct snapshot *sketch = sketch_new();
    for (; *calls; calls++)
        sketch_call(sketch, TREE_ROOT, sketch_function(sketch, "for iterator", NULL, 0), *calls, 1);
    return sketch_finish(sketch);
}

/* Each row as BASE-CALLS>CALLS, the largest change first. */
static const struct {
    unsigned base[4], now[4];
    const char *rows;
} c_namesakes[] = {
    { { 2, 2000 }, { 1900, 3 }, "2000>1900 2>3 " },
    { { 2, 2000 }, { 1900 }, "2000>1900 2>0 " },
    { { 2, 2000 }, { 3 }, "2000>0 2>3 " },
    { { 50 }, { 7000, 60, 2 }, "0>7000 50>60 0>2 " },
    { { 0 }, { 5, 9 }, "0>9 0>5 " },
};

START_TEST(namesakes_in_c_go_by_their_calls)
{
    struct comparison comparison;
    ck_assert(compare_build(&comparison, iterators(c_namesakes[_i].base),
                            iterators(c_namesakes[_i].now)));
    ck_assert(compare_sort(&comparison, &columns[COLUMN_CALLS], false));
    const char *rows = "";
    for (size_t i = 0; i < comparison.count; i++) {
        const struct difference calls =
            change_difference(&comparison.rows[i], &columns[COLUMN_CALLS]);
        rows = text_of("%s%u>%u ", rows, (unsigned)calls.base, (unsigned)calls.now);
    }
    ck_assert_str_eq(rows, c_namesakes[_i].rows);
    compare_free(&comparison);
}
END_TEST

START_TEST(changes_add_up_and_fall)
{
    const struct snapshot *base =
        sketch_random((struct sketch_shape){ 200, 150, 20 }, (unsigned)_i);
    const struct snapshot *now =
        sketch_random((struct sketch_shape){ 220, 180, 20 }, (unsigned)_i + 9);
    struct comparison comparison;
    ck_assert(compare_build(&comparison, base, now));
    compare_sort(&comparison, &columns[COLUMN_EXCL], false);
    uint64_t base_ns = 0, now_ns = 0, previous = UINT64_MAX;
    for (const struct change *row = comparison.rows; row < comparison.rows + comparison.count;
         row++) {
        const struct difference difference = change_difference(row, &columns[COLUMN_EXCL]);
        base_ns += difference.base;
        now_ns += difference.now;
        ck_assert_uint_le(difference_size(difference), previous);
        previous = difference_size(difference);
        /* A function has the same index in both sketches. */
        const ptrdiff_t index = row->now ? row->now - now->functions : row->base - base->functions;
        const bool in_base =
            (size_t)index < base->function_count && function_has_row(&base->functions[index]);
        ck_assert_ptr_eq(row->base, in_base ? &base->functions[index] : NULL);
    }
    ck_assert_uint_eq(base_ns, base->total_ns);
    ck_assert_uint_eq(now_ns, now->total_ns);
    compare_free(&comparison);
}
END_TEST

static struct report edited(void)
{
    struct snapshot *now = sketch_new();
    const struct source *source = sketch_source("main.lua", NULL);
    const uint32_t top =
        sketch_call(now, TREE_ROOT, sketch_function(now, "<main>", source, 0), 1, 10000000);
    const uint32_t walk =
        sketch_call(now, top, sketch_function(now, "walk", source, 12), 1000, 75000000);
    sketch_call(now, walk, sketch_function(now, "=cache", source, 5), 2, 1000000);
    return (struct report){ .snapshot = sketch_finish(now),
                            .base = specimen_made_up(SPECIMEN_SMALL),
                            .sort = &columns[COLUMN_EXCL],
                            .max_rows = SIZE_MAX };
}

static const char *written(const char *path, struct report report)
{
    struct error error;
    return export_file(path, format_of_path(path), &report, &error) ? read_file(path)
                                                                    : text_of("%s", error.text);
}

START_TEST(text_has_the_largest_change_first)
{
    /* clang-format off */
    static const char expected[] =
  "luatop comparison of lua main.lua\n"
  "with the base lua main.lua\n"
  "Time in functions 86.0 ms, was 200 ms: -114 ms (-57.0%)\n"
  "Calls 1,003, was 11: +992 (+9018.2%)\n"
  "Functions 7, of which 1 new and 4 gone; sorted by the change in excl\n"
  "\n"
  "POSITION     FUNCTION    MARK  CALLS  CALLS+/-     EXCL   EXCL+/-    EXCL%     INCL   INCL+/-\n"
  "jobs.lua:7   worker      gone      -        -1        -  -95.0 ms  -100.0%        -  -95.0 ms\n"
  "[C]          string.rep  gone      -        -4        -  -40.0 ms  -100.0%        -  -40.0 ms\n"
  "main.lua:12  walk              1,000      +997  75.0 ms  +25.0 ms   +50.0%  76.0 ms  -14.0 ms\n"
  "main.lua:4   continue    gone      -        -1        -  -5.00 ms  -100.0%        -  -40.0 ms\n"
  "main.lua:5   =cache      new       2        +2  1.00 ms  +1.00 ms        -  1.00 ms  +1.00 ms\n"
  "main.lua:0   <main>                1         0  10.0 ms      0 ns     0.0%  86.0 ms   -114 ms\n"
  "main.lua:3   start       gone      -        -1        -      0 ns        -        -  -60.0 ms\n";
    /* clang-format on */
    ck_assert_str_eq(written("p.txt", edited()), expected);
}
END_TEST

START_TEST(text_shows_the_sorted_column)
{
    struct report report = edited();
    report.sort = &columns[COLUMN_AVG_EXCL];
    report.max_rows = 1;
    const char *text = written("p.txt", report);
    assert_contains(text, "sorted by the change in avg-excl, first 1 shown\n");
    assert_contains(text, "AVG-EXCL  AVG-EXCL+/-");
    assert_contains(text, " 75.0 us     -16.6 ms");
}
END_TEST

START_TEST(csv_has_both_sides)
{
    struct report report = edited();
    report.max_rows = 5;
    const char *csv = written("p.csv", report);
    assert_contains(csv,
                    "function,file,line,base_line,mark,calls,base_calls,change_calls,excl_ns,");
    assert_contains(csv,
                    "\r\nworker,jobs.lua,,7,gone,0,1,-1,0,95000000,-95000000,0,95000000,-95000000,"
                    ",95000000,,,95000000,,0,60000000,-60000000\r\nstring.rep,[C],,,gone,");
    assert_contains(csv, "\r\nwalk,main.lua,12,2,,1000,3,997,75000000,50000000,25000000,");
    assert_contains(csv, "\r\n'=cache,main.lua,5,,new,2,0,2,");
    ck_assert_ptr_null(strstr(csv, "<main>"));
}
END_TEST

START_TEST(only_figures_of_both_are_compared)
{
    struct report report = { .snapshot = small_with(CONTENT_MEMORY),
                             .base = small_with(CONTENT_MEMORY),
                             .sort = &columns[COLUMN_ALLOC],
                             .max_rows = SIZE_MAX };
    const char *csv = written("p.csv", report), *text = written("p.txt", report);
    assert_contains(csv, ",live_bytes,base_live_bytes,change_live_bytes\r\n");
    assert_contains(text, "ALLOC+/-");
    ck_assert_ptr_null(strstr(text, "--mode"));

    report.base = small_with(CONTENT_SAMPLES);
    report.sort = &columns[COLUMN_EXCL];
    csv = written("p.csv", report);
    assert_contains(csv, "change_max_ns\r\n<main>,main.lua,0,0,,,,,10000000,10000000,0,");
    ck_assert_ptr_null(strcasestr(written("p.txt", report), "calls"));
    assert_contains(read_file("p.txt"), "\nNote: the base was taken with another --mode");
}
END_TEST

START_TEST(other_formats_refuse_a_comparison)
{
    ck_assert_str_eq(written("p.svg", edited()),
                     "cannot write p.svg: a comparison can be text or csv, not svg");
    ck_assert_int_ne(access("p.svg", F_OK), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, namesakes_are_told_apart, 0, ARRAY_LENGTH(matches));
    tcase_add_loop_test(tests, copied_files_are_recognised, 0, ARRAY_LENGTH(copies));
    tcase_add_loop_test(tests, namesakes_in_c_go_by_their_calls, 0, ARRAY_LENGTH(c_namesakes));
    tcase_add_loop_test(tests, changes_add_up_and_fall, 0, 4);
    tcase_add_test(tests, text_has_the_largest_change_first);
    tcase_add_test(tests, text_shows_the_sorted_column);
    tcase_add_test(tests, csv_has_both_sides);
    tcase_add_test(tests, only_figures_of_both_are_compared);
    tcase_add_test(tests, other_formats_refuse_a_comparison);
}
