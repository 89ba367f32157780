/* Without --mode, Lua is traced where the collector can reach it, and sampled elsewhere. */
#include <signal.h>
#include <string.h>

#include "analysis/columns.h"
#include "base/array.h"
#include "support/hosts.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"
#include "support/tmux.h"

#define RUN "exec $LUATOP -b -o p.luatop "
#define SPINNING "*<main>;M.spin;M.shared*"

/* traced.lua calls M.shared 100 times and M.counted 7 times. sampled.lua spins until `go`. */
static void write_scripts(void)
{
    write_file("lib.lua", "local M = {}\n"
                          "function M.shared() for _ = 1, 20000 do end end\n"
                          "function M.counted() end\n"
                          "function M.spin() repeat M.shared() until io.open 'go' end\n"
                          "return M\n");
    write_file("traced.lua", "local M = dofile 'lib.lua'\n"
                             "for _ = 1, 100 do M.shared() end for _ = 1, 7 do M.counted() end\n");
    write_file("sampled.lua", "local M = dofile 'lib.lua' M.spin()\n");
}

static struct outcome let_finish(pid_t luatop)
{
    write_file("go", "");
    return finish_command(luatop);
}

static const struct snapshot *await_missed(pid_t luatop)
{
    await_start(luatop);
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && exists("p.luatop") &&
               read_profile("p.luatop")->missed.count > 0);
    return read_profile("p.luatop");
}

static uint64_t calls_shown(const struct snapshot *profile, const char *name)
{
    return column_value(&columns[COLUMN_CALLS], row(profile, name));
}

static size_t count_tracks(const struct snapshot *profile, unsigned mode)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->track_count; i++)
        count += profile->tracks[i].mode == mode ? profile->tracks[i].count : 0;
    return count;
}

static const char *const out_of_reach[] = {
    "$LUA -E sampled.lua",
    "env -i \"$(command -v $LUA)\" sampled.lua",
    /* The collector is loaded, and takes no state, as when it has refused the Lua. */
    "$LUA -E -e 'assert(package.loadlib(os.getenv \"LUATOP_COLLECTOR\", \"*\"))' sampled.lua",
    "env -i " HOST " open 'dofile \"sampled.lua\"'",
    STATIC_HOST " open 'dofile \"sampled.lua\"' close",
    STATIC_HOST " open elsewhere 'dofile \"sampled.lua\"'",
};

static const char *out_of_reach_command(int index)
{
    skip_unless(HAS_STATIC_LUA || !strstr(out_of_reach[index], STATIC_HOST), "needs a static Lua");
    write_scripts();
    return out_of_reach[index];
}

START_TEST(lua_out_of_the_collectors_reach_is_sampled)
{
    const pid_t luatop =
        start_command(RUN "-o p.txt --rate 1000 --exec %s", out_of_reach_command(_i));
    await_stack(luatop, SPINNING);
    const struct outcome outcome = let_finish(luatop);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.err, "luatop: sampled: luatop's collector cannot reach this Lua, so "
                                  "calls are not counted\n");
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert_uint_eq(profile->contents,
                      CONTENT_SAMPLES | CONTENT_WAITING | CONTENT_CALL_SITES | CONTENT_ELAPSED);
    ck_assert_uint_eq(profile->track_count, 1);
    ck_assert_uint_eq(profile->missed.count, 0);
    assert_contains(read_file("p.txt"), "\nNote: sampled: ");
    ck_assert(!strstr(read_file("p.txt"), "CALLS"));
}
END_TEST

START_TEST(a_tracing_option_names_that_lua_and_the_step_that_works)
{
    static const char *const options[] = { "--mode calls", "--memory", "--mode lines --memory" };
    static const char *const named[] = { "--mode calls", "--memory", "--mode lines and --memory" };
    const size_t which = (size_t)_i % ARRAY_LENGTH(options);
    write_file("both.sh", text_of("$LUA traced.lua; %s\n", out_of_reach_command(_i)));
    const pid_t luatop = start_command(RUN "%s --exec sh both.sh", options[which]);
    assert_contains(await_missed(luatop)->missed.names, "sampled.lua");
    const struct outcome outcome = let_finish(luatop);
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.err,
                     text_of("luatop: cannot trace the Lua in %s; leave out %s to sample it\n",
                             profile->missed.names, named[which]));
    ck_assert_uint_eq(profile->missed.count, 1);
    ck_assert_uint_eq(profile->samples, 0);
    ck_assert_uint_eq(calls_shown(profile, "M.shared"), 100);
}
END_TEST

START_TEST(that_lua_is_named_even_while_collection_is_paused)
{
    const pid_t luatop =
        start_command(RUN "--paused --mode lines --exec %s", out_of_reach_command(0));
    await_missed(luatop);
    assert_refused(let_finish(luatop), 125, "sampled.lua; leave out --mode lines to sample it");
}
END_TEST

