/* Waiting, the CPU clock, the gc and the time of calling lines, on the screen. */
#include <string.h>

#include "base/array.h"
#include "support/command.h"
#include "support/screen.h"
#include "support/sketch.h"
#include "support/suite.h"

#define MS UINT64_C(1000000)

enum {
    SERVER_MAIN = FUNCTION_FIRST_REAL,
    SERVER_POLL,
    SERVER_HANDLE,
    SERVER_GSUB,
    SERVER_RELEASE,
};

/* The call paths. */
enum {
    POLL_NODE = 2,
    GSUB_NODE = 4,
    GC_NODE = 5,
};

/* Of 2.00 s, 1.20 s are spent waiting, all in `poll`. The gc takes 200 ms with its finalizer. */
static struct snapshot *server_with(unsigned contents)
{
    const struct source *source = sketch_source("server.lua", "local function handle(request)\n"
                                                              "  return request:gsub('a-b', '')\n"
                                                              "end\n"
                                                              "local function release() end\n"
                                                              "while true do\n"
                                                              "  local request = poll()\n"
                                                              "  handle(request)\n"
                                                              "end\n");
    struct snapshot *profile = sketch_new();
    profile->command = "lua server.lua";
    sketch_function(profile, "<main>", source, 0);
    sketch_function(profile, "poll", NULL, 0);
    sketch_function(profile, "handle", source, 1);
    sketch_function(profile, "string.gsub", NULL, 0);
    sketch_function(profile, "release", source, 4);
    profile->functions[SERVER_HANDLE].last_line = 3;
    const uint32_t top = sketch_call(profile, TREE_ROOT, SERVER_MAIN, 1, 20 * MS);
    sketch_call(profile, top, SERVER_POLL, 1000, 1300 * MS);
    const uint32_t handle = sketch_call(profile, top, SERVER_HANDLE, 1000, 80 * MS);
    sketch_call(profile, handle, SERVER_GSUB, 1000, 400 * MS);
    sketch_call(profile, sketch_gc(profile, handle, 150 * MS), SERVER_RELEASE, 0, 50 * MS);
    sketch_finish(profile);
    profile->functions[profile->gc_function].metrics[METRIC_MAX] = 3 * MS;
    sketch_detail(profile, contents | CONTENT_WAITING);

    memset(profile->node_metrics[METRIC_WAIT], 0, profile->node_count * sizeof(uint64_t));
    for (size_t i = 0; i < profile->function_count; i++) {
        uint64_t *figures = profile->functions[i].metrics;
        figures[METRIC_WAIT] = figures[METRIC_INCL_WAIT] = 0;
        figures[METRIC_CPU_MAX] = figures[METRIC_MAX];
    }
    snapshot_add(profile, SERVER_POLL, POLL_NODE, METRIC_WAIT, 1200 * MS);
    profile->functions[SERVER_POLL].metrics[METRIC_INCL_WAIT] = 1200 * MS;
    profile->functions[SERVER_MAIN].metrics[METRIC_INCL_WAIT] = 1200 * MS;
    profile->preempted_ns = 0;
    profile->elapsed_ns = 2500 * MS;
    profile->cpu_ns = 1300 * MS;
    profile->gc_ns = 200 * MS;

    static struct line lines[] = {
        { SERVER_HANDLE, 2, .incl_ns = 600 * MS, .c_ns = 400 * MS },
        { SERVER_MAIN, 6, .incl_ns = 1300 * MS, .incl_wait_ns = 1200 * MS, .c_ns = 1300 * MS,
          .c_wait_ns = 1200 * MS },
        { SERVER_MAIN, 7, .incl_ns = 680 * MS },
    };
    if (!(contents & CONTENT_LINES)) {
        profile->lines = lines;
        profile->line_count = ARRAY_LENGTH(lines);
    }
    profile->contents |= CONTENT_CALL_SITES;
    return profile;
}

static struct snapshot *server(void)
{
    return server_with(CONTENT_GC);
}

