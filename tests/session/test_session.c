/* A run while it lasts: open calls, pausing, resuming in mid-stack and resetting. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "cli/options.h"
#include "session/session.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"

/* In the script, arrive() tells the test so, and halt() then waits for it too. */
static const char prelude[] = "local probe = require 'probe'\n"
                              "local from_test = io.open 'to_script'\n"
                              "local to_test = io.open('from_script', 'w')\n"
                              "local function arrive() to_test:write 'x':flush() end\n"
                              "local function halt() arrive() from_test:read(1) end\n"
                              "local function work() end\n"
                              "local function times(n) for _ = 1, n do work() end end\n";

static struct settings options;
static struct session *session;
static int to_script, from_script;

static void await_arrival(void)
{
    char byte;
    ck_assert_int_eq(read(from_script, &byte, 1), 1);
}

static void let_go(void)
{
    ck_assert_int_eq(write(to_script, "x", 1), 1);
}

static void run_to_next_arrival(void)
{
    let_go();
    await_arrival();
}

/* Returns at the script's first arrival. */
static void start(const char *option, const char *code)
{
    static const char *words[] = { "luatop", NULL, "s.lua", NULL };
    words[1] = option;
    write_file("s.lua", text_of("%s%s", prelude, code));
    output_of("mkfifo to_script from_script");
    struct error error;
    ck_assert(options_parse(&options, ARRAY_LENGTH(words) - 1, (char **)words, &error));
    session = session_start(&options, false, NULL, &error);
    ck_assert_msg(session, "%s", error.text);
    to_script = open("to_script", O_WRONLY | O_CLOEXEC);
    from_script = open("from_script", O_RDONLY | O_CLOEXEC);
    await_arrival();
}

/* Valid until the next call. */
static const struct snapshot *now(void)
{
    static struct snapshot *latest;
    snapshot_free(latest);
    latest = session_snapshot(session, false);
    assert_sound(latest);
    return latest;
}

static uint64_t calls_of(const char *name)
{
    const struct function *function = find_row(now(), name);
    return function ? function->metrics[METRIC_CALLS] : 0;
}

static uint64_t exclusive_of(const char *name)
{
    const struct function *function = find_row(now(), name);
    return function ? function->metrics[METRIC_EXCL] : 0;
}

static void await_stack(const char *names)
{
    for (unsigned tries = 0; strcmp(stack_of(now()), names) != 0;)
        wait_a_moment(&tries, text_of("the stack is %s, not %s", names, stack_of(now())));
}

/* For the tests of what must not grow meanwhile. */
static void let_time_pass(uint64_t ms)
{
    const uint64_t until_ns = now()->elapsed_ns + ms * NS_PER_MS;
    WAIT_UNTIL(now()->elapsed_ns > until_ns);
}

static void await_end(void)
{
    WAIT_UNTIL(session_status(session).state >= RUN_EXITED);
    ck_assert_uint_eq(now()->notices, 0);
    ck_assert_uint_eq(now()->stack_depth, 0);
}

static void finish(void)
{
    close(to_script);
    await_end();
    ck_assert_int_eq(session_finish(session, false), 0);
}

static void kill_script(void)
{
    session_signal(session, SIGKILL);
    await_end();
    ck_assert_int_eq(session_finish(session, false), 128 + SIGKILL);
}

#define SPIN "local function spin() arrive() while true do end end\n"

/* Ways to be in a call that makes no event: the code, the stack, and the function on top. */
static const struct {
    const char *code, *stack, *top;
} silences[] = {
    { SPIN "halt() spin()", "<main> spin", "spin" },
    { SPIN "local function inner() halt() spin() end\n"
           "local function outer() coroutine.resume(coroutine.create(inner)) end\n"
           "coroutine.resume(coroutine.create(outer))",
      "<main> coroutine.resume outer coroutine.resume inner spin", "spin" },
    { SPIN "debug.sethook(work, 'c') halt() spin()", "<main> spin", "spin" },
    { "halt() halt()", "<main> halt file:read", "file:read" },
};

START_TEST(open_call_grows_without_events)
{
    start("--batch", silences[_i].code);
    run_to_next_arrival();
    await_stack(silences[_i].stack);
    WAIT_UNTIL(exclusive_of(silences[_i].top) > 40 * NS_PER_MS);
    ck_assert_uint_gt(row(now(), silences[_i].top)->metrics[METRIC_MAX], 20 * NS_PER_MS);
    kill_script();
}
END_TEST

