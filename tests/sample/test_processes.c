/* Sampling many processes, threads and states at once. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/array.h"
#include "sample/process_tree.h"
#include "support/sampled.h"
#include "support/suite.h"

#define WORKERS "'" BUILD_DIR "/tests/sample/workers'"
#define WORK "local function work(n) local x = 0 for i = 1, n do x = x + i end end\n"
/* Each works until there is a file of its name. */
#define JOBS                                                                     \
    WORK "local function await(name) repeat work(1e5) until io.open(name) end\n" \
         "local function first() await('first') end\n"                           \
         "local function second() await('second') end\n"                         \
         "local function third() await('third') end\n"                           \
         "local jobs = { first, second, third }\n"

static pid_t start_workers(const char *way, int count, const char *code)
{
    write_file("s.lua", code);
    return start_command("exec " WORKERS " %s s.lua %d", way, count);
}

static size_t count_tracks(const struct snapshot *snapshot, enum track_activity activity)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_count; i++)
        count += snapshot->tracks[i].activity == activity ? snapshot->tracks[i].count : 0;
    return count;
}

/* NULL if no track has the function on its stack now. */
static const struct track_summary *track_in(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        const uint32_t *stack = snapshot->track_stacks + track->stack_start;
        for (size_t depth = 0; depth < track->stack_depth; depth++)
            if (strcmp(snapshot->functions[stack[depth]].name, name) == 0)
                return track;
    }
    return NULL;
}

static const struct snapshot *now(struct sampler *sampler)
{
    return await_samples(sampler, "*", 0);
}

static struct track_summary await_track(struct sampler *sampler, const char *name)
{
    const struct track_summary *track;
    WAIT_UNTIL((track = track_in(now(sampler), name)));
    return *track;
}

START_TEST(each_worker_has_a_described_track)
{
    const pid_t master = start_workers("master", 2, JOBS "jobs[...]()");
    struct sampler *sampler = start_sampling(master);
    await_samples(sampler, "*first*", 50);
    await_samples(sampler, "*second*", 50);
    const struct track_summary tracks[] = { await_track(sampler, "first"),
                                            await_track(sampler, "second") };
    ck_assert(tracks[0].pid != tracks[1].pid);
    const char *version = run_command("$LUA -v").out;
    for (const struct track_summary *track = tracks; track < tracks + 2; track++) {
        ck_assert(track->pid != master && track->tid == track->pid);
        ck_assert_uint_eq(track->state, 1);
        ck_assert_uint_eq(track->mode, CONTENT_SAMPLES);
        assert_contains(track->command, "/workers master s.lua 2");
        assert_contains(version, text_of("%s  Copyright", track->lua));
        ck_assert_uint_gt(track->heap_bytes, 10000);
        ck_assert_uint_gt(track->cpu_ns, track->total_ns / 2);
        ck_assert_uint_le(track->cpu_ns, track->total_ns);
    }
    WAIT_UNTIL(count_tracks(now(sampler), TRACK_RUNNING) == 2);
    ck_assert_uint_eq(rows_named(now(sampler), "work"), 1);
    sampler_collect(sampler, false);
    ck_assert_uint_eq(count_tracks(now(sampler), TRACK_PAUSED), now(sampler)->track_count);
}
END_TEST

START_TEST(stopped_or_killed_worker_affects_no_other)
{
    struct sampler *sampler = start_sampling(start_workers("master", 3, JOBS "jobs[...]()"));
    kill(await_track(sampler, "first").pid, SIGSTOP);
    kill(await_track(sampler, "second").pid, SIGKILL);
    WAIT_UNTIL(count_tracks(now(sampler), TRACK_STOPPED) == 1 &&
               count_tracks(now(sampler), TRACK_FINISHED) == 1);
    ck_assert_uint_gt(count_samples(now(sampler), "*second*"), 0);
    sampler_reset(sampler);
    assert_share(await_samples(sampler, "*", 100), "<main>;third*", 100, 100);
}
END_TEST

static const char *const forking_ways[] = { "script", "thread" };

