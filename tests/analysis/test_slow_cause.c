/* Which function is blamed for a slow call, and what a usual call is. */
#include "analysis/slow_cause.h"
#include "base/array.h"
#include "profile/cpu_clock.h"
#include "support/sketch.h"
#include "support/suite.h"

enum {
    MS = 1000000,
    CALLS = 10,
    MOST_LINKS = 5
};

/*
 * One function of a chain beneath "top", which is called 10 times. Times are milliseconds of its
 * own code. With a `usual` of 0, only the slow call calls it.
 */
struct link {
    const char *name, *file; /* no file for a C function */
    uint64_t usual, slow, suspended;
};

static const struct {
    const char *cause;
    struct link chain[MOST_LINKS];
} cases[] = {
    /* The growth is followed down, into a C function too. */
    { "c", { { "a", "app", 1, 1, 0 }, { "b", "app", 1, 3, 0 }, { "c", NULL, 1, 40, 0 } } },
    { "a", { { "a", "app", 1, 30, 0 }, { "b", "app", 20, 25, 0 } } },
    /* A path that other calls do not take is blamed at its start, unless that only passes on. */
    { "a", { { "a", "app", 0, 2, 0 }, { "c", NULL, 0, 40, 0 } } },
    { "a", { { "a", "app", 0, 15, 0 }, { "b", "app", 0, 25, 0 } } },
    { "b", { { "a", "app", 0, 1, 0 }, { "b", "app", 0, 9, 0 }, { "c", NULL, 0, 30, 0 } } },
    /* A call like any other goes by where its time went. */
    { "b", { { "a", "app", 1, 2, 0 }, { "b", "app", 40, 40, 0 } } },
    /* A suspension is blamed on what called the scheduler, or else on the scheduler's entry. */
    { "query",
      { { "query", "app", 1, 1, 0 },
        { "sleep", "loop", 1, 1, 0 },
        { "poll", "loop", 1, 1, 0 },
        { "yield", NULL, 1, 1, 200 } } },
    { "sleep",
      { { "sleep", "loop", 1, 1, 0 }, { "poll", "loop", 1, 1, 0 }, { "yield", NULL, 1, 1, 200 } } },
    { "query",
      { { "query", "app", 1, 1, 0 },
        { "read", "/usr/share/lua/5.4/socket.lua", 1, 1, 0 },
        { "poll", "loop", 1, 1, 0 },
        { "yield", NULL, 1, 1, 200 } } },
    { "wait", { { "wait", "app", 1, 1, 0 }, { "yield", NULL, 1, 1, 200 } } },
    { "yield", { { "yield", NULL, 1, 1, 200 } } },
};

static struct snapshot *chain_profile(const struct link *chain)
{
    const struct source *app = sketch_source("app", NULL), *loop = sketch_source("loop", NULL);
    struct snapshot *sketch = sketch_new();
    struct slow_node nodes[MOST_LINKS + 1] = { { .function =
                                                     sketch_function(sketch, "top", app, 1) } };
    uint32_t count = 1, node = sketch_call(sketch, TREE_ROOT, nodes[0].function, CALLS, 0);
    for (const struct link *link = chain; link < chain + MOST_LINKS && link->name; link++) {
        const struct source *source = !link->file ? NULL : *link->file == 'a' ? app : loop;
        if (link->file && *link->file == '/')
            source = sketch_source(link->file, NULL);
        const uint32_t function = sketch_function(sketch, link->name, source, 0);
        node = sketch_call(sketch, node, function, link->usual ? CALLS : 1,
                           ((CALLS - 1) * link->usual + link->slow) * MS);
        nodes[count] =
            (struct slow_node){ count - 1, function, link->slow * MS, 0, link->suspended * MS };
        count++;
    }
    sketch_slow_call(sketch_finish(sketch), (struct slow_call){ .number = 1 }, nodes, count);
    return sketch;
}