START_TEST(reset_restarts_an_open_call)
{
    start("--batch", silences[_i].code);
    run_to_next_arrival();
    await_stack(silences[_i].stack);
    WAIT_UNTIL(exclusive_of(silences[_i].top) > 20 * NS_PER_MS);
    const uint64_t before_ns = clock_monotonic_ns();
    session_reset(session);
    WAIT_UNTIL(exclusive_of(silences[_i].top) > 10 * NS_PER_MS);
    const struct snapshot *profile = now();
    ck_assert_uint_le(profile->total_ns, clock_monotonic_ns() - before_ns);
    ck_assert_uint_eq(profile->calls, 0);
    ck_assert_uint_eq(profile->resets, 1);
    ck_assert_uint_eq(row(profile, "<main>")->metrics[METRIC_INCL], profile->total_ns);
    ck_assert_str_eq(stack_of(profile), silences[_i].stack);
    kill_script();
}
END_TEST

START_TEST(pause_stops_an_open_call_and_resuming_restarts_it)
{
    start("--batch", silences[_i].code);
    run_to_next_arrival();
    await_stack(silences[_i].stack);
    session_collect(session, false);
    ck_assert(!session_status(session).collecting);
    const uint64_t total_ns = now()->total_ns;
    let_time_pass(40);
    ck_assert_uint_eq(now()->total_ns, total_ns);

    const uint64_t before_ns = clock_monotonic_ns();
    session_collect(session, true);
    WAIT_UNTIL(now()->total_ns > total_ns + 10 * NS_PER_MS);
    const uint64_t grown_ns = now()->total_ns - total_ns;
    ck_assert_uint_le(grown_ns, clock_monotonic_ns() - before_ns);
    kill_script();
}
END_TEST

START_TEST(resuming_finds_a_loop_without_calls)
{
    start("--paused", silences[_i].code);
    run_to_next_arrival();
    ck_assert_uint_eq(snapshot_row_count(now()), 0);
    let_time_pass(10);
    session_collect(session, true);
    await_stack(silences[_i].stack);
    WAIT_UNTIL(exclusive_of("spin") > 10 * NS_PER_MS);
    ck_assert_uint_eq(calls_of("spin"), 0);
    kill_script();
}
END_TEST

/* Ways to run `steps`, which halts between bursts of 1, 20, 300 and 4000 calls. */
static const struct {
    const char *code, *stack;
} settings[] = {
    { "steps()", "<main> steps halt file:read" },
    { "coroutine.resume(coroutine.create(steps))", "<main> coroutine.resume steps halt file:read" },
    { "debug.sethook(function() end, 'l') steps() assert(debug.gethook())",
      "<main> steps halt file:read" },
    { "local function loop() probe.on_main(steps) end\n"
      "coroutine.resume(coroutine.create(loop))",
      "<main> coroutine.resume loop probe.on_main steps halt file:read" },
};

static void start_steps(int setting)
{
    start("--batch",
          text_of("local function steps()\n"
                  "  times(1) halt() times(20) halt() times(300) halt() times(4000) halt()\n"
                  "end\n%s",
                  settings[setting].code));
}

START_TEST(calls_during_a_pause_are_not_counted)
{
    start_steps(_i);
    session_collect(session, false);
    run_to_next_arrival();
    ck_assert_uint_eq(calls_of("work"), 1);
    session_collect(session, true);
    run_to_next_arrival();
    ck_assert_uint_eq(calls_of("work"), 301);
    /* Lua does not record at which frame a callback entered a waiting thread. */
    if (!strstr(settings[_i].code, "on_main"))
        await_stack(settings[_i].stack);
    ck_assert_uint_eq(calls_of("steps"), 1);
    session_collect(session, false);
    run_to_next_arrival();
    ck_assert_uint_eq(calls_of("work"), 301);
    finish();
}
END_TEST

START_TEST(reset_counts_from_there)
{
    start_steps(_i);
    run_to_next_arrival();
    session_reset(session);
    ck_assert_uint_eq(calls_of("work"), 0);
    run_to_next_arrival();
    run_to_next_arrival();
    await_stack(settings[_i].stack);
    ck_assert_uint_eq(calls_of("work"), 4300);
    ck_assert_uint_eq(calls_of("steps"), 0);
    finish();
}
END_TEST

START_TEST(resuming_reaches_coroutines_born_before_and_during_the_pause)
{
    start("--batch", "local function worker() while true do times(coroutine.yield()) end end\n"
                     "local function hire() local co = coroutine.wrap(worker) co() return co end\n"
                     "local old, dropped = hire(), hire()\n"
                     "halt()\n"
                     "dropped = nil collectgarbage()\n"
                     "local young = hire() old(1) young(1)\n"
                     "for _ = 1, 1000 do hire() end collectgarbage()\n"
                     "halt()\n"
                     "old(20) young(300) hire()(4000)\n"
                     "halt()\n");
    session_collect(session, false);
    run_to_next_arrival();
    session_collect(session, true);
    run_to_next_arrival();
    ck_assert_uint_eq(calls_of("work"), 4320);
    ck_assert_uint_eq(calls_of("worker"), 3);
    finish();
}
END_TEST