START_TEST(fork_carries_on_from_its_inherited_stack)
{
    struct sampler *sampler = start_sampling(start_workers(
        forking_ways[_i], 1,
        JOBS "local function serve() first() jobs[host.fork() == 0 and 2 or 3]() end\n"
             "serve()"));
    const pid_t parent = await_track(sampler, "first").pid;
    write_file("first", "");
    await_samples(sampler, "<main>;serve;second;await;work", 20);
    ck_assert_int_ne(await_track(sampler, "second").pid, parent);
    ck_assert_int_eq(await_track(sampler, "third").pid, parent);
    ck_assert_uint_eq(rows_named(now(sampler), "serve"), 1);
}
END_TEST

/* The fork is younger than the change, but its code is older. */
START_TEST(file_edited_before_a_fork_lends_no_names)
{
    struct sampler *sampler = start_sampling(
        start_workers("script", 1,
                      "local function old() while true do end end\n"
                      "repeat until os.clock() > 0.3\n"
                      "local file = io.open('s.lua', 'w') file:write('local function new() end')\n"
                      "file:close() if host.fork() == 0 then old() end host.pause()"));
    await_samples(sampler, "<main>;old", 1);
    ck_assert_uint_eq(rows_named(now(sampler), "new"), 0);
    ck_assert_uint_eq(rows_named(now(sampler), "<main>"), 1);
}
END_TEST

START_TEST(attached_run_lasts_until_all_have_gone)
{
    write_file("s.lua", JOBS "io.open('ready' .. ..., 'w'):close()\n"
                             "if ... == 3 then third() elseif host.fork() == 0 then second() "
                             "else first() end");
    const pid_t parent = start_command("exec " WORKERS " script s.lua 1");
    const pid_t other = start_command("exec " WORKERS " script s.lua 3");
    WAIT_UNTIL(exists("ready1") && exists("ready3"));
    const pid_t luatop =
        start_command("exec $LUATOP -b -o p.luatop -p %d -p %d -p %d", parent, other, parent);
    await_stack(luatop, "*first*");
    await_stack(luatop, "*second*");
    await_stack(luatop, "*third*");
    assert_contains(read_profile("p.luatop")->command, text_of("pid %d, %d: ", parent, other));
    write_file("first", "");
    write_file("third", "");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 &&
               count_tracks(read_profile("p.luatop"), TRACK_FINISHED) == 2);
    const uint64_t samples = read_profile("p.luatop")->samples;
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && read_profile("p.luatop")->samples > samples + 20);
    write_file("second", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_eq(count_tracks(read_profile("p.luatop"), TRACK_FINISHED), 3);
    ck_assert_uint_eq(read_profile("p.luatop")->track_count, 3);
}
END_TEST

/* The process between them is gone at once. An older child is not the command's. */
START_TEST(daemon_of_a_command_is_sampled)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    write_file("other.lua", JOBS "io.open('ready', 'w'):close() third()");
    start_command("exec $LUA other.lua");
    WAIT_UNTIL(exists("ready"));
    const pid_t command = start_workers(
        "script", 1, JOBS "if host.fork() == 0 and host.fork() == 0 then second() end");
    WAIT_UNTIL(process_state(command) == 'Z');
    struct sampler *sampler = sampler_start(&(struct sampler_settings){
        &command, 1, .collecting = true, .rate_hz = 1000, .command = "test" });
    assert_share(await_samples(sampler, "<main>;second*", 100), "*third*", 0, 0);
}
END_TEST