START_TEST(table_shows_what_waits)
{
    screen_open(server(), 80, 13);
    assert_lines(
        0, 13,
        " luatop  lua server.lua                                     wall clock  running\n"
        " Time 2.50 s  Calls 1.20k/s  Functions 6  Heap 0 B  Overhead 20.0%\n"
        " CPU [█████52.0%]  GC [█    10.0%] 2.0 cycles/s  Max pause 3.00 ms\n"
        " Now\n"
        " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States\n"
        " POSITION     FUNCTION            CALLS AVG-EXCL   ▼EXCL    INCL    WAIT   SHARE\n"
        " [C]          poll                1,000  1.30 ms  1.30 s  1.30 s  1.20 s ░░65.0%\n"
        " [C]          string.gsub         1,000   400 us  400 ms  400 ms         █▍20.0%\n"
        " [luatop]     (garbage collecto…      -        -  150 ms  200 ms         ▌  7.5%\n"
        " server.lua:1 handle              1,000  80.0 us 80.0 ms  680 ms         ▎  4.0%\n"
        " server.lua:4 release                 -        - 50.0 ms 50.0 ms         ▏  2.5%\n"
        " server.lua:0 <main>                  1  20.0 ms 20.0 ms  2.00 s         ▏  1.0%\n"
        " ? Help  q Quit  Enter Callers  / Filter  > Sort  C CPU  t Recent  p Pause\n");
    ck_assert_str_eq(screen_styled(STYLE_ON_WAIT_BAR), "65.");
    screen_open(server(), 120, 13);
    assert_contains(screen_lines(6, 1), " █░░░░░░65.0% ");
    screen_press("2");
    assert_contains(screen_lines(6, 1), " ████████░░░░░░100.0%\n");
    screen_press("3");
    assert_contains(screen_text(), "incl 1.30 s (65.0%)  of which wait 1.20 s\n");
    screen_press("1 End Enter");
    assert_contains(screen_text(), " 1.30 s █░░░░░░░░░░░░  65.0%\n");
    assert_contains(screen_text(), " 680 ms ██████▊        34.0%\n");
}
END_TEST

static void set_wait(struct snapshot *profile, uint64_t wait_ns)
{
    profile->node_metrics[METRIC_WAIT][POLL_NODE] = wait_ns;
    profile->functions[SERVER_POLL].metrics[METRIC_WAIT] = wait_ns;
}

START_TEST(wait_column_takes_room_only_while_it_matters)
{
    static const struct {
        uint64_t wait_ms;
        bool is_shown;
    } steps[] = { { 0, false }, { 30, false }, { 40, true }, { 30, true }, { 10, false } };
    struct snapshot *profile = server();
    set_wait(profile, 0);
    screen_open(profile, 80, 13);
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        set_wait(profile, steps[i].wait_ms * MS);
        screen_update(profile);
        ck_assert_int_eq(strstr(screen_text(), " WAIT ") != NULL, steps[i].is_shown);
        ck_assert_int_eq(strstr(screen_text(), " C CPU ") != NULL, steps[i].is_shown);
        ck_assert_int_eq(strstr(screen_text(), " AVG-INCL ") == NULL, steps[i].is_shown);
    }
    screen_press("m >");
    ck_assert_str_eq(screen_styled(STYLE_SORTED), "▼WAIT");
}
END_TEST

static const struct {
    int width;
    const char *line;
} meter_lines[] = {
    { 110, " CPU [██████████▍    52.0%]  GC [██             10.0%] 2.0 cycles/s  Max pause 3.00 ms"
           "        Preempted 12.0%\n" },
    { 80, " CPU [█████52.0%]  GC [█    10.0%] 2.0/s  Max pause 3.00 ms     Preempted 12.0%\n" },
    { 70, " CPU [█52.0%]  GC [▋10.0%] 2.0/s  Max pause 3.00 ms   Preempted 12.0%\n" },
    { 50, " CPU [█52.0%]  GC [▋10.0%] 2.0/s  Preempted 12.0%\n" },
    { 40, " CPU [█52.0%]           Preempted 12.0%\n" },
    { 20, " CPU [█52.0%]\n" },
};

START_TEST(meters_give_way_whole)
{
    struct snapshot *profile = server();
    profile->preempted_ns = 300 * MS;
    screen_open(profile, meter_lines[_i].width, 24);
    assert_lines(2, 1, meter_lines[_i].line);
}
END_TEST

