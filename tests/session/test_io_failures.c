/* Batch runs in which a process is killed or stopped, or a pipe, the disk or memory gives out. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    ROUND = 500,
    SEEDS = 10
};

static const char *const modes[] = { "", "--mode lines", "--mode opcodes", "--memory",
                                     "--mode sample" };

/* Until there is a file "go", it calls `counted` ROUND times and adds a byte to "rounds". */
static pid_t start_counting(int seed, const char *options, const char *afterwards)
{
    write_file("s.lua", text_of("local function counted() return {} end\n"
                                "local turn = coroutine.wrap(function()\n"
                                "  while true do pcall(counted) coroutine.yield() end end)\n"
                                "local rounds = io.open('rounds', 'w') rounds:setvbuf 'no'\n"
                                "io.open('draft', 'w'):write(require 'probe'.pid()):close()\n"
                                "os.rename('draft', 'pid')\n"
                                "repeat for _ = 1, %d do turn() end rounds:write '.'\n"
                                "until os.rename('go', 'go') or os.clock() > 100\n"
                                "%s\n"
                                "io.open('done', 'w'):close()\n",
                                ROUND, afterwards));
    return start_command("exec " PROFILED " %s %s s.lua", modes[seed % ARRAY_LENGTH(modes)],
                         options);
}

static pid_t script_pid(void)
{
    WAIT_UNTIL(exists("pid") && size_of_file("rounds") > 0);
    return (pid_t)number_in(read_file("pid"), 0);
}

static void assert_counted(uint64_t most_in_the_last_round)
{
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    if (profile->contents & CONTENT_SAMPLES)
        return;
    const uint64_t calls = ROUND * size_of_file("rounds");
    ck_assert_uint_ge(row(profile, "counted")->metrics[METRIC_CALLS], calls);
    ck_assert_uint_le(row(profile, "counted")->metrics[METRIC_CALLS],
                      calls + most_in_the_last_round);
}

START_TEST(killed_script_loses_no_call)
{
    uint64_t state = (uint64_t)_i;
    const pid_t luatop = start_counting(_i, "", ""), script = script_pid();
    sleep_at_random(&state, 60);
    kill(script, SIGKILL);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGKILL);
    /* A script that is killed before its first sample has no profile. */
    if (exists("run.luatop") || !strstr(modes[_i % ARRAY_LENGTH(modes)], "sample"))
        assert_counted(ROUND);
}
END_TEST

START_TEST(stops_and_requests_at_any_moment_change_no_count)
{
    uint64_t state = (uint64_t)_i;
    const pid_t luatop = start_counting(_i, "", ""), script = script_pid();
    const pid_t addressees[] = { luatop, script, -luatop };
    for (int i = 0; i < 40; i++) {
        sleep_at_random(&state, 8);
        kill(addressees[random_below(&state, 3)], random_below(&state, 2) ? SIGSTOP : SIGCONT);
        if (random_below(&state, 8) == 0)
            kill(luatop, SIGUSR1);
    }
    write_file("go", "");
    kill(-luatop, SIGCONT);
    quiet_output(finish_command(luatop));
    assert_counted(0);
}
END_TEST

START_TEST(script_outlives_luatop_whenever_that_is_killed)
{
    uint64_t state = (uint64_t)_i;
    const pid_t luatop = start_counting(_i, "", "for _ = 1, 300000 do turn() end");
    script_pid();
    sleep_at_random(&state, 30);
    /* Stopped first, it dies with the script waiting for room. */
    kill(luatop, _i % 2 ? SIGSTOP : SIGKILL);
    sleep_at_random(&state, 100);
    kill(luatop, SIGKILL);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGKILL);
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
}
END_TEST

static const char has_many_paths[] =
    "local right\n"
    "local function left(n) if n > 0 then left(n - 1) right(n - 1) end end\n"
    "function right(n) if n > 0 then left(n - 1) right(n - 1) end end\n"
    "left(15)\n";