/* It has left the test's group, so it sets itself a limit. */
START_TEST(attached_process_may_become_a_daemon)
{
    const pid_t pid = start_workers(
        "script", 1,
        JOBS "io.open('ready', 'w'):close() first() if host.fork() > 0 then os.exit() end\n"
             "host.setsid() if host.fork() > 0 then os.exit() end\n"
             "local function serve() work(1e5) end\n"
             "repeat serve() until io.open('second') or not io.open('ready') or os.clock() > 30");
    WAIT_UNTIL(exists("ready"));
    const pid_t luatop = start_command("exec $LUATOP -b -o p.luatop -p %d", pid);
    WAIT_UNTIL((await_stack(luatop, "*first*"), read_profile("p.luatop")->samples > 50));
    write_file("first", "");
    await_stack(luatop, "<main>;serve;work");
    write_file("second", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
}
END_TEST

/* The shell has ended before anyone can see that it had a child. */
START_TEST(background_job_of_an_attached_process_is_sampled)
{
    write_file("job.lua", JOBS "second()");
    struct sampler *sampler = start_sampling(
        start_script(JOBS "first() os.execute('$LUA job.lua &') io.popen('sleep 100'):read()"));
    await_samples(sampler, "*first*", 300);
    write_file("first", "");
    await_samples(sampler, "<main>;second*", 20);
}
END_TEST

START_TEST(states_side_by_side_get_their_shares)
{
    struct sampler *sampler = start_sampling(start_workers(
        "states", 2,
        WORK "local steps = ... == 1 and 1e5 or 3e5\n"
             "return function(n) work(steps) return n == 2 and io.open('close') end"));
    WAIT_UNTIL(now(sampler)->track_count == 2);
    sampler_reset(sampler);
    const struct snapshot *snapshot = await_samples(sampler, "*", 1200);
    const struct track_summary *tracks = snapshot->tracks;
    ck_assert_msg(snapshot->track_count == 2, "%zu tracks, of which %zu have finished",
                  snapshot->track_count, count_tracks(snapshot, TRACK_FINISHED));
    ck_assert_int_eq(tracks[0].tid, tracks[1].tid);
    ck_assert_uint_eq(tracks[0].state + tracks[1].state, 3);
    const double share = (double)tracks[0].total_ns / (double)snapshot->total_ns;
    ck_assert_double_eq_tol(share > 0.5 ? share : 1 - share, 0.75, 0.13);
    ck_assert_uint_le(count_tracks(snapshot, TRACK_RUNNING), 1);
    ck_assert_uint_eq(snapshot->heap_bytes, tracks[0].heap_bytes + tracks[1].heap_bytes);
    write_file("close", "");
    WAIT_UNTIL(count_tracks(now(sampler), TRACK_FINISHED) == 1);
}
END_TEST

static const char *const handing_ways[] = { "pcall", "call" };

/* The thread that waits for its turn must not be taken to be in the other's functions. */
START_TEST(state_handed_between_threads_is_one_track)
{
    struct sampler *sampler =
        start_sampling(start_workers(handing_ways[_i], 1,
                                     WORK "local function first() work(2e6) end\n"
                                          "local function second() work(2e6) end\n"
                                          "return function(n) (n == 1 and first or second)() end"));
    const pid_t tid = await_track(sampler, "first").tid;
    WAIT_UNTIL(await_track(sampler, "second").tid != tid);
    sampler_reset(sampler);
    const struct snapshot *snapshot = await_samples(sampler, "*;work", 600);
    ck_assert_uint_eq(snapshot->track_count, 1);
    ck_assert_double_le(seconds_in(snapshot, "work", METRIC_WAIT),
                        seconds_in(snapshot, "work", METRIC_EXCL) / 20);
    ck_assert_double_le(seconds_in(snapshot, "(host)", METRIC_WAIT),
                        seconds_in(snapshot, "work", METRIC_EXCL) / 2);
}
END_TEST

/* One thread of the first command is always waiting for its turn, outside Lua. */
START_TEST(waiting_outside_lua_is_left_out_among_several)
{
    write_file("s.lua", WORK "return function() work(2e6) end");
    struct sampler *sampler =
        start_sampling(start_command(WORKERS " pcall s.lua & sleep 100; true"));
    skip_until(sampler, "*;work");
    const struct snapshot *snapshot = await_samples(sampler, "*;work", 300);
    ck_assert_double_lt(seconds_in(snapshot, "(host)", METRIC_WAIT), 0.001);
    ck_assert_double_le(seconds_in(snapshot, "(host)", METRIC_EXCL),
                        seconds_in(snapshot, "work", METRIC_EXCL) / 4);
}
END_TEST

/* Each has its C functions at other addresses. */
START_TEST(finished_processes_fold_together)
{
    write_file("s.lua",
               "local text = ('a'):rep(300) repeat text:find('.-b') until os.clock() > 0.02");
    struct sampler *sampler = start_sampling(start_command("while $LUA s.lua; do :; done"));
    for (size_t finished = 10; finished <= 100; finished += 10)
        WAIT_UNTIL(count_tracks(now(sampler), TRACK_FINISHED) >= finished);
    ck_assert_uint_le(now(sampler)->track_count, 70);
    ck_assert_uint_eq(rows_named(now(sampler), "string.find"), 1);
}
END_TEST

/* Root may read anything, so it does without its right to. One worker forbids it only later. */
START_TEST(process_that_may_not_be_read_is_counted_once)
{
    write_file("s.lua", JOBS "if ... == 1 then host.forbid() second() end\n"
                             "if ... == 2 then first() host.forbid() second() end\n"
                             "third()");
    const pid_t luatop =
        start_command("exec %s $LUATOP -b -m sample -o p.luatop -x " WORKERS " master s.lua 3",
                      geteuid() == 0 ? "setpriv --bounding-set=-sys_ptrace" : "");
    await_stack(luatop, "*first*");
    write_file("first", "");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && read_profile("p.luatop")->missed.count >= 2);
    const uint64_t samples = read_profile("p.luatop")->samples;
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && read_profile("p.luatop")->samples > samples + 200);
    write_file("second", "");
    write_file("third", "");
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.err, "not covered");
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_eq(snapshot->missed.count, 2);
    assert_contains(snapshot->missed.names, "workers");
    ck_assert(!(snapshot->notices & NOTICE_MANY_DISCARDED));
}
END_TEST

