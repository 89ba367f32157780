/* Signals, --duration and the death of luatop, in batch mode. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

/* say(name) makes a file that holds the script's pid; await(name) works until there is one. */
static const char prelude[] = "local probe = require 'probe'\n"
                              "local function say(name)\n"
                              "  io.open('draft', 'w'):write(probe.pid()):close()\n"
                              "  os.rename('draft', name)\n"
                              "end\n"
                              "local function hot() end\n"
                              "local function await(name)\n"
                              "  repeat for _ = 1, 2000 do hot() end until os.rename(name, name)\n"
                              "end\n"
                              "local function before() end\n"
                              "local function after() end\n"
                              "for _ = 1, 11 do before() end\n";

static pid_t hear(const char *name)
{
    WAIT_UNTIL(exists(name));
    return (pid_t)number_in(read_file(name), 0);
}

static pid_t start_script(const char *command, const char *code)
{
    write_file("s.lua", text_of("%s%s", prelude, code));
    return start_command("exec %s s.lua", command);
}

/* For a test's index: luatop alone, or its whole process group. */
static pid_t addressee(pid_t luatop, int to_group)
{
    return to_group ? -luatop : luatop;
}

static const char catches_interrupt[] =
    "print(pcall(function() say 'ready' while true do end end))\n"
    "for _ = 1, 22 do after() end\n"
    "say 'caught' await 'go'\n";

START_TEST(counting_goes_on_after_a_caught_interrupt)
{
    const pid_t luatop = start_script(PROFILED, catches_interrupt);
    hear("ready");
    kill(addressee(luatop, _i), SIGINT);
    hear("caught");
    /* luatop takes signals in order, so once it has answered this one it has sent no other. */
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop"));
    write_file("go", "");
    assert_contains(quiet_output(finish_command(luatop)), "interrupted!\n");
    ck_assert_uint_eq(row(saved_profile(), "after")->metrics[METRIC_CALLS], 22);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

START_TEST(second_interrupt_kills_as_under_lua)
{
    const pid_t luatop = start_script(PROFILED, catches_interrupt);
    hear("ready");
    kill(addressee(luatop, _i & 1), SIGINT);
    hear("caught");
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop"));
    kill(addressee(luatop, _i & 2), SIGINT);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGINT);
    ck_assert_uint_eq(row(saved_profile(), "after")->metrics[METRIC_CALLS], 22);
}
END_TEST

START_TEST(uncaught_interrupt_prints_the_traceback)
{
    const pid_t luatop = start_script(PROFILED, "say 'ready' while true do end");
    hear("ready");
    kill(addressee(luatop, _i), SIGINT);
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 1);
    assert_contains(outcome.err, "interrupted!\nstack traceback:\n");
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