static bool has_file_open_in(pid_t pid, const char *folder)
{
    return run_command("ls -l /proc/%d/fd | grep -qF \"$PWD/%s/\"", (int)pid, folder).status == 0;
}

START_TEST(luatop_killed_while_it_writes_leaves_no_draft)
{
    output_of("mkdir out && echo old >out/p.folded");
    const pid_t luatop = start_counting(0, "-o out/p.folded", has_many_paths);
    script_pid();
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
    /* It gets on by small steps, until it is caught at it or has finished. */
    while (kill(luatop, SIGSTOP) == 0 && process_state(luatop) != 'Z' &&
           !has_file_open_in(luatop, "out")) {
        kill(luatop, SIGCONT);
        usleep(500);
    }
    kill(luatop, SIGKILL);
    finish_command(luatop);
    ck_assert_str_eq(output_of("ls -A out"), "p.folded\n");
    const char *kept = read_file("out/p.folded");
    if (strcmp(kept, "old\n") != 0)
        assert_same_text("the file", kept, output_of("$LUATOP -r run.luatop -f folded -o -"));
}
END_TEST

START_TEST(script_dies_of_a_closed_pipe_as_under_lua)
{
    write_file("s.lua", "for i = 1, 1e8 do print(i) end");
    ck_assert_str_eq(output_of("{ " PROFILED " s.lua; echo $? >status; } | head -n 1"), "1\n");
    ck_assert_uint_eq(number_in(read_file("status"), 0), 128 + SIGPIPE);
    ck_assert_uint_gt(row(saved_profile(), "print")->metrics[METRIC_CALLS], 0);
}
END_TEST

START_TEST(closed_pipe_costs_no_other_output)
{
    write_file("s.lua", has_many_paths);
    const struct outcome outcome = run_command(
        "{ " PROFILED " -f folded -o - s.lua %s; echo $? >status; } | true", _i ? "2>&1" : "");
    ck_assert_uint_eq(number_in(read_file("status"), 0), 125);
    if (!_i)
        assert_contains(outcome.err, "Broken pipe");
    ck_assert_uint_eq(row(saved_profile(), "left")->metrics[METRIC_CALLS], 1 << 15);
}
END_TEST

static const char *const closings[] = { "<&-", ">&-", "2>&-", "<&- >&- 2>&-" };

/* luatop's own files must not take the place of a stream, in either process. */
START_TEST(closed_streams_stay_closed)
{
    write_file("s.lua", "local function counted() end\n"
                        "local results = { io.read(1) and 'read' or 'none',\n"
                        "  io.stdout:write(('x'):rep(99999)) and 'written' or 'failed',\n"
                        "  io.stderr:write(('x'):rep(99999)) and 'written' or 'failed' }\n"
                        "for _ = 1, 33 do counted() end\n"
                        "io.open(arg[1], 'w'):write(table.concat(results, ' ')):close()\n");
    ck_assert_int_eq(run_command("exec $LUA s.lua plain %s", closings[_i]).status, 0);
    ck_assert_int_eq(run_command("exec " PROFILED " s.lua profiled %s", closings[_i]).status, 0);
    ck_assert_str_eq(read_file("profiled"), read_file("plain"));
    ck_assert_uint_eq(row(saved_profile(), "counted")->metrics[METRIC_CALLS], 33);
}
END_TEST

static const char *const suffixes[] = { "txt", "csv",       "lines.csv",  "folded",
                                        "svg", "callgrind", "cpuprofile", "pprof" };

static void assert_old_file_is_all_there_is(const char *path)
{
    ck_assert_str_eq(output_of("find out -type f"), text_of("%s\n", path));
    ck_assert_str_eq(read_file(path), "old\n");
}