static struct compared_call first_call_of(const struct snapshot *snapshot)
{
    struct usual_index index;
    struct compared_call compared;
    ck_assert(usual_index_build(&index, snapshot));
    ck_assert(usual_call_compare(&compared, &index, &snapshot->slow_calls[0]));
    usual_index_free(&index);
    return compared;
}

START_TEST(cause_is_what_a_programmer_would_name)
{
    const struct snapshot *snapshot = chain_profile(cases[_i].chain);
    struct compared_call compared = first_call_of(snapshot);
    ck_assert_str_eq(slow_cause_name(slow_cause_of(&compared, snapshot), snapshot),
                     cases[_i].cause);
    usual_call_free(&compared);
}
END_TEST

START_TEST(preemption_is_blamed_only_if_it_dwarfs_the_growth)
{
    struct snapshot *snapshot = chain_profile(cases[0].chain);
    snapshot->slow_calls[0].parts_ns[PART_PREEMPTED] = (_i ? 1000 : 200) * (uint64_t)MS;
    struct compared_call compared = first_call_of(snapshot);
    ck_assert_str_eq(slow_cause_name(slow_cause_of(&compared, snapshot), snapshot),
                     _i ? "(preempted)" : "c");
    usual_call_free(&compared);
}
END_TEST

/* `top` has two callers and calls itself. Its callee `small` is not in the slow call's tree. */
START_TEST(usual_call_averages_the_other_outermost_calls_on_the_wall_clock)
{
    struct snapshot *sketch = sketch_new();
    const struct source *app = sketch_source("app", NULL);
    const uint32_t top = sketch_function(sketch, "top", app, 1);
    const uint32_t work = sketch_function(sketch, "work", app, 2);
    const uint32_t small = sketch_function(sketch, "small", app, 3);
    const uint32_t first = sketch_call(sketch, TREE_ROOT, top, 3, 0);
    sketch_call(sketch, first, work, 3, 70 * (uint64_t)MS);
    sketch_call(sketch, first, top, 9, 20 * (uint64_t)MS);
    const uint32_t second =
        sketch_call(sketch, sketch_call(sketch, TREE_ROOT, small, 1, MS), top, 2, 0);
    sketch_call(sketch, second, work, 2, 20 * (uint64_t)MS);
    sketch_call(sketch, second, small, 2, 20 * (uint64_t)MS);
    sketch_detail(sketch_finish(sketch), CONTENT_WAITING);
    const struct slow_node nodes[] = { { .function = top },
                                       { 0, work, 50 * (uint64_t)MS, 5 * (uint64_t)MS, 0 } };
    sketch_slow_call(sketch, (struct slow_call){ .number = 1 }, nodes, ARRAY_LENGTH(nodes));

    struct snapshot *on_cpu = snapshot_copy_on_cpu_clock(sketch);
    ck_assert(on_cpu);
    struct compared_call compared = first_call_of(_i ? on_cpu : sketch);
    ck_assert_uint_eq(compared.paths[0].usual_total_ns, 20 * (uint64_t)MS);
    ck_assert_uint_eq(compared.paths[0].usual_own_ns, 10 * (uint64_t)MS);
    ck_assert_uint_eq(compared.paths[1].usual_total_ns, 10 * (uint64_t)MS);
    ck_assert_uint_eq(compared.usual_parts_ns[PART_WAITING], 2 * (uint64_t)MS);
    ck_assert_uint_eq(compared.usual_parts_ns[PART_RUNNING], 18 * (uint64_t)MS);
    ck_assert_uint_eq(compared.usual_elapsed_ns, COLUMN_ABSENT);
    usual_call_free(&compared);
    snapshot_free(on_cpu);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, cause_is_what_a_programmer_would_name, 0, ARRAY_LENGTH(cases));
    tcase_add_loop_test(tests, preemption_is_blamed_only_if_it_dwarfs_the_growth, 0, 2);
    tcase_add_loop_test(tests, usual_call_averages_the_other_outermost_calls_on_the_wall_clock, 0,
                        2);
}