START_TEST(file_edited_during_a_pause_lends_no_names_or_text)
{
    write_file("m.lua", "local function right() end return right");
    start("--paused", "local right = dofile 'm.lua' halt() right() halt()");
    /* Files are dated by a coarse clock. */
    let_time_pass(20);
    write_file("m.lua", "local function wrong() end return wrong");
    write_file("s.lua", "edited");
    session_collect(session, true);
    run_to_next_arrival();
    ck_assert_str_eq(row(now(), "m.lua:1")->name, "right");
    ck_assert(!row(now(), "m.lua:1")->source->text);
    ck_assert(!row(now(), "<main>")->source->text);
    finish();
}
END_TEST

START_TEST(lost_hook_is_told_while_the_script_runs)
{
    start("--batch", SPIN "probe.raw_hook(0) spin()");
    WAIT_UNTIL(now()->notices == NOTICE_HOOK_LOST);
    /* Time from before the loss may still be charged, once the scheduler's account shows it. */
    const uint64_t lost_by_ns = now()->elapsed_ns;
    let_time_pass(40 + 2 * lost_by_ns / NS_PER_MS);
    ck_assert_uint_le(now()->total_ns, lost_by_ns);
    ck_assert_uint_eq(now()->stack_depth, 0);
    session_signal(session, SIGKILL);
}
END_TEST

START_TEST(heap_and_state_follow_the_script)
{
    start("--batch", "halt() KEPT = ('x'):rep(8000000) halt()");
    ck_assert_uint_lt(now()->heap_bytes, 1000000);
    run_to_next_arrival();
    WAIT_UNTIL(now()->heap_bytes > 8000000);
    session_signal(session, SIGSTOP);
    WAIT_UNTIL(session_status(session).state == RUN_STOPPED);
    session_signal(session, SIGCONT);
    WAIT_UNTIL(session_status(session).state == RUN_RUNNING);
    finish();
}
END_TEST

START_TEST(generated_program_survives_any_pauses_and_resets)
{
    output_of("$LUA \"$SOURCE/tests/lua/generate.lua\" %d >program.lua", _i);
    const struct outcome plain = run_command("$LUA program.lua 8");
    start("--batch", "io.stderr = io.open('err', 'w')\n"
                     "local out = io.open('out', 'w')\n"
                     "function print(line) out:write(line, '\\n') end\n"
                     "arg[1] = 8 arrive() dofile 'program.lua'\n");
    uint64_t random = (uint64_t)_i;
    while (session_status(session).state < RUN_EXITED) {
        session_collect(session, random_below(&random, 2));
        if (random_below(&random, 4) == 0)
            session_reset(session);
        if (random_below(&random, 4) == 0)
            ck_assert_uint_eq(now()->notices, 0);
        nanosleep(&(struct timespec){ .tv_nsec = random_below(&random, 300000) }, NULL);
    }
    finish();
    assert_same_text("the program", read_file("out"), plain.out);
}
END_TEST

void add_tests(TCase *tests)
{
    const int loops = ARRAY_LENGTH(silences) - 1; /* the last one is blocked in C */
    tcase_add_loop_test(tests, open_call_grows_without_events, 0, ARRAY_LENGTH(silences));
    tcase_add_loop_test(tests, reset_restarts_an_open_call, 0, ARRAY_LENGTH(silences));
    tcase_add_loop_test(tests, pause_stops_an_open_call_and_resuming_restarts_it, 0,
                        ARRAY_LENGTH(silences));
    tcase_add_loop_test(tests, resuming_finds_a_loop_without_calls, 0, loops);
    tcase_add_loop_test(tests, calls_during_a_pause_are_not_counted, 0, ARRAY_LENGTH(settings));
    tcase_add_loop_test(tests, reset_counts_from_there, 0, ARRAY_LENGTH(settings));
    tcase_add_test(tests, resuming_reaches_coroutines_born_before_and_during_the_pause);
    tcase_add_test(tests, file_edited_during_a_pause_lends_no_names_or_text);
    tcase_add_test(tests, lost_hook_is_told_while_the_script_runs);
    tcase_add_test(tests, heap_and_state_follow_the_script);
    tcase_add_loop_test(tests, generated_program_survives_any_pauses_and_resets, 0, 6);
}