START_TEST(meters_show_only_what_is_known)
{
    screen_open(server_with(CONTENT_SAMPLES), 80, 24);
    assert_lines(1, 2,
                 " Time 2.50 s  Samples 2,000 (3 discarded)  Functions 6  Heap 0 B\n"
                 " CPU [█████52.0%]  GC [█    10.0%]\n");
    struct snapshot *profile = server_with(0);
    profile->cpu_ns = 4500 * MS;
    profile->preempted_ns = 40 * MS;
    screen_open(profile, 80, 24);
    assert_lines(2, 1, " CPU [████180.0%]\n");
    profile = server();
    profile->functions[profile->gc_function].metrics[METRIC_MAX] = 0;
    screen_open(profile, 80, 24);
    assert_lines(2, 1, " CPU [█████52.0%]  GC [█    10.0%] 2.0 cycles/s\n");
}
END_TEST

START_TEST(meters_follow_the_recent_figures)
{
    struct snapshot *profile = server();
    screen_open(profile, 80, 24);
    for (int i = 0; i < 8; i++) {
        profile->elapsed_ns += 1000 * MS;
        profile->cpu_ns += 100 * MS;
        profile->preempted_ns += 50 * MS;
        profile->gc_cycles += 30;
        profile->total_ns += 100 * MS;
        profile->gc_ns += 100 * MS;
        snapshot_add(profile, profile->gc_function, GC_NODE, METRIC_EXCL, 100 * MS);
        profile->functions[profile->gc_function].metrics[METRIC_LAP_MAX] = 2 * MS;
        profile->functions[profile->gc_function].metrics[METRIC_CPU_LAP_MAX] = 1 * MS;
        screen_update(profile);
    }
    assert_lines(
        2, 1, " CPU [██   20.0%]  GC [███▋ 35.7%] 23/s  Max pause 3.00 ms       Preempted 3.8%\n");
    screen_press("t");
    assert_lines(
        2, 1, " CPU [█    10.0%]  GC [████100.0%] 30/s  Max pause 2.00 ms       Preempted 5.0%\n");
    screen_press("C");
    assert_contains(screen_lines(2, 1), "Max pause 1.00 ms");
}
END_TEST

START_TEST(unresolved_longest_call_is_a_bound)
{
    struct snapshot *profile = server();
    const uint32_t bounded[] = { profile->gc_function, SERVER_GSUB };
    for (size_t i = 0; i < ARRAY_LENGTH(bounded); i++) {
        profile->functions[bounded[i]].metrics[METRIC_MAX] = 7000;
        profile->functions[bounded[i]].metrics[METRIC_MAX_BOUND] = 90000;
    }
    screen_open(profile, 120, 24);
    assert_contains(screen_lines(2, 1), "Max pause <90 us\n");
    assert_contains(screen_lines(7, 1), " 400 ms   <90 us ");
    screen_press("j Enter");
    assert_contains(screen_text(), "  max <90 us  ");
}
END_TEST

static const struct {
    const char *keys, *shown;
} uncounted[] = {
    { "j j j j 2", "    ▾ (garbage collector)           [luatop]          -  150 ms  200 ms " },
    { "j j j j 2", "         release                     server.lua:4      - 50.0 ms 50.0 ms " },
    { "j j j j 3", " calls -  excl 50.0 ms " },
    { "j j j j 4", "      - 50.0 ms            4 ┃ local function release() end\n" },
    { "j j 4", "Lua's garbage collector" },
    { "j j Enter", " handle                server.lua:1      -        -  200 ms " },
    { "j j Enter", " release               server.lua:4      -        - 50.0 ms " },
    { "j j j j Enter", " calls -  excl 50.0 ms (2.5%)  incl 50.0 ms (2.5%)  max - " },
    { "j j j Enter", " <main>                server.lua:0  1,000   680 us  680 ms " },
};

START_TEST(what_cannot_be_counted_is_not_0)
{
    screen_open(server(), 80, 24);
    screen_press(uncounted[_i].keys);
    assert_contains(screen_text(), uncounted[_i].shown);
}
END_TEST

