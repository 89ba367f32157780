/* Folded stacks, as flamegraph.pl reads them. */
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "export/labels.h"
#include "support/readers.h"
#include "support/specimens.h"
#include "support/suite.h"

#define FLAMEGRAPH "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

SUITE_NEEDS("flamegraph.pl (libdevel-nytprof-perl)", "test -f " FLAMEGRAPH)

START_TEST(small_profile_is_as_expected)
{
    specimen_write(SPECIMEN_SMALL, "p.folded");
    ck_assert_str_eq(
        read_file("p.folded"),
        "<main> (main.lua:0) 10000\n"
        "<main> (main.lua:0);continue (main.lua:4) 5000\n"
        "<main> (main.lua:0);continue (main.lua:4);worker (jobs.lua:7) 35000\n"
        "<main> (main.lua:0);start (main.lua:3);worker (jobs.lua:7) 60000\n"
        "<main> (main.lua:0);walk (main.lua:2) 20000\n"
        "<main> (main.lua:0);walk (main.lua:2);walk (main.lua:2) 30000\n"
        "<main> (main.lua:0);walk (main.lua:2);walk (main.lua:2);string.rep [C] 40000\n");
    const char *graph = output_of("perl " FLAMEGRAPH " p.folded");
    assert_contains(graph, "<title>walk (main.lua:2) (90,000 samples, 45.00%)");
    assert_contains(graph, "<title>string.rep [C] (40,000 samples, 20.00%)");
}
END_TEST

/* Prints "EXCLUSIVE INCLUSIVE  LABEL" for each frame's label. */
#define ADD_UP                                                                   \
    "perl -ne '/^(.*) ([1-9][0-9]*)$/ or die; $n = $2; @f = split /;/, $1;"      \
    "$own{$f[-1]} += $n; %%in = map { $_, 1 } @f; $all{$_} += $n for keys %%in;" \
    "END { print 0 + $own{$_}, \" $all{$_} |\", s/\\\\x3B/;/gr, \"\\n\" for keys %%all }'"

START_TEST(costs_agree_with_the_table)
{
    const struct snapshot *snapshot = as_traced(specimen_write(_i, "p.folded"));
    ck_assert_uint_lt(size_of_file("p.folded"), 4 << 20);
    if (snapshot->total_ns == 0) {
        ck_assert_str_eq(read_file("p.folded"), "");
        return;
    }
    const uint64_t total_us = (snapshot->total_ns + 500) / 1000;
    const char *graph = output_of("iconv -f UTF-8 -t UTF-8 p.folded | perl " FLAMEGRAPH);
    const char *all = text_of("<title>all (%s samples", units_format(UNIT_COUNT, total_us).text);
    assert_contains(graph, all);

    const char *sums = output_of(ADD_UP " p.folded");
    struct label *labels = labels_build(snapshot);
    for (size_t i = FUNCTION_OTHER_PATHS; i < snapshot->function_count; i++) {
        const char *line = line_ending(sums, text_of("|%s", labels[i].text));
        assert_within(number_in(line, 0), snapshot->functions[i].metrics[METRIC_EXCL], 1);
        assert_within(number_in(line, 1), snapshot->functions[i].metrics[METRIC_INCL],
                      snapshot->function_count);
    }
    labels_free(labels);
}
END_TEST

START_TEST(memory_column_is_the_weight)
{
    written_by(small_with(CONTENT_MEMORY), COLUMN_ALLOC, "p.folded");
    const char *graph = output_of("perl " FLAMEGRAPH " p.folded");
    assert_contains(graph, "<title>all (11,776 samples");
    assert_contains(graph, "<title>walk (main.lua:2) (7,168 samples");
    assert_contains(graph, "<title>(root) (512 samples");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, small_profile_is_as_expected);
    tcase_add_loop_test(tests, costs_agree_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, memory_column_is_the_weight);
}