START_TEST(traced_and_sampled_processes_share_one_table)
{
    test_needs("make", "command -v make");
    write_scripts();
    write_file("Makefile", "all: one two\n"
                           "one:\n\t@$(LUA) traced.lua; touch go-on\n"
                           "two:\n\t@until [ -e go-on ]; do :; done; $(LUA) -E sampled.lua; :\n");
    const pid_t luatop = start_command("unset MAKEFLAGS MAKELEVEL; " RUN
                                       "-o p.csv -o p.states.csv -o p.txt --exec make -j2");
    await_stack(luatop, SPINNING);
    ck_assert_int_eq(let_finish(luatop).status, 0);
    const struct snapshot *profile = read_profile("p.luatop");
    assert_sound(profile);
    ck_assert_uint_eq(profile->track_count, 2);
    ck_assert_uint_eq(count_tracks(profile, CONTENT_SAMPLES), 1);
    ck_assert_uint_eq(row(profile, "M.shared")->metrics[METRIC_CALLS], 100);
    ck_assert_uint_gt(row(profile, "M.shared")->metrics[METRIC_SAMPLES], 0);

    assert_contains(read_file("p.csv"), "\nM.counted,lib.lua,3,7,");
    ck_assert_str_eq(output_of("grep -E '^M.(shared|spin),' p.csv | cut -d, -f1,4,7-9 | sort"),
                     "M.shared,,,,\nM.spin,,,,\n");
    ck_assert_str_eq(
        output_of("tail -n +2 p.states.csv | cut -d, -f4,6,7,13 | sed 's/^[^ ]* //' | sort"),
        text_of("-E sampled.lua,sample,,\ntraced.lua,calls,%ju,%ju\n", (uintmax_t)profile->calls,
                (uintmax_t)profile->gc_cycles));
    assert_contains(read_file("p.txt"), "\nNote: partly sampled: ");
    ck_assert(!strstr(read_file("p.txt"), "cycles/s"));
}
END_TEST

/* The sampler looks at every one of these processes, some of them while they start. */
START_TEST(a_traced_process_is_never_sampled)
{
    write_scripts();
    write_file("slow.lua", "dofile 'traced.lua' repeat until os.clock() > 0.02\n");
    write_file("many.sh", "for i in 1 2 3 4 5 6 7 8 9 10; do $LUA slow.lua &\n" HOST
                          " workers 1 open 'dofile \"slow.lua\"' & done; wait\n");
    output_of("%s " PROFILED " --rate 10000 --exec sh many.sh",
              _i ? "LUA_INIT='repeat until os.clock() > 0.02'" : "");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->contents & CONTENT_SAMPLES, 0);
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(calls_shown(profile, "M.counted"), 210);
}
END_TEST

/* A loop at the front of the start-up chunk stands in for a slow start. */
START_TEST(an_interpreter_is_not_sampled_before_it_attaches)
{
    write_scripts();
    write_file("late.sh", "LUA_INIT_5_4=\"repeat until os.clock() > 0.2 $LUA_INIT_5_4\"\n"
                          "exec $LUA traced.lua\n");
    output_of(PROFILED " --exec sh late.sh");
    ck_assert_uint_eq(saved_profile()->contents & CONTENT_SAMPLES, 0);
    ck_assert_uint_eq(calls_shown(saved_profile(), "M.shared"), 100);
}
END_TEST

START_TEST(without_exec_the_programs_that_a_script_runs_are_left_alone)
{
    write_file("s.lua", "os.execute [[$LUA -E -e 'repeat until os.clock() > 0.2']]");
    output_of(PROFILED " s.lua");
    ck_assert_uint_eq(saved_profile()->track_count, 1);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

START_TEST(a_sampled_worker_keeps_the_run_going)
{
    write_scripts();
    const pid_t luatop = start_command(RUN "--exec sh -c '$LUA -E sampled.lua & echo $$ >shell'");
    await_stack(luatop, SPINNING);
    WAIT_UNTIL(exists("shell") && *read_file("shell") &&
               process_state((pid_t)number_in(read_file("shell"), 0)) == 'Z');
    const uint64_t samples = read_profile("p.luatop")->samples;
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && read_profile("p.luatop")->samples > samples + 50);
    ck_assert_int_eq(let_finish(luatop).status, 0);
    ck_assert_uint_eq(read_profile("p.luatop")->tracks[0].activity, TRACK_FINISHED);
}
END_TEST