START_TEST(termination_ends_the_script_and_keeps_the_profile)
{
    const int number = _i & 2 ? SIGHUP : SIGTERM;
    const pid_t luatop = start_script(PROFILED, "say 'ready' await 'go'");
    const pid_t script = hear("ready");
    kill(addressee(luatop, _i & 1), number);
    ck_assert_int_eq(finish_command(luatop).status, 128 + number);
    ck_assert(!exists(text_of("/proc/%d", (int)script)));
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

static const int ending_signals[] = { SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,
                                      SIGFPE,  SIGILL,  SIGTRAP, SIGSYS };

START_TEST(signal_that_dumps_core_is_passed_on)
{
    const int number = ending_signals[_i];
    skip_unless(!SANITIZED, "the sanitizer handles faults");
    const pid_t luatop =
        start_script("sh -c 'ulimit -c 0; exec \"$@\"' - " PROFILED, "say 'ready' await 'go'");
    hear("ready");
    kill(luatop, number);
    ck_assert_int_eq(finish_command(luatop).status, 128 + number);
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

START_TEST(other_signals_harm_nothing)
{
    const int numbers[] = { SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF,  SIGIO,   SIGPWR,
                            SIGPIPE, SIGXFSZ, SIGXCPU,   SIGRTMIN, SIGRTMAX };
    const pid_t luatop = start_script(PROFILED, "say 'ready' await 'go' after() print 'done'");
    hear("ready");
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        kill(luatop, numbers[i]);
    WAIT_UNTIL(exists("run.luatop")); /* SIGXCPU writes it */
    write_file("go", "");
    ck_assert_str_eq(quiet_output(finish_command(luatop)), "done\n");
    ck_assert_uint_eq(row(saved_profile(), "after")->metrics[METRIC_CALLS], 1);
}
END_TEST

START_TEST(signal_that_the_command_handles_reaches_it)
{
    const pid_t luatop = start_script(
        PROFILED " --exec sh -c 'trap \"echo caught; :>go\" USR2; $LUA $0 & wait; wait'",
        "say 'ready' await 'go'");
    hear("ready");
    kill(luatop, SIGUSR2);
    ck_assert_str_eq(quiet_output(finish_command(luatop)), "caught\n");
}
END_TEST

/* Its table is larger than a pipe. */
#define MANY_FUNCTIONS "for i = 1, 3000 do load('return ' .. i)() end "

/* The index picks SIGINT or SIGTERM, a stalled reader or none, and a script that runs or not. */
START_TEST(signal_ends_the_wait_for_a_fifo)
{
    output_of("mkfifo stuck fine");
    ck_assert(!(_i & 2) || open("stuck", O_RDONLY | O_NONBLOCK | O_CLOEXEC) >= 0);
    const pid_t reader = start_command("cat fine");
    const pid_t luatop = start_script("$LUATOP -o stuck -o fine -o - -o run.luatop",
                                      MANY_FUNCTIONS "say 'ready' await 'go'");
    hear("ready");
    if (_i & 4) {
        write_file("go", "");
        WAIT_UNTIL(exists("run.luatop"));
    }
    kill(luatop, _i & 1 ? SIGINT : SIGTERM);
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, "luatop: cannot write stuck: nothing was reading it");
    assert_contains(outcome.out, " before ");
    assert_same_text("the other pipe", finish_command(reader).out, outcome.out);
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

START_TEST(other_signal_does_not_end_the_wait_for_a_fifo)
{
    output_of("mkfifo late");
    const pid_t luatop = start_script(PROFILED " -o late", "");
    WAIT_UNTIL(exists("run.luatop"));
    kill(luatop, SIGUSR2);
    /* Longer than luatop waits once it has been told to end. */
    const uint64_t until = clock_monotonic_ns() + 2 * NS_PER_SECOND;
    WAIT_UNTIL(process_state(luatop) == 'Z' || clock_monotonic_ns() > until);
    ck_assert_int_ne(process_state(luatop), 'Z');
    assert_contains(output_of("cat late"), " before ");
    ck_assert_int_eq(finish_command(luatop).status, 0);
}
END_TEST

static const char *const stalled_streams[] = { "-o - >stuck", "-o /dev/stdout >stuck",
                                               "-o - >stuck 2>&1", "-o /dev/stderr 2>stuck" };

START_TEST(signal_ends_the_wait_for_a_standard_stream)
{
    output_of("mkfifo stuck");
    ck_assert_int_ge(open("stuck", O_RDONLY | O_NONBLOCK | O_CLOEXEC), 0);
    const pid_t luatop = start_script(text_of(PROFILED " %s", stalled_streams[_i]), MANY_FUNCTIONS);
    WAIT_UNTIL(exists("run.luatop"));
    kill(luatop, SIGTERM);
    ck_assert_int_eq(finish_command(luatop).status, 125);
}
END_TEST

START_TEST(late_reader_gets_both_the_request_and_the_end)
{
    output_of("mkfifo late");
    const pid_t luatop = start_script(PROFILED " -o late", "say 'ready' await 'go' after()");
    hear("ready");
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop"));
    /* The thread for the pipe has taken its snapshot once it sleeps, waiting for a reader. */
    WAIT_UNTIL(!strpbrk(output_of("ps -L -o state= -p %d", (int)luatop), "RD"));
    write_file("go", "");
    WAIT_UNTIL(strstr(output_of("$LUATOP -b -r run.luatop"), " after "));
    const int late = open("late", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    quiet_output(finish_command(luatop));
    static char tables[1 << 16];
    ck_assert_int_gt(read(late, tables, sizeof tables - 1), 0);
    const char *second = strstr(tables + 1, "luatop profile of");
    ck_assert(second && strstr(tables, " after ") > second);
}
END_TEST

START_TEST(crash_keeps_the_profile)
{
    const pid_t luatop =
        start_script("sh -c 'ulimit -c 0; exec \"$@\"' - " PROFILED, "say 'ready' await 'go'");
    kill(hear("ready"), SIGABRT);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGABRT);
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

START_TEST(usr1_writes_the_outputs_now_and_again_at_the_end)
{
    const pid_t luatop = start_script(PROFILED, "say 'ready' await 'go' after()");
    hear("ready");
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop"));
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
    ck_assert(!find_row(saved_profile(), "after"));
    write_file("go", "");
    ck_assert_str_eq(quiet_output(finish_command(luatop)), "");
    ck_assert_uint_eq(row(saved_profile(), "after")->metrics[METRIC_CALLS], 1);
}
END_TEST

START_TEST(usr1_without_outputs_writes_a_snapshot)
{
    const pid_t luatop = start_script("$LUATOP --batch", "say 'ready' await 'go'");
    hear("ready");
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(run_command("grep -q before luatop-*.txt").status == 0);
    write_file("go", "");
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.err, output_of("ls luatop-*.txt"));
}
END_TEST

/* Many stops, since each may find luatop at another point of its work. */
START_TEST(time_stopped_by_job_control_is_not_charged)
{
    const uint64_t stop_ns = 40 * NS_PER_MS;
    const pid_t luatop = start_script(PROFILED, "say 'ready' await 'go'");
    const pid_t script = hear("ready"), stopped = _i ? -luatop : script;
    uint64_t stopped_ns = 0;
    for (int stop = 0; stop < 12; stop++) {
        kill(stopped, SIGSTOP);
        WAIT_UNTIL(process_state(script) == 'T');
        const uint64_t began_ns = clock_monotonic_ns();
        nanosleep(&(struct timespec){ .tv_nsec = (long)stop_ns }, NULL);
        stopped_ns += clock_monotonic_ns() - began_ns;
        kill(stopped, SIGCONT);
        nanosleep(&(struct timespec){ .tv_nsec = 3 * NS_PER_MS }, NULL);
    }
    write_file("go", "");
    quiet_output(finish_command(luatop));
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_lt(profile->total_ns, profile->elapsed_ns - stopped_ns + stop_ns / 2);
    ck_assert_uint_gt(row(profile, "await")->metrics[METRIC_INCL], 0);
}
END_TEST

START_TEST(duration_writes_early_and_the_script_runs_on)
{
    const pid_t luatop =
        start_script(PROFILED " --duration 0.3", "await 'go' after() print 'on' os.exit(9)");
    WAIT_UNTIL(exists("run.luatop"));
    const struct snapshot *early = saved_profile();
    ck_assert_uint_ge(early->elapsed_ns, 290 * NS_PER_MS);
    write_file("go", "");
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 9);
    ck_assert_str_eq(outcome.out, "on\n");
    ck_assert_str_eq(outcome.err, "");
    ck_assert_uint_eq(saved_profile()->total_ns, early->total_ns);
    ck_assert(!find_row(saved_profile(), "after"));
}
END_TEST

START_TEST(script_that_ends_first_does_not_wait_for_the_duration)
{
    quiet_output(finish_command(start_script(PROFILED " --duration 1000", "")));
    ck_assert_uint_eq(row(saved_profile(), "before")->metrics[METRIC_CALLS], 11);
}
END_TEST

static const char fills_the_ring[] = "say 'ready' await 'go'\n"
                                     "for _ = 1, 1500000 do after() end\n"
                                     "say 'done'\n";

START_TEST(script_runs_on_when_luatop_is_killed)
{
    const pid_t luatop = start_script(PROFILED, fills_the_ring);
    hear("ready");
    kill(luatop, SIGKILL);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGKILL);
    write_file("go", "");
    hear("done");
}
END_TEST

