/* Lines, opcodes, memory and samples in the tables, as text and as CSV. */
#include <string.h>

#include "analysis/line_tables.h"
#include "base/array.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static const struct {
    unsigned contents;
    const char *path, *part;
} outputs[] = {
    /* clang-format off */
    { CONTENT_LINES, "p.lines.csv",
      "file,line,function,hits,excl_ns,fallbacks,c_calls\r\n"
      "jobs.lua,7,worker,1,47500000,0,0\r\n"
      "main.lua,2,walk,3,25000000,0,0\r\n"
      "jobs.lua,8,worker,3,23750000,1,2\r\n" },
    { CONTENT_OPCODES, "p.opcodes.csv",
      "opcode,count,total_ns,avg_ns\r\n"
      "TOTAL,28,120000000,4285714.29\r\n"
      "MOVE,21,80000000,3809523.81\r\n"
      "RETURN,7,40000000,5714285.71\r\n" },
    { CONTENT_OPCODES, "p.pairs.csv",
      "first,second,count,share\r\nMOVE,MOVE,14,0.666667\r\nMOVE,RETURN,7,0.333333\r\n" },
    { CONTENT_MEMORY, "p.csv",
      "max_ns,alloc_bytes,allocs,live_bytes\r\n"
      "worker,jobs.lua,7,1,95000000,95000000,95000000,95000000,60000000,1024,2,256\r\n" },
    { CONTENT_SAMPLES, "p.csv",
      "max_ns,samples\r\nworker,jobs.lua,7,,95000000,95000000,,,,95\r\n" },
    { CONTENT_LINES, "p.txt",
      "\nLines 10\n\n"
      "POSITION    FUNCTION  HITS     EXCL  SHARE  FALLBACKS  C-CALLS  SOURCE\n"
      "jobs.lua:7  worker       1  47.5 ms  23.8%          0        0\n"
      "main.lua:2  walk         3  25.0 ms  12.5%          0        0  local function walk() end\n" },
    { CONTENT_OPCODES, "p.txt",
      "\nOpcodes 2\n\n"
      "OPCODE  COUNT   SHARE     TIME      AVG\n"
      "TOTAL      28  100.0%   120 ms  4.29 ms\n"
      "MOVE       21   75.0%  80.0 ms  3.81 ms\n"
      "RETURN      7   25.0%  40.0 ms  5.71 ms\n"
      "\nOpcode pairs 2\n\n"
      "FIRST  SECOND  COUNT  SHARE\n"
      "MOVE   MOVE       14  66.7%\n" },
    { CONTENT_MEMORY, "p.txt", "\nAllocated 11.5 KiB in 23 blocks; 3.25 KiB live\n" },
    { CONTENT_MEMORY, "p.txt", "47.5%  1.00 KiB       2     256 B\n" },
    { CONTENT_SAMPLES, "p.txt",
      "Samples 200 (3 discarded), garbage collector 12.5%, functions 6, Lua heap 0 B; "
      "sorted by excl\n\n"
      "POSITION    FUNCTION       EXCL     INCL  SAMPLES   SHARE\n"
      "jobs.lua:7  worker      95.0 ms  95.0 ms       95   47.5%\n" },
    { SKETCH_EVERY_RUN | CONTENT_MEMORY, "p.csv",
      "max_ns,alloc_bytes,allocs,live_bytes,wait_ns,max_bound_ns\r\n"
      "worker,jobs.lua,7,1,95000000,95000000,95000000,95000000,60000000,1024,2,256,9500000,\r\n" },
    { SKETCH_EVERY_RUN | CONTENT_GC, "p.csv",
      "\n(garbage collector),[luatop],,,30000000,50000000,,,50000000,3000000,\r\n"
      "release,main.lua,1,,20000000,20000000,,,,2000000,\r\n" },
    { SKETCH_EVERY_RUN | CONTENT_LINES, "p.lines.csv",
      "file,line,function,hits,excl_ns,fallbacks,c_calls,incl_ns\r\n"
      "main.lua,3,walk,9,12500000,3,6,52500000\r\n"
      "jobs.lua,7,worker,1,47500000,0,0,47500000\r\n" },
    { SKETCH_EVERY_RUN | CONTENT_LINES, "p.txt",
      "POSITION    FUNCTION  HITS     EXCL  SHARE   C-TIME     INCL  FALLBACKS  C-CALLS  SOURCE\n"
      "main.lua:3  walk         9  12.5 ms   6.3%  40.0 ms  52.5 ms          3        6  local" },
    /* clang-format on */
};

