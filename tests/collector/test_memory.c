/* --memory, against collectgarbage("count"). */
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    SEEDS = 6
};

static const char *const modes[] = { "calls", "lines", "opcodes" };

/*
 * measure(f) prints by how much f grows the heap. Nothing is collected meanwhile, and the stack and
 * the string table have grown beforehand.
 */
static const char prelude[] =
    "collectgarbage 'stop'\n"
    "local function deepen(n) return n > 0 and deepen(n - 1) and n end deepen(200)\n"
    "local names = {} for i = 1, 5000 do names[i] = 'name' .. i end\n"
    "local function bytes() return math.tointeger(collectgarbage 'count' * 1024) end\n"
    "local function measure(f) local before = bytes() f() print(bytes() - before) end\n";

/* Returns the numbers that the script prints. */
static const char *run(const char *mode, const char *code)
{
    write_file("s.lua", text_of("%s%s", prelude, code));
    const char *printed = output_of(PROFILED " --mode %s --memory s.lua", mode);
    ck_assert_uint_eq(saved_profile()->notices, 0);
    return printed;
}

static uint64_t printed_at(const char *printed, unsigned line)
{
    for (; line > 0; line--)
        printed = strchr(printed, '\n') + 1;
    return number_in(printed, 0);
}

/* Of the function and all that it calls. */
static uint64_t sum_beneath(const struct snapshot *profile, const char *name, enum metric metric)
{
    const struct function *function = row(profile, name);
    uint64_t sum = 0;
    for (uint32_t node = 1; node < profile->node_count; node++) {
        uint32_t above = node;
        while (above && &profile->functions[profile->nodes[above].function] != function)
            above = profile->nodes[above].parent;
        if (above)
            sum += snapshot_node_metric(profile, node, metric);
    }
    return sum;
}

/* None of these frees or keeps anything. With 0 for `allocs`, their number is Lua's own business.
 */
static const struct {
    const char *code;
    unsigned allocs;
} makers[] = {
    { "for _ = 1, 100000 do local _ = {} end", 100000 },
    { "for i = 1, 1000 do local _ = { i, i, x = i } end", 3000 },
    { "for i = 1, 1000 do local _ = function() return i end end", 2000 },
    { "local t = {} for i = 1, 1 << 16 do t[i] = i end", 1 + 17 },
    { "for i = 1, 500 do local _ = 'short' .. i + 0.5 end", 1000 },
    { "local s = '0123456789012345678901234567890123456789' for _ = 1, 999 do s = s .. s:sub(1, 0) "
      ".. 'name1' end",
      0 },
    { "for _ = 1, 100 do coroutine.wrap(function() local _ = {} coroutine.yield() end)() end", 0 },
    /* The size needs more bits than a record's first word has. */
    { "local s = ('x'):rep(1 << 20) s = s .. s .. s .. s .. s .. s s = s .. s .. s .. s .. s .. s "
      "s = s .. s .. s .. s",
      0 },
    /* A luaL_Buffer's space is no part of Lua's heap, when it is new or when it grows. */
    { "for n = 1000, 1100 do local _ = ('x'):rep(n) end", 0 },
    { "local _ = table.concat(names) local _ = table.concat(names, ' '):gsub('.', '%0%0')", 0 },
};

START_TEST(allocations_are_what_lua_counts)
{
    const size_t maker = (size_t)_i / ARRAY_LENGTH(modes);
    const char *printed =
        run(modes[_i % ARRAY_LENGTH(modes)], text_of("local _ = ('x'):rep(5000)\n"
                                                     "local function make() %s end measure(make)",
                                                     makers[maker].code));
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(sum_beneath(profile, "make", METRIC_LIVE), 0);
    ck_assert_uint_eq(sum_beneath(profile, "make", METRIC_ALLOC), printed_at(printed, 0));
    if (makers[maker].allocs)
        ck_assert_uint_eq(sum_beneath(profile, "make", METRIC_ALLOCS), makers[maker].allocs);
}
END_TEST

START_TEST(block_goes_whole_to_another_function_that_grows_it)
{
    const char *printed =
        run("calls", "local t = {}\n"
                     "local function first() for i = 1, 1024 do t[i] = i end end\n"
                     "local function second() t[1025] = 0 end\n"
                     "measure(first) measure(second)\n");
    const struct snapshot *profile = saved_profile();
    const uint64_t small = printed_at(printed, 0), large = small + printed_at(printed, 1);
    ck_assert_uint_eq(row(profile, "first")->metrics[METRIC_ALLOC], small);
    ck_assert_uint_eq(row(profile, "first")->metrics[METRIC_LIVE], 0);
    ck_assert_uint_eq(row(profile, "second")->metrics[METRIC_ALLOC], large);
    ck_assert_uint_eq(row(profile, "second")->metrics[METRIC_LIVE], large);
    ck_assert_uint_eq(row(profile, "second")->metrics[METRIC_ALLOCS], 1);
}
END_TEST

