/* States, threads and processes that run at once: each has a track, and the counts are exact. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/narrow.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"
#include "support/watched.h"

#define POOL "'" BUILD_DIR "/tests/hosts/pool'"
#define WORKERS "'" BUILD_DIR "/tests/sample/workers'"

static const char *const modes[] = { "", "--mode lines --memory", "--mode opcodes" };

static const struct snapshot *trace(int mode, const char *command)
{
    output_of("exec " PROFILED " %s --exec %s", modes[mode], command);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    return profile;
}

static uint64_t calls(const struct snapshot *profile, const char *name)
{
    const struct function *function = find_row(profile, name);
    return function ? function->metrics[METRIC_CALLS] : 0;
}

/* The part of the profile that is from this state, or with 0 from all states, of a process. */
static const struct snapshot *only(const struct snapshot *profile, int32_t pid, uint32_t state)
{
    static bool is_chosen[1024];
    ck_assert_uint_le(profile->track_count, ARRAY_LENGTH(is_chosen));
    for (size_t i = 0; i < profile->track_count; i++)
        is_chosen[i] =
            profile->tracks[i].pid == pid && (!state || profile->tracks[i].state == state);
    static struct snapshot *part;
    snapshot_free(part);
    part = snapshot_narrow(profile, is_chosen);
    assert_sound(part);
    return part;
}

/* `path` has the names from the outermost in, each after a space. */
static uint64_t calls_by_path(const struct snapshot *profile, const char *path)
{
    for (size_t i = 1; i < profile->node_count; i++) {
        const char *names = "";
        for (size_t node = i; node != TREE_ROOT; node = profile->nodes[node].parent)
            names = text_of(" %s%s", profile->functions[profile->nodes[node].function].name, names);
        if (strcmp(names, path) == 0)
            return profile->node_metrics[METRIC_CALLS][i];
    }
    return 0;
}

START_TEST(states_side_by_side_have_their_own_figures)
{
    const struct snapshot *profile =
        trace(_i, HOST " open " CALL_F " open " CALL_G " swap " CALL_F " swap " CALL_G " " CALL_G);
    ck_assert_uint_eq(profile->track_count, 2);
    const int32_t pid = profile->tracks[0].pid;
    ck_assert_uint_eq(calls(only(profile, pid, 1), "f"), 200);
    ck_assert_uint_eq(calls(only(profile, pid, 1), "g"), 0);
    ck_assert_uint_eq(calls(only(profile, pid, 2), "f"), 0);
    ck_assert_uint_eq(calls(only(profile, pid, 2), "g"), 21);
    assert_contains(profile->tracks[1].lua, "Lua 5.4.");
    assert_contains(profile->tracks[1].command, "host open");
}
END_TEST

START_TEST(time_in_a_state_that_another_calls_is_counted_once)
{
    const struct snapshot *profile =
        trace(_i, HOST " open 'function inner() require \"probe\".sleep(0.1) end' open "
                       "'local function after() require \"probe\".sleep(0.05) end\n"
                       " local function outer() first \"inner()\" after() end outer() outer()'");
    ck_assert_uint_eq(calls(profile, "inner"), 2);
    ck_assert_uint_eq(calls(profile, "after"), 2);
    ck_assert_uint_ge(row(profile, "inner")->metrics[METRIC_INCL], 190 * NS_PER_MS);
    ck_assert_uint_ge(row(profile, "outer")->metrics[METRIC_INCL], 95 * NS_PER_MS);
    ck_assert_uint_le(profile->total_ns, profile->elapsed_ns);
    ck_assert_uint_eq(calls_by_path(profile, " <main> outer after"), 2);
}
END_TEST

START_TEST(coroutine_goes_on_in_whichever_thread_has_the_state)
{
    const struct snapshot *profile =
        trace(_i, HOST " open 'local function leaf() end local function body()\n"
                       "  while true do leaf() coroutine.yield() end end\n"
                       "turn = coroutine.create(body)' elsewhere 'coroutine.resume(turn)' "
                       "'coroutine.resume(turn)' elsewhere 'coroutine.resume(turn)' "
                       "elsewhere 'coroutine.resume(turn)' elsewhere close");
    ck_assert_uint_eq(profile->track_count, 1);
    ck_assert_uint_eq(calls(profile, "body"), 1);
    ck_assert_uint_eq(calls_by_path(profile, " <main> coroutine.resume body leaf"), 4);
}
END_TEST