/* A limit on the size of files stands in for a full disk. */
START_TEST(full_disk_keeps_the_old_file)
{
    const char *path = text_of("out/p.%s", suffixes[_i]);
    output_of("mkdir out && echo old >%s && mkfifo err", path);
    const pid_t reader = start_command("cat err");
    const pid_t luatop = start_counting(1, text_of("-o %s 2>err", path), "");
    script_pid();
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop") && strcmp(read_file(path), "old\n") != 0);
    write_file(path, "old\n");
    ck_assert_int_eq(prlimit(luatop, RLIMIT_FSIZE, &(struct rlimit){ 99, 99 }, NULL), 0);
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 125);
    const char *said = finish_command(reader).out;
    assert_contains(said, ": File too large\n");
    assert_contains(said, " counted ");
    assert_old_file_is_all_there_is(path);

    skip_unless(!SANITIZED, "its last part needs a build without sanitizers, which write files");
    said = output_of("(ulimit -f 0; $LUATOP -r run.luatop -o %s 2>&1; echo $?) | cat", path);
    ck_assert_str_eq(said, text_of("luatop: cannot write %s: File too large\n125\n", path));
    assert_old_file_is_all_there_is(path);
}
END_TEST

static void assert_counted_or_excused(struct outcome outcome)
{
    if (outcome.status != 0) {
        ck_assert_msg(outcome.status == 125 || outcome.status == 1, "status %d: %.900s",
                      outcome.status, outcome.err);
        ck_assert_msg(strstr(outcome.err, "memory"), "no word of memory in: %.900s", outcome.err);
    } else if (saved_profile()->notices) {
        ck_assert_uint_eq(saved_profile()->notices, NOTICE_NO_MEMORY);
        assert_contains(outcome.err, "out of memory");
    } else if (!(saved_profile()->contents & CONTENT_SAMPLES)) {
        ck_assert_uint_eq(row(saved_profile(), "left")->metrics[METRIC_CALLS], 1 << 15);
    }
}

START_TEST(little_memory_from_the_start_is_named)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    write_file("s.lua", has_many_paths);
    assert_counted_or_excused(run_command("ulimit -v %d; exec " PROFILED " %s s.lua",
                                          6000 + _i * 1100, modes[_i % ARRAY_LENGTH(modes)]));
}
END_TEST

START_TEST(luatop_out_of_memory_lets_the_script_finish)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    uint64_t state = (uint64_t)_i;
    const pid_t luatop = start_counting(_i, "", has_many_paths);
    script_pid();
    const rlim_t used = number_in(output_of("ps -o vsz= -p %d", (int)luatop), 0);
    const rlim_t limit = (used + random_below(&state, 6000)) * 1024;
    ck_assert_int_eq(prlimit(luatop, RLIMIT_AS, &(struct rlimit){ limit, limit }, NULL), 0);
    write_file("go", "");
    assert_counted_or_excused(finish_command(luatop));
    ck_assert(exists("done"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, killed_script_loses_no_call, 0, seed_count(SEEDS));
    tcase_add_loop_test(tests, stops_and_requests_at_any_moment_change_no_count, 0,
                        seed_count(SEEDS));
    tcase_add_loop_test(tests, script_outlives_luatop_whenever_that_is_killed, 0,
                        seed_count(SEEDS));
    tcase_add_test(tests, luatop_killed_while_it_writes_leaves_no_draft);
    tcase_add_test(tests, script_dies_of_a_closed_pipe_as_under_lua);
    tcase_add_loop_test(tests, closed_pipe_costs_no_other_output, 0, 2);
    tcase_add_loop_test(tests, closed_streams_stay_closed, 0, ARRAY_LENGTH(closings));
    tcase_add_loop_test(tests, full_disk_keeps_the_old_file, 0, ARRAY_LENGTH(suffixes));
    tcase_add_loop_test(tests, little_memory_from_the_start_is_named, 0, 48);
    tcase_add_loop_test(tests, luatop_out_of_memory_lets_the_script_finish, 0, seed_count(SEEDS));
}