START_TEST(a_traced_script_sees_and_resets_the_samples_too)
{
    write_scripts();
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "local function has_spun()\n"
                        "  for _, row in ipairs(luatop.rows()) do\n"
                        "    if row['function'] == 'M.spin' then return row.calls == nil end\n"
                        "  end\n"
                        "end\n"
                        "local child = io.popen '$LUA -E sampled.lua'\n"
                        "repeat require 'probe'.sleep(0.01) until has_spun()\n"
                        "io.open('go', 'w'):close() child:close()\n"
                        "luatop.reset() dofile 'traced.lua'\n");
    ck_assert_int_eq(run_command(PROFILED " --exec $LUA s.lua").status, 0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->resets, 1);
    ck_assert_ptr_null(find_row(profile, "M.spin"));
    ck_assert_uint_eq(calls_shown(profile, "M.shared"), 100);
}
END_TEST

START_TEST(luajit_is_named_in_a_mode_that_cannot_profile_it)
{
    luas_use(LUA_JIT);
    write_scripts();
    const pid_t luatop = start_command(RUN "--mode lines --exec env $LUA sampled.lua");
    await_missed(luatop);
    assert_refused(let_finish(luatop), 125,
                   "luajit sampled.lua with --mode lines; use only --mode sample");
    ck_assert_uint_eq(read_profile("p.luatop")->missed.count, 1);
}
END_TEST

START_TEST(luajit_is_sampled_beside_a_traced_lua)
{
    const char *luajit = luas_use(LUA_JIT);
    luas_use(LUA_5_4);
    write_scripts();
    const pid_t luatop =
        start_command(RUN "--exec sh -c '$LUA traced.lua; %s sampled.lua'", luajit);
    await_stack(luatop, SPINNING);
    ck_assert_int_eq(let_finish(luatop).status, 0);
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert_uint_eq(calls_shown(profile, "M.counted"), 7);
    ck_assert(profile->contents & CONTENT_MIXED && profile->contents & CONTENT_JIT);
    ck_assert_uint_eq(profile->missed.count, 0);
}
END_TEST

START_TEST(the_screen_follows_a_run_that_becomes_mixed)
{
    write_scripts();
    write_file("stays.lua", "dofile 'traced.lua' io.open 'pipe'\n");
    write_file("both.sh", "mkfifo pipe next; $LUA stays.lua & read x <next; $LUA -E sampled.lua\n"
                          ": >pipe; wait\n");
    tmux_open(120, 30);
    tmux_enter("$LUATOP -d 0.1 --exec sh both.sh");
    tmux_expect("M\\.shared +100 ");
    ck_assert(!strstr(tmux_screen(), "ampled"));
    output_of("echo >next");
    tmux_expect("partly sampled");
    tmux_expect("M\\.shared +- ");
    tmux_expect("M\\.counted +7 ");
    tmux_expect("Traced calls .* Samples [1-9]");

    tmux_press("7");
    tmux_expect("-E sampled.lua .* sample ");
    tmux_expect("stays.lua .* calls ");
    tmux_press("P");
    tmux_expect("not collecting");
    tmux_expect(" sample +paused ");
    tmux_expect(" calls +paused ");
    tmux_press("P");
    tmux_expect(" sample +running ");
    tmux_press("/ s t a y s Enter Enter");
    tmux_expect("Only ");
    tmux_press("/ C-u Enter 1");
    tmux_expect("M\\.shared +100 ");
    tmux_expect_no("partly sampled");
    tmux_press("Escape");
    tmux_expect("M\\.shared +- ");

    tmux_press("r");
    tmux_expect_no("M\\.counted");
    tmux_expect("M\\.shared +- ");
    write_file("go", "");
    tmux_expect("exited with status 0");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lua_out_of_the_collectors_reach_is_sampled, 0,
                        ARRAY_LENGTH(out_of_reach));
    tcase_add_loop_test(tests, a_tracing_option_names_that_lua_and_the_step_that_works, 0,
                        ARRAY_LENGTH(out_of_reach));
    tcase_add_test(tests, that_lua_is_named_even_while_collection_is_paused);
    tcase_add_test(tests, traced_and_sampled_processes_share_one_table);
    tcase_add_loop_test(tests, a_traced_process_is_never_sampled, 0, 2);
    tcase_add_test(tests, an_interpreter_is_not_sampled_before_it_attaches);
    tcase_add_test(tests, without_exec_the_programs_that_a_script_runs_are_left_alone);
    tcase_add_test(tests, a_sampled_worker_keeps_the_run_going);
    tcase_add_test(tests, a_traced_script_sees_and_resets_the_samples_too);
    tcase_add_test(tests, luajit_is_named_in_a_mode_that_cannot_profile_it);
    tcase_add_test(tests, luajit_is_sampled_beside_a_traced_lua);
    tcase_add_test(tests, the_screen_follows_a_run_that_becomes_mixed);
}