START_TEST(output_has_the_figures)
{
    const char *text = written_by(small_with(outputs[_i].contents), COLUMN_EXCL, outputs[_i].path);
    assert_contains(text, outputs[_i].part);
}
END_TEST

static const struct {
    uint64_t max_ns, bound_ns;
    const char *cell, *fields;
} longest_calls[] = {
    { 300, 0, " 300 ns ", ",300,9500000,\r\n" },
    { 300, 120000, " <120 us ", ",300,9500000,120000\r\n" },
    { 99999, 1000001, " <2 ms ", ",99999,9500000,1000001\r\n" },
    { 250000, 120000, " 250 us ", ",250000,9500000,\r\n" },
};

START_TEST(a_longest_call_that_is_not_known_has_a_bound)
{
    struct snapshot *sketch = small_with(SKETCH_EVERY_RUN);
    uint64_t *worker = sketch->functions[FUNCTION_FIRST_REAL + 4].metrics;
    worker[METRIC_MAX] = longest_calls[_i].max_ns;
    worker[METRIC_MAX_BOUND] = longest_calls[_i].bound_ns;
    assert_contains(written_by(sketch, COLUMN_EXCL, "p.txt"), longest_calls[_i].cell);
    assert_contains(written_by(sketch, COLUMN_EXCL, "p.csv"), longest_calls[_i].fields);
}
END_TEST

/* <main> only passes the time on, to `pure` through pcall, and to `wrapper`, which calls C. */
START_TEST(heat_goes_to_the_deepest_known_line)
{
    struct snapshot *sketch = sketch_new();
    const struct source *source = sketch_source("a.lua", NULL);
    const uint32_t chunk = sketch_function(sketch, "<main>", source, 0),
                   outer = sketch_function(sketch, "outer", source, 1),
                   wrapper = sketch_function(sketch, "wrapper", source, 5);
    const uint32_t top = sketch_call(sketch, TREE_ROOT, chunk, 1, 0);
    const uint32_t pcall = sketch_call(sketch, sketch_call(sketch, top, outer, 1, 0),
                                       sketch_function(sketch, "pcall", NULL, 0), 1, 1);
    sketch_call(sketch, pcall, sketch_function(sketch, "pure", source, 8), 1, 700);
    sketch_call(sketch, sketch_call(sketch, top, wrapper, 1, 0),
                sketch_function(sketch, "string.gsub", NULL, 0), 1, 300);
    struct line lines[] = { { chunk, 11, .incl_ns = 300 },
                            { chunk, 12, .incl_ns = 701 },
                            { wrapper, 6, .incl_ns = 300, .c_ns = 300 },
                            { outer, 2, .incl_ns = 701, .c_ns = 1 } };
    sketch_finish(sketch)->contents = CONTENT_CALL_SITES;
    sketch->lines = lines;
    sketch->line_count = ARRAY_LENGTH(lines);

    struct line_table table;
    ck_assert(line_table_build(&table, &line_table_of_lines, sketch, LINE_TABLE_ALL_FUNCTIONS));
    static const uint64_t expected[][2] = { { 2, 701 }, { 6, 300 }, { 12, 0 }, { 11, 0 } };
    ck_assert_uint_eq(table.count, ARRAY_LENGTH(expected));
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert(table.rows[i].line == expected[i][0] && table.rows[i].heat == expected[i][1]);
    line_table_free(&table);
}
END_TEST