START_TEST(start_and_stop_go_with_a_state_to_other_threads)
{
    output_of("exec " PROFILED " --paused --exec " HOST " open " CALL_G
              " 'require \"luatop\".start()' elsewhere " CALL_F " " CALL_F
              " elsewhere 'require \"luatop\".stop()' " CALL_G " elsewhere " CALL_G
              " 'require \"luatop\".start()' elsewhere " CALL_F);
    ck_assert_uint_eq(calls(saved_profile(), "f"), 300);
    ck_assert_uint_eq(calls(saved_profile(), "g"), 0);
}
END_TEST

/* Each turn is in the other ring, so they can only be decoded alternately. */
START_TEST(state_that_two_threads_pass_to_and_fro_loses_no_call)
{
    skip_unless(!THREAD_SANITIZED, "its host cannot load ThreadSanitizer");
    write_file("s.lua", "local function odd() return {} end\n"
                        "local function even() return {} end\n"
                        "local turns = 0\n"
                        "return function(thread)\n"
                        "  turns = turns + 1\n"
                        "  if turns > 4000 then os.exit(true) end\n"
                        "  for _ = 1, turns % 100 do (thread == 1 and odd or even)() end\n"
                        "end\n");
    const struct snapshot *profile = trace(_i, WORKERS " pcall s.lua");
    ck_assert_uint_eq(profile->track_count, 1);
    ck_assert_uint_eq(calls(profile, "odd"), 100000);
    ck_assert_uint_eq(calls(profile, "even"), 98000);
}
END_TEST

START_TEST(worker_carries_on_from_the_stack_that_it_inherited)
{
    write_file("s.lua", "local probe = require 'probe'\n"
                        "local function serve() return {} end\n"
                        "local function start()\n"
                        "  local pid = probe.fork()\n"
                        "  if pid > 0 then probe.wait(pid) return end\n"
                        "  coroutine.yield()\n"
                        "  for _ = 1, 50 do serve() end\n"
                        "  os.exit(true)\n"
                        "end\n"
                        "local function master() start() start() end\n"
                        "local thread = coroutine.create(master)\n"
                        "while coroutine.resume(thread) do end\n");
    output_of("exec " PROFILED " %s s.lua", modes[_i]);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(profile->track_count, 3);
    ck_assert_uint_eq(calls(profile, "master"), 1);
    ck_assert_uint_eq(calls(profile, "start"), 2);
    ck_assert_uint_eq(calls_by_path(profile, " <main> coroutine.resume master start serve"), 100);
    unsigned workers = 0;
    for (size_t i = 0; i < profile->track_count; i++)
        workers += calls(only(profile, profile->tracks[i].pid, 0), "serve") == 50;
    ck_assert_uint_eq(workers, 2);
}
END_TEST

START_TEST(state_per_request_is_folded_within_its_process)
{
    write_file("job.lua", "local worker = ...\n"
                          "local function handle() end\n"
                          "for _ = 1, worker do handle() end\n"
                          "local log <close> = io.open('log' .. worker, 'a')\n"
                          "return log:write('.'):seek('end') < 500 and 'renew' or 'stop'\n");
    const struct snapshot *profile = trace(_i, POOL " 2 1 job.lua");
    ck_assert_uint_eq(calls(profile, "handle"), 1500);
    ck_assert_uint_le(profile->track_count, 64 + 3);
    uint64_t states = 0, in_processes = 0;
    for (const struct track_summary *track = profile->tracks;
         track < profile->tracks + profile->track_count; track++) {
        states += track->count;
        in_processes += track->pid ? track->count : 0;
        ck_assert_uint_lt(track->heap_bytes, 100000);
    }
    ck_assert_uint_eq(states, 1000);
    ck_assert_uint_ge(in_processes, 998);
}
END_TEST

