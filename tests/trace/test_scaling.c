/* Scripts whose cost under luatop must grow with their size, and not with its square. */
#include <sys/resource.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

enum {
    SMALL = 2000,
    GROWTH = 16,
};

static const char prelude[] =
    "local n = tonumber(arg[1])\n"
    "local function counted() end\n"
    "local function pause() counted() coroutine.yield() end\n"
    "local function walk(left) if left > 0 then pause() walk(left - 1) pause() end end\n"
    "local function from(count, resume)\n"
    "  local resumers = {}\n"
    "  for i = 1, count do resumers[i] = load('(...)()', '=resumer' .. i) end\n"
    "  for i = 1, 2 * n do resumers[i % count + 1](resume) end\n"
    "end\n"
    "local function distinct(body)\n"
    "  local lines = { 'local f, pause, counted = {}, ...' }\n"
    "  for i = 1, n do lines[i + 1] = ('f[%d] = function() %s end'):format(i, body:format(i + 1)) "
    "end\n"
    "  local f = load(table.concat(lines, '\\n') .. ' return f')(pause, counted)\n"
    "  f[n + 1] = function() end\n"
    "  return f[1]\n"
    "end\n";

/* Each calls `counted` 2n times. */
static const char *const scripts[] = {
    "from(2, coroutine.wrap(function() walk(n) end))",
    "from(7, coroutine.wrap(function() walk(n) end))",
    "from(2, coroutine.wrap(distinct 'pause() f[%d]() pause()'))",
    "from(2, coroutine.wrap(distinct 'pause() pause() return f[%d]()'))",
    "local f = distinct 'counted() return f[%d]()' f() f()",

    "local inner = coroutine.wrap(function() walk(n) end)\n"
    "local function relay() while true do inner() coroutine.yield() end end\n"
    "from(3, coroutine.wrap(relay))",

    "local f = distinct 'pause() f[%d]()'\n"
    "local one, other = coroutine.wrap(f), coroutine.wrap(f)\n"
    "for _ = 1, n do one() other() end",

    /* Every resumer is new, so the tree fills up. */
    "from(2 * n, coroutine.wrap(function() walk(n) end))",
};

static double processor_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double cost_at(unsigned size)
{
    const double before = processor_seconds();
    ck_assert_int_eq(run_command(PROFILED " s.lua %u", size).status, 0);
    const double cost = processor_seconds() - before;
    ck_assert_uint_eq(row(saved_profile(), "counted")->metrics[METRIC_CALLS], 2 * (uint64_t)size);
    return cost;
}

START_TEST(cost_grows_in_proportion)
{
    write_file("s.lua", text_of("%s%s\n", prelude, scripts[_i]));
    const double small = cost_at(SMALL);
    ck_assert_double_lt(cost_at(SMALL * GROWTH), 3 * GROWTH * small);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, cost_grows_in_proportion, 0, ARRAY_LENGTH(scripts));
}