START_TEST(wait_on_a_full_ring_drops_nothing_and_is_not_charged)
{
    const uint64_t wait_ns = 300 * NS_PER_MS;
    const pid_t luatop = start_script(PROFILED, fills_the_ring);
    const pid_t script = hear("ready");
    kill(luatop, SIGSTOP);
    write_file("go", "");
    WAIT_UNTIL(process_state(script) == 'S');
    nanosleep(&(struct timespec){ .tv_nsec = (long)wait_ns }, NULL);
    kill(luatop, SIGCONT);
    quiet_output(finish_command(luatop));
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "after")->metrics[METRIC_CALLS], 1500000);
    ck_assert_uint_lt(profile->total_ns, profile->elapsed_ns - wait_ns * 9 / 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counting_goes_on_after_a_caught_interrupt, 0, 2);
    tcase_add_loop_test(tests, second_interrupt_kills_as_under_lua, 0, 4);
    tcase_add_loop_test(tests, uncaught_interrupt_prints_the_traceback, 0, 2);
    tcase_add_loop_test(tests, termination_ends_the_script_and_keeps_the_profile, 0, 4);
    tcase_add_loop_test(tests, signal_that_dumps_core_is_passed_on, 0,
                        ARRAY_LENGTH(ending_signals));
    tcase_add_test(tests, other_signals_harm_nothing);
    tcase_add_test(tests, signal_that_the_command_handles_reaches_it);
    tcase_add_loop_test(tests, signal_ends_the_wait_for_a_fifo, 0, 8);
    tcase_add_test(tests, other_signal_does_not_end_the_wait_for_a_fifo);
    tcase_add_loop_test(tests, signal_ends_the_wait_for_a_standard_stream, 0,
                        ARRAY_LENGTH(stalled_streams));
    tcase_add_test(tests, late_reader_gets_both_the_request_and_the_end);
    tcase_add_test(tests, crash_keeps_the_profile);
    tcase_add_test(tests, usr1_writes_the_outputs_now_and_again_at_the_end);
    tcase_add_test(tests, usr1_without_outputs_writes_a_snapshot);
    tcase_add_loop_test(tests, time_stopped_by_job_control_is_not_charged, 0, 2);
    tcase_add_test(tests, duration_writes_early_and_the_script_runs_on);
    tcase_add_test(tests, script_that_ends_first_does_not_wait_for_the_duration);
    tcase_add_test(tests, script_runs_on_when_luatop_is_killed);
    tcase_add_test(tests, wait_on_a_full_ring_drops_nothing_and_is_not_charged);
}