static const struct {
    const char *keys, *on_wall, *on_cpu;
} clock_views[] = {
    { "1", "1.30 ms  1.30 s  1.30 s", "100 us  100 ms   100 us  100 ms" },
    { "p", "1.30 ms  1.30 s  1.30 s", "100 us  100 ms   100 us  100 ms" },
    { "t", "1.30 ms  1.30 s  1.30 s", "100 us  100 ms   100 us  100 ms" },
    { "2", "20.0 ms  2.00 s", "20.0 ms  800 ms" },
    { "3", "\n▏poll ", "\n▏handle " },
    { "Enter", "1.30 ms  1.30 s █", "100 us  100 ms █" },
    { "End 4 End", "1.30 s    6 ┃", "100 ms    6 ┃" },
};

START_TEST(key_switches_the_clock_in_every_view)
{
    screen_open(server(), 80, 24);
    screen_press(clock_views[_i].keys);
    const char *before = screen_text();
    assert_contains(before, clock_views[_i].on_wall);
    screen_press("C");
    assert_contains(screen_text(), clock_views[_i].on_cpu);
    screen_update(server());
    assert_contains(screen_text(), clock_views[_i].on_cpu);
    ck_assert(!strstr(screen_text(), "░") && !strstr(screen_text(), "WAIT"));

    /* Files are converted as they are written, so that a saved profile keeps both clocks. */
    ck_assert_int_eq(ui_report(screen.ui).clock, PROFILE_CLOCK_CPU);
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->total_ns, 2000 * MS);
    screen_click("CPU clock");
    assert_contains(screen_text(), clock_views[_i].on_wall);
    ck_assert_int_eq(ui_report(screen.ui).clock, PROFILE_CLOCK_WALL);
}
END_TEST

START_TEST(trend_follows_the_clock)
{
    screen_open(server(), 120, 24);
    assert_contains(screen_styled(STYLE_SELECTED_SPARK), "▇");
    screen_press("j k C");
    assert_contains(screen_styled(STYLE_SELECTED_SPARK), "▃");
}
END_TEST

START_TEST(changes_follow_the_clock)
{
    struct snapshot *base = server(), *now = server();
    snapshot_add(now, SERVER_POLL, POLL_NODE, METRIC_EXCL, 500 * MS);
    snapshot_add(now, SERVER_POLL, POLL_NODE, METRIC_WAIT, 500 * MS);
    snapshot_add(now, SERVER_GSUB, GSUB_NODE, METRIC_EXCL, 100 * MS);
    now->total_ns += 600 * MS;
    now->functions[SERVER_RELEASE].name = "close";
    now->functions[SERVER_RELEASE].line = 9;
    screen_open(now, 100, 24);
    ui_set_run(screen.ui, &(struct run){ .state = RUN_SAVED });
    ck_assert(ui_compare(screen.ui, base, now));
    assert_contains(screen_lines(4, 1), "Total 2.60 s, was 2.00 s");
    assert_contains(screen_lines(5, 1), " WAIT+/-");
    assert_contains(screen_lines(6, 1), "poll");
    screen_press("j j j");
    assert_contains(screen_styled(STYLE_SELECTED), " gone     -        - ");

    screen_press("C");
    assert_contains(screen_lines(4, 1), "Total 900 ms, was 800 ms");
    assert_contains(screen_lines(6, 1), "string.gsub");
    assert_contains(screen_styled(STYLE_SELECTED), " gone ");
    ck_assert_ptr_eq(ui_report(screen.ui).base, base);
    screen_press("C");
    assert_contains(screen_lines(6, 1), "poll");
}
END_TEST

START_TEST(old_profile_says_why_it_has_one_clock)
{
    screen_open(shop_profile(), 80, 14);
    screen_press("C");
    assert_lines(12, 1, " this profile has no CPU clock: its waits were not recorded\n");
    ck_assert_int_eq(ui_report(screen.ui).clock, PROFILE_CLOCK_WALL);

    screen_open(server(), 80, 14);
    ck_assert(ui_compare(screen.ui, shop_profile(), server()));
    screen_press("C");
    assert_lines(12, 1, " the base profile has no CPU clock: its waits were not recorded\n");
    assert_contains(screen_lines(0, 1), "wall clock");
}
END_TEST