static const char *const gc_modes[] = { "incremental", "generational" };

/*
 * The arguments of `loop` keep its stack large. Otherwise the gc may shrink the stack so far that
 * `churn` has to grow it, and then owns it.
 */
START_TEST(live_bytes_find_the_leak_and_its_path)
{
    const char *printed =
        run(modes[_i % ARRAY_LENGTH(modes)],
            text_of("local function new(next) return { next, 2, 3 } end\n"
                    "local function one() new() end measure(one)\n"
                    "collectgarbage 'restart' collectgarbage '%s'\n"
                    "local function leak() kept = new(kept) end kept = false\n"
                    "local function churn() for _ = 1, 50 do new() end end\n"
                    "local function loop(...) for _ = 1, 4000 do churn() leak() end end\n"
                    "loop(table.unpack(names, 1, 100))\n"
                    "collectgarbage() collectgarbage()\n",
                    gc_modes[_i % ARRAY_LENGTH(gc_modes)]));
    const struct snapshot *profile = saved_profile();
    const uint64_t size = printed_at(printed, 0);
    ck_assert_uint_eq(row(profile, "new")->metrics[METRIC_LIVE], 4000 * size);
    ck_assert_uint_eq(sum_beneath(profile, "leak", METRIC_LIVE), 4000 * size);
    ck_assert_uint_eq(sum_beneath(profile, "churn", METRIC_LIVE), 0);
    ck_assert_uint_ge(sum_beneath(profile, "churn", METRIC_ALLOC), 200000 * size);
}
END_TEST

/* Each ends a script whose last act was to print the size of the heap. */
static const char *const endings[] = { "", "os.exit(0)", "os.exit(0, true)" };

/*
 * What no function owns can only be what was there before the script began. After a collection, all
 * of the heap is live but the state's own block and the strings that Lua never frees.
 */
START_TEST(generated_programs_heap_is_accounted_for)
{
    const uint64_t printing_bytes = 200, fixed_bytes = 3000;
    output_of("$LUA \"$SOURCE/tests/lua/generate.lua\" %d >program.lua", _i);
    write_file("s.lua",
               text_of("local before = collectgarbage 'count' * 1024\n"
                       "dofile 'program.lua' %s collectgarbage 'stop'\n"
                       "local out = io.open('heap', 'w')\n"
                       "out:write(before // 1 | 0, ' ', collectgarbage 'count' * 1024 | 0)\n"
                       "out:flush() %s\n",
                       _i % 2 ? "collectgarbage()" : "", endings[_i / 2 % ARRAY_LENGTH(endings)]));
    ck_assert_int_eq(
        run_command(PROFILED " --memory --mode %s s.lua", modes[_i % ARRAY_LENGTH(modes)]).status,
        0);
    const struct snapshot *profile = saved_profile();
    const uint64_t before = number_in(read_file("heap"), 0), heap = number_in(read_file("heap"), 1);
    uint64_t live_bytes = 0;
    for (size_t i = 0; i < profile->function_count; i++)
        live_bytes += profile->functions[i].metrics[METRIC_LIVE];
    ck_assert_uint_ge(profile->heap_bytes, heap);
    ck_assert_uint_le(profile->heap_bytes, heap + printing_bytes);
    ck_assert_uint_le(live_bytes, profile->heap_bytes - before / 2);
    const uint64_t unowned_bytes = snapshot_node_metric(profile, 0, METRIC_LIVE);
    ck_assert_uint_le(unowned_bytes, before);
    ck_assert_uint_le(live_bytes + unowned_bytes, profile->heap_bytes);
    if (_i % 2)
        ck_assert_uint_ge(live_bytes + unowned_bytes, profile->heap_bytes - fixed_bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, allocations_are_what_lua_counts, 0,
                        ARRAY_LENGTH(makers) * ARRAY_LENGTH(modes));
    tcase_add_test(tests, block_goes_whole_to_another_function_that_grows_it);
    tcase_add_loop_test(tests, live_bytes_find_the_leak_and_its_path, 0,
                        ARRAY_LENGTH(modes) * ARRAY_LENGTH(gc_modes));
    tcase_add_loop_test(tests, generated_programs_heap_is_accounted_for, 0, seed_count(SEEDS));
}
