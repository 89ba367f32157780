/* Sampled times against those that scripts measure themselves, however the scheduler behaves. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "os/cpus.h"
#include "sample/time_split.h"
#include "support/sampled.h"
#include "support/suite.h"

#define UNPROMPT "'" BUILD_DIR "/tests/sample/unprompt'"

static const struct snapshot *profile;

/* Returns what the script printed. */
static const char *sample(const char *launcher, const char *arguments)
{
    const struct outcome outcome =
        run_command("%s $LUATOP -b -m sample -o p.luatop %s", launcher, arguments);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    profile = read_profile("p.luatop");
    return outcome.out;
}

static double seconds_of(const char *name, enum metric metric)
{
    return seconds_in(profile, name, metric);
}

static const char *const ways[] = { "timer", "pipe", "socket" };

START_TEST(bursts_get_their_processor_time)
{
    test_needs("lua-cqueues and lua-socket", "$LUA -l cqueues -l socket -e ''");
    const struct cpus cpus = cpus_allowed();
    skip_unless(_i % 2 == 0 || cpus_count_others(&cpus, cpus_current()) > 0,
                "needs two processors");
    char *rest;
    const double first = strtod(
        sample(_i % 2 ? UNPROMPT : "",
               text_of("--rate 1000 \"$SOURCE/tests/sample/bursts.lua\" %s 2 80000", ways[_i / 2])),
        &rest);
    const double both = first + strtod(rest, NULL);
    const double sampled = seconds_of("first", METRIC_INCL) + seconds_of("second", METRIC_INCL);
    ck_assert_msg(sampled > both * 0.8 && sampled < both * 1.2, "%f s, not %f s, in:\n%s", sampled,
                  both, describe_samples(profile));
    ck_assert_double_eq_tol(seconds_of("first", METRIC_INCL), first, both * 0.15);
    ck_assert_double_le(seconds_of("second", METRIC_WAIT), both * 0.02);
}
END_TEST

START_TEST(preempted_time_is_nobody_s)
{
    write_file("s.lua",
               "local function compute() repeat for _ = 1, 1e5 do end until os.clock() > 0.4 end\n"
               "compute() print(os.clock())");
    const char *one_core = text_of("taskset -c %d", cpus_current());
    start_command("exec %s $LUA -e 'while true do end'", one_core);
    const double used = strtod(sample(one_core, "s.lua"), NULL);
    ck_assert_double_eq_tol(seconds_of("compute", METRIC_INCL), used, used * 0.1);
    ck_assert_double_eq_tol((double)profile->cpu_ns / NS_PER_SECOND, used, used * 0.1);
    ck_assert_double_ge((double)profile->preempted_ns / NS_PER_SECOND, used / 2);
}
END_TEST

START_TEST(sleep_is_waiting)
{
    write_file("s.lua", "os.execute('sleep 0.5')");
    sample("", "s.lua");
    ck_assert_double_ge(seconds_of("os.execute", METRIC_WAIT), 0.4);
    ck_assert_double_le(
        seconds_of("os.execute", METRIC_EXCL) - seconds_of("os.execute", METRIC_WAIT), 0.05);
}
END_TEST

/* A hypervisor takes a quarter of the time of a thread that never sleeps. */
START_TEST(stolen_time_is_not_waiting)
{
    struct time_split split = { .last.turns = 1 };
    struct observation seen = { ACTIVITY_RUNNING, split.last, false, 0 };
    for (int i = 0; i < 100; i++) {
        seen.account.cpu_ns += 3000;
        seen.account.turns++;
        const bool was_awake = time_split_is_awake(&split);
        const struct time_parts parts = time_split_advance(&split, &seen, 4000);
        ck_assert_uint_eq(parts.running_ns, 3000);
        ck_assert(!was_awake || (parts.preempted_ns == 1000 && parts.waiting_ns == 0));
    }
    ck_assert(time_split_is_awake(&split));
}
END_TEST

START_TEST(split_neither_makes_nor_loses_time)
{
    uint64_t random = (uint64_t)_i, wall_ns = 0, given_ns = 0;
    struct time_split split = { 0 };
    struct observation seen = { 0 };
    for (int i = 0; i < 10000; i++) {
        const uint64_t interval_ns = hash_jitter(&random, 2000);
        seen.activity =
            (enum activity)(hash_jitter(&random, 600) % (i & 64 ? ACTIVITY_STOPPED + 1 : 2));
        seen.account.cpu_ns += hash_jitter(&random, 1000);
        seen.account.delay_ns += hash_jitter(&random, 800);
        seen.account.turns += hash_jitter(&random, 2) - 1;
        const struct time_parts parts = time_split_advance(&split, &seen, interval_ns);
        wall_ns += interval_ns;
        given_ns += parts.running_ns + parts.waiting_ns + parts.preempted_ns + parts.stopped_ns;
        ck_assert(given_ns <= wall_ns && given_ns + split.held_ns == wall_ns);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bursts_get_their_processor_time, 0, 2 * ARRAY_LENGTH(ways));
    tcase_add_test(tests, preempted_time_is_nobody_s);
    tcase_add_test(tests, sleep_is_waiting);
    tcase_add_test(tests, stolen_time_is_not_waiting);
    tcase_add_loop_test(tests, split_neither_makes_nor_loses_time, 0, 4);
}