START_TEST(calling_lines_show_without_the_line_hook)
{
    screen_open(server(), 80, 18);
    screen_press("]");
    assert_lines(7, 10,
                 "  CALLS    EXCL    INCL LINE\n"
                 "  1,000 80.0 ms            1 ┃ local function handle(request)\n"
                 "                 600 ms    2 ┃   return request:gsub('a-b', '')\n"
                 "                           3 ┃ end\n"
                 "      - 50.0 ms            4 ┃ local function release() end\n"
                 "                           5 ┃ while true do\n"
                 "                 1.30 s    6 ┃   local request = poll()\n"
                 "                 680 ms    7 ┃   handle(request)\n"
                 "                           8 ┃ end\n"
                 " hot line 1 of 3: line 6\n");
    ck_assert_str_eq(screen_styled(STYLE_HEAT), " 1.30 s");
    screen_press("C ]");
    assert_lines(16, 1, " hot line 1 of 3: line 2\n");
    ck_assert_str_eq(screen_styled(STYLE_HEAT), " 600 ms");

    screen_open(server_with(CONTENT_SAMPLES), 100, 18);
    screen_press("] ]");
    assert_lines(7, 3,
                 "    EXCL  C-TIME    INCL LINE\n"
                 " 80.0 ms                    1 ┃ local function handle(request)\n"
                 "          400 ms  600 ms    2 ┃   return request:gsub('a-b', '')\n");
    screen_press("? End");
    ck_assert(strstr(screen_text(), " C-TIME ") && !strstr(screen_text(), "HITS"));
}
END_TEST

/* Line 2 has little time of its own, but calls the slow C function. */
START_TEST(counted_lines_rank_by_heat)
{
    static struct line lines[] = {
        { SERVER_HANDLE, 2, 1000, 1 * MS, .c_calls = 1000, .incl_ns = 601 * MS, .c_ns = 400 * MS },
        { SERVER_MAIN, 7, 1000, 10 * MS, .incl_ns = 690 * MS },
    };
    struct snapshot *profile = server_with(CONTENT_LINES);
    profile->lines = lines;
    profile->line_count = ARRAY_LENGTH(lines);
    screen_open(profile, 80, 18);
    screen_press("]");
    assert_lines(
        7, 3,
        "   HITS    EXCL  SHARE    INCL C-CALLS LINE\n"
        "                                          1 ┃ local function handle(request)\n"
        "  1,000 1.00 ms   0.1%  601 ms   1,000    2 ┃   return request:gsub('a-b', '')\n");
    assert_lines(16, 1, " hot line 1 of 2: line 2\n");
    ck_assert_str_eq(screen_styled(STYLE_HEAT), " 601 ms");
}
END_TEST

static const unsigned modes[] = { CONTENT_GC, CONTENT_SAMPLES, CONTENT_GC | SKETCH_TRACED_DETAILS };

START_TEST(random_use_draws_only_text)
{
    struct snapshot *profile = server_with(modes[_i]);
    screen_open(profile, 80, 24);
    ck_assert(ui_compare(screen.ui, server(), server_with(modes[_i])));
    screen_use_at_random(profile, (unsigned)_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, table_shows_what_waits);
    tcase_add_test(tests, wait_column_takes_room_only_while_it_matters);
    tcase_add_loop_test(tests, meters_give_way_whole, 0, ARRAY_LENGTH(meter_lines));
    tcase_add_test(tests, meters_show_only_what_is_known);
    tcase_add_test(tests, meters_follow_the_recent_figures);
    tcase_add_test(tests, unresolved_longest_call_is_a_bound);
    tcase_add_loop_test(tests, what_cannot_be_counted_is_not_0, 0, ARRAY_LENGTH(uncounted));
    tcase_add_loop_test(tests, key_switches_the_clock_in_every_view, 0, ARRAY_LENGTH(clock_views));
    tcase_add_test(tests, trend_follows_the_clock);
    tcase_add_test(tests, changes_follow_the_clock);
    tcase_add_test(tests, old_profile_says_why_it_has_one_clock);
    tcase_add_test(tests, calling_lines_show_without_the_line_hook);
    tcase_add_test(tests, counted_lines_rank_by_heat);
    tcase_add_loop_test(tests, random_use_draws_only_text, 0, ARRAY_LENGTH(modes));
}