START_TEST(named_process_that_may_not_be_read_is_counted_beside_the_others)
{
    write_file("s.lua", JOBS "if ... == 1 then first() end\n"
                             "host.forbid() io.open('forbidden', 'w'):close() second()");
    const char *limited = geteuid() == 0 ? "setpriv --bounding-set=-sys_ptrace" : "";
    const pid_t readable = start_command("exec %s " WORKERS " script s.lua 1", limited);
    const pid_t forbidden = start_command("exec %s " WORKERS " script s.lua 2", limited);
    WAIT_UNTIL(exists("forbidden"));
    WAIT_UNTIL(
        run_command("%s $LUATOP -b -t 0.3 -o p.luatop -p %d -p %d", limited, forbidden, readable)
            .status == 0);
    ck_assert_uint_eq(read_profile("p.luatop")->missed.count, 1);
    ck_assert_uint_gt(count_samples(read_profile("p.luatop"), "*first*"), 0);
    assert_contains(run_command("%s $LUATOP -b -p %d", limited, forbidden).err, "no permission");
}
END_TEST

START_TEST(processes_past_the_limit_are_counted)
{
    const int excess = 3;
    struct sampler *sampler =
        start_sampling(start_workers("master", PROCESS_TREE_MOST_SAMPLED + excess, "host.pause()"));
    WAIT_UNTIL(now(sampler)->missed.count >= (uint64_t)excess &&
               count_tracks(now(sampler), TRACK_WAITING) == PROCESS_TREE_MOST_SAMPLED);
    const struct snapshot *snapshot = now(sampler);
    ck_assert_uint_eq(snapshot->missed.count, excess);
    ck_assert(snapshot->notices & NOTICE_UNCOVERED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_worker_has_a_described_track);
    tcase_add_test(tests, stopped_or_killed_worker_affects_no_other);
    tcase_add_loop_test(tests, fork_carries_on_from_its_inherited_stack, 0,
                        ARRAY_LENGTH(forking_ways));
    tcase_add_test(tests, file_edited_before_a_fork_lends_no_names);
    tcase_add_test(tests, attached_run_lasts_until_all_have_gone);
    tcase_add_test(tests, daemon_of_a_command_is_sampled);
    tcase_add_test(tests, attached_process_may_become_a_daemon);
    tcase_add_test(tests, background_job_of_an_attached_process_is_sampled);
    tcase_add_test(tests, states_side_by_side_get_their_shares);
    tcase_add_loop_test(tests, state_handed_between_threads_is_one_track, 0,
                        ARRAY_LENGTH(handing_ways));
    tcase_add_test(tests, waiting_outside_lua_is_left_out_among_several);
    tcase_add_test(tests, finished_processes_fold_together);
    tcase_add_test(tests, process_that_may_not_be_read_is_counted_once);
    tcase_add_test(tests, named_process_that_may_not_be_read_is_counted_beside_the_others);
    tcase_add_test(tests, processes_past_the_limit_are_counted);
}