START_TEST(line_table_covers_one_function)
{
    const uint32_t walk = FUNCTION_FIRST_REAL + 1;
    const struct snapshot *sketch = small_with(SKETCH_TRACED_DETAILS);
    static const struct line_table_kind *const kinds[] = { &line_table_of_lines,
                                                           &line_table_of_opcodes,
                                                           &line_table_of_pairs };
    static const uint64_t counts[] = { 12, 12, 9 };
    struct line_table table;
    ck_assert(line_table_build(&table, kinds[_i], sketch, walk));
    ck_assert_uint_eq(table.count, 2);
    ck_assert_uint_eq(table.total.count, counts[_i]);
    line_table_free(&table);

    ck_assert(line_table_build(&table, kinds[_i], specimen_made_up(SPECIMEN_DETAILED),
                               LINE_TABLE_ALL_FUNCTIONS));
    for (size_t i = 0; i < 2 * kinds[_i]->column_count; i++) {
        const struct line_table_column *column = kinds[_i]->columns[i / 2];
        const bool reversed = i % 2;
        line_table_sort(&table, column, reversed);
        for (size_t row = 1; row < table.count; row++) {
            const struct line_table_row *a = &table.rows[row - !reversed],
                                        *b = &table.rows[row - reversed];
            if (!column->text) {
                ck_assert_uint_ge(line_table_value(&table, column, a),
                                  line_table_value(&table, column, b));
                continue;
            }
            const int order = strcmp(column->text(&table, a), column->text(&table, b));
            ck_assert(order < 0 || (order == 0 && (!column->with_line || a->line <= b->line)));
        }
    }
    line_table_free(&table);
}
END_TEST

/* Lua's compiler lists a chunk whose instructions are replaced by each opcode in turn. */
START_TEST(opcodes_are_named_as_luac_names_them)
{
    write_file("all.lua",
               "local chunk = string.dump(load(('x = 0.5 '):rep(90) .. 'function f() end'))\n"
               "local start = chunk:find(string.pack('I4', 81), 1, true)\n"
               "io.write(chunk:sub(1, start - 1))\n"
               "for opcode = 0, 82 do io.write(string.pack('I4', opcode)) end\n"
               "io.write(chunk:sub(start + 4 * 83))\n");
    const char *expected = "";
    for (size_t i = 0; i < 83; i++) /* those of 5.4 come first */
        expected = text_of("%s%s\n", expected, vm_opcodes.names[i]);
    ck_assert_str_eq(output_of("$LUA all.lua >all.luac && luac${LUA#lua} -p -l all.luac |"
                               "awk '$1 ~ /^[0-9]+$/ && n++ < 83 { print $3 }'"),
                     expected);
}
END_TEST

START_TEST(source_lines_end_as_in_lua)
{
    static const char *const expected[] = { "a", "b", "c", "d", "", "e" };
    const struct source *source = sketch_source("a.lua", "\xEF\xBB\xBF"
                                                         "a\r\nb\n\rc\rd\n\ne");
    size_t offset = 0, length;
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++) {
        const char *line = source_next_line(source, &offset, &length);
        ck_assert_str_eq(text_of("%.*s", (int)length, line), expected[i]);
    }
    ck_assert_ptr_null(source_next_line(source, &offset, &length));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, output_has_the_figures, 0, ARRAY_LENGTH(outputs));
    tcase_add_loop_test(tests, a_longest_call_that_is_not_known_has_a_bound, 0,
                        ARRAY_LENGTH(longest_calls));
    tcase_add_test(tests, heat_goes_to_the_deepest_known_line);
    tcase_add_loop_test(tests, line_table_covers_one_function, 0, 3);
    tcase_add_test(tests, opcodes_are_named_as_luac_names_them);
    tcase_add_test(tests, source_lines_end_as_in_lua);
}