START_TEST(final_heap_has_the_states_that_were_folded)
{
    write_file("s.lua", "kept = ('x'):rep(100000) return select(2, ...) == 100 and 'stop'");
    const struct snapshot *profile = trace(_i, POOL " 1 100 s.lua");
    ck_assert_uint_lt(profile->track_count, 100);
    ck_assert_uint_gt(profile->heap_bytes, UINT64_C(100) * 100000);
    ck_assert_uint_lt(profile->heap_bytes, UINT64_C(100) * 300000);
}
END_TEST

START_TEST(state_stays_with_its_thread_when_another_closes_it)
{
    const struct snapshot *profile =
        trace(_i, HOST " open elsewhere 'for _ = 1, 1e5 do end' close");
    ck_assert_uint_eq(profile->track_count, 1);
    ck_assert_int_ne(profile->tracks[0].tid, profile->tracks[0].pid);
}
END_TEST

/*
 * Each worker runs one function for each of three stages, the second of which is in the pause. The
 * third worker is forked within it.
 */
static const char stages[] =
    "local probe = require 'probe'\n"
    "local function early() end\n"
    "local function in_pause() end\n"
    "local function late() end\n"
    "local function await(name) while not os.rename(name, name) do probe.sleep(0.005) end end\n"
    "local function stage(name, f) for _ = 1, 1000 do f() end io.open(name .. id, 'w'):close() "
    "end\n"
    "stage('early', early) await 'paused'\n"
    "if id == 1 and probe.fork() == 0 then id = 3 end\n"
    "stage('in_pause', in_pause) await 'resumed'\n"
    "while not probe.hooked() do probe.sleep(0.005) end\n"
    "stage('late', late)\n"
    "if id == 3 then os.exit(true) end await 'late3'\n";

START_TEST(pause_reaches_every_thread_and_a_worker_forked_within_it)
{
    skip_unless(!THREAD_SANITIZED, "ThreadSanitizer gives no signal to the fork of a thread");
    write_file("stages.lua", stages);
    watch("",
          "$LUATOP -d 0.05 -o run.luatop --exec " HOST " threads 2 open 'dofile \"stages.lua\"'");
    WAIT_UNTIL(exists("early1") && exists("early2"));
    tmux_expect("early .* 2,?000 ");
    tmux_press("P");
    tmux_expect("not collecting");
    write_file("paused", "");
    WAIT_UNTIL(exists("in_pause1") && exists("in_pause2") && exists("in_pause3"));
    tmux_press("P");
    tmux_expect_no("not collecting");
    write_file("resumed", "");
    tmux_expect("exited with status 0");
    tmux_press("q");
    expect_status(0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(calls(profile, "early"), 2000);
    ck_assert_uint_eq(calls(profile, "in_pause"), 0);
    ck_assert_uint_eq(calls(profile, "late"), 3000);
}
END_TEST

void add_tests(TCase *tests)
{
    const int count = ARRAY_LENGTH(modes);
    tcase_add_loop_test(tests, states_side_by_side_have_their_own_figures, 0, count);
    tcase_add_loop_test(tests, time_in_a_state_that_another_calls_is_counted_once, 0, count);
    tcase_add_loop_test(tests, coroutine_goes_on_in_whichever_thread_has_the_state, 0, count);
    tcase_add_loop_test(tests, state_that_two_threads_pass_to_and_fro_loses_no_call, 0, count);
    tcase_add_loop_test(tests, worker_carries_on_from_the_stack_that_it_inherited, 0, count);
    tcase_add_loop_test(tests, state_per_request_is_folded_within_its_process, 0, count);
    tcase_add_loop_test(tests, final_heap_has_the_states_that_were_folded, 0, count);
    tcase_add_loop_test(tests, state_stays_with_its_thread_when_another_closes_it, 0, count);
    tcase_add_test(tests, start_and_stop_go_with_a_state_to_other_threads);
    tcase_add_test(tests, pause_reaches_every_thread_and_a_worker_forked_within_it);
}
