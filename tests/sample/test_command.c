/* luatop --mode sample and luatop --pid, as users run them. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "export/export.h"
#include "sample/access.h"
#include "support/sampled.h"
#include "support/suite.h"
#include "support/tmux.h"

#define BUSY                                                                              \
    "local function busy(s) local t = os.clock() + s repeat for _ = 1, 1e4 do end until " \
    "os.clock() > t end\n"
#define UNTIL_GO "io.open('ready', 'w'):close() repeat busy(0.01) until io.open('go')\n"

enum {
    NOBODY = 65534
};

static void assert_refused(struct outcome outcome, const char *reason)
{
    ck_assert_int_eq(outcome.status, EXIT_LUATOP_FAILED);
    assert_contains(outcome.err, reason);
    ck_assert_str_eq(strchr(outcome.err, '\n'), "\n");
    ck_assert_str_eq(outcome.out, "");
}

static const struct {
    const char *arguments, *reason;
} refusals[] = {
    { "-m fast s.lua", "--mode fast: choose from calls, lines, opcodes, sample" },
    { "--rate 100 -m calls s.lua", "--mode calls takes no samples, so --rate does not apply" },
    { "--rate 100 --memory s.lua", "--memory takes no samples, so --rate does not apply" },
    { "-m sample --rate 0 s.lua", "--rate 0: give a whole number from 1 to 10000" },
    { "-m sample --memory s.lua", "--memory does not apply" },
    { "-m sample -b --paused s.lua", "batch has no keys" },
    { "-m sample --paused s.lua", "batch has no keys" },
    { "-m sample -s calls s.lua", "--sort calls" },
    { "-m sample -f pairs s.lua", "--mode opcodes" },
    { "-m lines -f pairs s.lua", "--mode opcodes" },
    { "-s alloc s.lua", "--memory" },
    { "-p $$ s.lua", "--pid runs no script, but s.lua follows it" },
    { "-p $$ -m calls", "--pid can only sample" },
    { "-p $$ --lua lua", "--lua does not apply" },
    { "-p x", "--pid x: give a whole number" },
    { "-r x.luatop -p $$", "--read collects nothing, so --pid does not apply" },
    { "-p 2147483647", "no process has the id 2147483647" },
    { "-p $$", "(sh) holds no Lua state" },
};

START_TEST(senseless_request_is_refused_before_the_start)
{
    write_file("s.lua", "print 'ran'");
    assert_refused(run_command("$LUATOP %s; exit", refusals[_i].arguments), refusals[_i].reason);
}
END_TEST

static void await_profile(pid_t luatop)
{
    await_stack(luatop, "*busy*");
}

#define OTHER_LUA "'" BUILD_DIR "/tests/sample/other_lua'"

START_TEST(other_lua_is_refused)
{
    const pid_t pid = start_command("exec " OTHER_LUA " go");
    WAIT_UNTIL(exists("ready"));
    assert_refused(run_command("$LUATOP -p %d", pid),
                   ": it is a version or build that luatop cannot read");
}
END_TEST

/* In the second round a Lua that can be read follows, so that a part of the command is profiled. */
START_TEST(other_lua_in_a_command_is_reported)
{
    write_file("s.lua", BUSY "repeat busy(0.01) until io.open(...)");
    const pid_t luatop =
        start_command("exec $LUATOP -b -m sample -o p.luatop -x sh -c '\"$0\" go; %s' " OTHER_LUA,
                      _i % 2 ? "$LUA s.lua stop" : "true");
    await_start(luatop);
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && exists("p.luatop") &&
               read_profile("p.luatop")->notices & NOTICE_UNSUPPORTED_LUA);
    write_file("go", "");
    if (_i % 2)
        await_profile(luatop);
    write_file("stop", "");
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, _i % 2 ? 0 : EXIT_LUATOP_FAILED);
    assert_contains(outcome.err,
                    _i % 2 ? "not covered: a version or build" : "it is a version or build");
}
END_TEST

/* Some of these limits stop luatop before it starts, and the highest not at all. */
START_TEST(lack_of_descriptors_is_named)
{
    write_file("s.lua", BUSY "busy(0.2)");
    size_t named = 0;
    for (int limit = 6; limit <= 14; limit++) {
        const char *err = run_command("ulimit -n %d; $LUATOP -b -m sample s.lua", limit).err;
        ck_assert_msg(!strstr(err, "memory"), "%s", err);
        ck_assert_msg(strstr(err, "busy") || strstr(err, "Too many open files"), "%s", err);
        named += strstr(err, "could not sample the process: Too many open files") != NULL;
    }
    ck_assert_uint_gt(named, 0);
}
END_TEST

START_TEST(proc_of_another_namespace_is_named)
{
    skip_unless(run_command("unshare -pf true").status == 0, "needs root");
    skip_unless(!SANITIZED, "needs a luatop without a sanitizer");
    write_file("s.lua", "print 'ran'");
    assert_refused(run_command("unshare -pf $LUATOP -b -m sample s.lua"), "needs /proc");
    ck_assert_str_eq(run_command("unshare -pf --mount-proc $LUATOP -b -m sample s.lua").out,
                     "ran\n");
}
END_TEST

START_TEST(lack_of_permission_names_the_remedy)
{
    /* Root may read anything, and nobody else a process that is not dumpable. */
    ck_assert(geteuid() != 0 || setuid(NOBODY) == 0);
    prctl(PR_SET_DUMPABLE, 0);
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    struct error error;
    const bool is_fit = access_check_processes(&pid, 1, &error);
    kill(pid, SIGKILL);
    ck_assert(!is_fit);
    assert_contains(error.text, text_of("no permission to read process %d; ", pid));
    ck_assert(strstr(error.text, "root") || strstr(error.text, "ptrace_scope"));
}
END_TEST

static const struct {
    struct access_facts facts;
    const char *remedy;
} remedies[] = {
    { { .yama_scope = 1 }, "sysctl kernel.yama.ptrace_scope=0" },
    { { .yama_scope = 2, .is_child = true }, "sysctl kernel.yama.ptrace_scope=0" },
    { { .yama_scope = 1, .is_child = true }, "as root or with CAP_SYS_PTRACE" },
    { { .yama_scope = 1, .has_other_owner = true }, "as its user" },
    { { .yama_scope = 2, .is_root = true }, "--cap-add SYS_PTRACE" },
    { { .yama_scope = 3, .is_root = true }, "until the next boot" },
};

START_TEST(remedy_fits_the_cause)
{
    assert_contains(access_remedy(remedies[_i].facts), remedies[_i].remedy);
}
END_TEST

START_TEST(sampled_script_is_undisturbed)
{
    write_file("s.lua",
               BUSY "print(debug.gethook(), os.getenv('LUA_INIT_5_4'), ...)\n"
                    "local lines = 0\n"
                    "debug.sethook(function() lines = lines + 1 end, 'l')\n"
                    "for _ = 1, 1e5 do end debug.sethook() print(lines)\n"
                    "io.write(io.popen('ls /proc/self/fd; grep -E "
                    "\"^(Sig[BIC]|Tracer|Cpus_allowed:)\" /proc/$PPID/status'):read('a'))\n"
                    "busy(0.1) os.exit(3)");
    const struct outcome plain = run_command("$LUA s.lua a");
    const struct outcome sampled = run_command("$LUATOP -b -m sample -o p.luatop s.lua a");
    ck_assert_int_eq(sampled.status, 3);
    ck_assert_str_eq(sampled.out, plain.out);
    ck_assert_str_eq(sampled.err, "");
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_gt(count_samples(snapshot, "<main>;busy*"), 0);
    ck_assert_uint_le(snapshot->total_ns, snapshot->elapsed_ns);
}
END_TEST

/* epoll_wait fails with EINTR after any stop, even one by ptrace with no signal. */
START_TEST(no_call_is_interrupted)
{
    const pid_t pid = start_host("wait:");
    struct sampler *sampler = start_sampling(pid);
    await_samples(sampler, "*", 500);
    ck_assert_int_eq(waitpid(pid, NULL, WNOHANG), 0);
}
END_TEST

START_TEST(every_format_takes_samples)
{
    write_file("s.lua", BUSY "busy(0.1)");
    const char *outputs = "";
    for (const struct format *format = formats; format->name; format++)
        if (!(format->needs & ~CONTENT_SAMPLES))
            outputs = text_of("%s -f %s -o out.%s", outputs, format->name, format->name);
    ck_assert_int_eq(run_command("$LUATOP -b -m sample %s s.lua", outputs).status, 0);
    assert_contains(read_file("out.text"), " discarded), garbage collector ");
    assert_contains(read_file("out.csv"), "busy,s.lua,1,,");
    assert_contains(read_file("out.folded"), "busy");
    assert_contains(read_file("out.svg"), "busy");
    assert_contains(read_file("out.cpuprofile"), "busy");
}
END_TEST

START_TEST(timeline_keeps_the_order_of_samples)
{
    write_file("s.lua", BUSY "local function first() busy(0.1) end\n"
                             "local function second() busy(0.1) end\nfirst() second() first()");
    ck_assert_int_eq(run_command("$LUATOP -b -m sample -o p.luatop s.lua").status, 0);
    const struct snapshot *snapshot = read_profile("p.luatop");
    const char *order = "", *last = "";
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct node *node = &snapshot->nodes[snapshot->timeline[i].node];
        const char *caller = snapshot->functions[snapshot->nodes[node->parent].function].name;
        if (strcmp(snapshot->functions[node->function].name, "busy") == 0 &&
            strcmp(caller, last) != 0)
            order = text_of("%s %s", order, last = caller);
    }
    ck_assert_str_eq(order, " first second first");
}
END_TEST

START_TEST(rate_bounds_the_samples)
{
    write_file("s.lua", BUSY "busy(0.3)");
    ck_assert_int_eq(run_command("$LUATOP -b -m sample --rate 20 -o p.luatop s.lua").status, 0);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_ge(snapshot->samples, 2);
    ck_assert_uint_le(snapshot->samples, 2 + snapshot->elapsed_ns / 25000000);
}
END_TEST

/* The second time, samples find Lua code that runs before the script. */
START_TEST(script_that_does_not_compile_replaces_no_profile)
{
    if (_i == 1)
        setenv("LUA_INIT", BUSY "busy(0.2)", true);
    write_file("s.lua", "(");
    write_file("p.txt", "earlier");
    ck_assert_int_eq(run_command("$LUATOP -b -m sample -o p.txt s.lua").status, 1);
    ck_assert_str_eq(read_file("p.txt"), "earlier");
    write_file("s.lua", "");
    ck_assert_int_eq(run_command("$LUATOP -b -m sample -o p.txt s.lua").status, 0);
    assert_contains(read_file("p.txt"), "luatop profile of s.lua");
}
END_TEST

/* Whether it is sent to luatop or to the whole group, and with or without a launcher. */
START_TEST(start_up_code_has_no_rows_but_the_users_own)
{
    setenv(_i ? "LUA_INIT" : "LUA_INIT_5_4", BUSY UNTIL_GO, true);
    write_file("s.lua", "");
    const pid_t luatop = start_command("exec $LUATOP -b -m sample --rate 10000 -o p.luatop s.lua");
    WAIT_UNTIL(exists("ready"));
    await_profile(luatop);
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert_uint_gt(count_samples(profile, "<main>;busy*"), 0);
    ck_assert_uint_eq(count_samples(profile, "*xpcall*") + count_samples(profile, "*loadlib*"), 0);
}
END_TEST

START_TEST(interrupt_reaches_the_script_once)
{
    write_file("s.lua", BUSY "print(pcall(busy, 100)) busy(0.2) print 'went on'");
    const pid_t luatop = start_command("exec $LUATOP -b -m sample -o p.luatop %s s.lua",
                                       _i & 2 ? "-x env $LUA" : "");
    await_profile(luatop);
    kill(_i & 1 ? -luatop : luatop, SIGINT);
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.out, "interrupted!\nwent on\n");
}
END_TEST

START_TEST(command_is_sampled_and_interrupted)
{
    write_file("job.lua", BUSY "return function() busy(0.01) end");
    const pid_t luatop =
        start_command("exec $LUATOP -b -m sample -o p.luatop -x '" SAMPLED_HOST "' pcall:job.lua");
    await_profile(luatop);
    kill(luatop, SIGINT);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGINT);
}
END_TEST

START_TEST(command_that_fails_without_lua_replaces_no_profile)
{
    write_file("p.txt", "earlier");
    const struct outcome outcome = run_command("$LUATOP -b -m sample -o p.txt -x sh -c 'exit 3'");
    ck_assert_int_eq(outcome.status, 3);
    ck_assert_str_eq(outcome.err, "luatop: no sample found the command running Lua\n");
    ck_assert_str_eq(read_file("p.txt"), "earlier");
}
END_TEST

/* Each process runs until it has been seen, and has its C functions at other addresses. */
START_TEST(descendants_of_a_command_are_sampled_in_turn)
{
    write_file("s.lua", "local text, name = ('a'):rep(1000), ...\n"
                        "local function first() text:find('.-b') end\n"
                        "local function second() text:find('.-b') end\n"
                        "repeat (name == 'first' and first or second)() until io.open(name)");
    const pid_t luatop = start_command("exec $LUATOP -b -m sample -o p.luatop -x sh -c "
                                       "'$LUA s.lua first; ($LUA s.lua second; true); true'");
    await_stack(luatop, "<main>;first;string.find");
    write_file("first", "");
    await_stack(luatop, "<main>;second;string.find");
    write_file("second", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_eq(rows_named(snapshot, "string.find"), 1);
    ck_assert_uint_eq(rows_named(snapshot, "<main>"), 1);
    ck_assert_uint_le(snapshot->total_ns, snapshot->elapsed_ns);
}
END_TEST

/* A change within the first moments cannot be told from one before the start. */
START_TEST(file_edited_during_the_run_lends_no_names)
{
    write_file("s.lua", "local function old() repeat until io.open('go') end\n"
                        "repeat until os.clock() > 0.3\n"
                        "local file = io.open('s.lua', 'w')\n"
                        "file:write('local function new() end') file:close() old()");
    const pid_t luatop = start_command("exec $LUATOP -b -m sample -o p.luatop s.lua");
    await_stack(luatop, "<main>;[on][le][dw]*");
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_eq(rows_named(read_profile("p.luatop"), "new"), 0);
}
END_TEST

START_TEST(script_is_sampled_with_its_children)
{
    write_file("child.lua", BUSY UNTIL_GO);
    write_file("s.lua", "os.execute('$LUA child.lua')");
    const pid_t luatop = start_command("exec $LUATOP -b -m sample -o p.luatop s.lua");
    WAIT_UNTIL(exists("ready"));
    await_stack(luatop, "<main>;os.execute");
    await_profile(luatop);
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_eq(read_profile("p.luatop")->track_count, 2);
}
END_TEST

START_TEST(background_child_outlives_a_script_on_the_screen)
{
    write_file("s.lua", "os.execute('timeout --foreground 60 sh -c \"echo >ready; until test -e "
                        "go; do sleep 0.01; done; echo >alive\" &')\n"
                        "repeat until io.open('ready')");
    tmux_open(100, 24);
    tmux_enter("$LUATOP -m sample s.lua; echo status $?");
    tmux_expect("exited with status 0");
    tmux_press("q");
    tmux_expect("^status 0");
    write_file("go", "");
    WAIT_UNTIL(exists("alive"));
}
END_TEST

static pid_t start_target(void)
{
    const pid_t pid = start_script(BUSY UNTIL_GO "print 'finished'");
    WAIT_UNTIL(exists("ready"));
    return pid;
}

static void assert_target_runs_on(pid_t target)
{
    write_file("go", "");
    const struct outcome outcome = finish_command(target);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.out, "finished\n");
}

START_TEST(duration_records_and_leaves)
{
    const pid_t target = start_target();
    struct outcome outcome = run_command("cd / && $LUATOP -b -p %d -t 0.5", target);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.err, "");
    assert_contains(outcome.out,
                    text_of("luatop profile of pid %d: " LUA_PROGRAM " s.lua\n", target));
    assert_contains(outcome.out, "busy");

    outcome = run_command("$LUATOP -b -p %d -t 0.5 -o x.svg", target);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert(!*outcome.out && !*outcome.err);
    assert_contains(read_file("x.svg"), "busy");

    outcome = run_command("$LUATOP -b -p %d -t 0.01 >/dev/full", target);
    ck_assert_int_eq(outcome.status, EXIT_LUATOP_FAILED);
    assert_contains(outcome.err, "luatop profile of");
    assert_target_runs_on(target);
}
END_TEST

static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGKILL };

START_TEST(signal_ends_luatop_alone)
{
    const pid_t target = start_target();
    const pid_t luatop = start_command("exec $LUATOP -b -p %d -o p.luatop -o end.txt", target);
    await_profile(luatop);
    WAIT_UNTIL(unlink("end.txt") == 0);
    kill(luatop, endings[_i]);
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, endings[_i] == SIGKILL ? 128 + SIGKILL : 0);
    ck_assert(endings[_i] == SIGKILL || strstr(read_file("end.txt"), "busy"));
    assert_target_runs_on(target);
}
END_TEST

/* At this rate, most stops catch luatop in the middle of a sample. */
START_TEST(time_that_luatop_was_stopped_is_nobody_s)
{
    const uint64_t stops = 8, stop_ns = 150 * NS_PER_MS;
    const pid_t luatop =
        start_command("exec $LUATOP -b --rate 10000 -o p.luatop -p %d", start_target());
    for (uint64_t i = 0; i <= stops; i++) {
        const uint64_t samples = i > 0 ? read_profile("p.luatop")->samples : 0;
        await_profile(luatop);
        WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && read_profile("p.luatop")->samples > samples + 200);
        kill(luatop, i < stops ? SIGSTOP : SIGTERM);
        WAIT_UNTIL(strchr("TZ", process_state(luatop)));
        const uint64_t until = clock_monotonic_ns() + stop_ns;
        WAIT_UNTIL(clock_monotonic_ns() > until);
        kill(luatop, SIGCONT);
    }
    ck_assert_int_eq(finish_command(luatop).status, 0);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_le(snapshot->total_ns + stops * stop_ns, snapshot->elapsed_ns);
}
END_TEST

START_TEST(target_that_exits_leaves_its_profile)
{
    const pid_t target = start_target();
    const pid_t luatop = start_command("exec $LUATOP -b -p %d -o p.luatop", target);
    await_profile(luatop);
    unlink("p.luatop");
    assert_target_runs_on(target);
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_gt(count_samples(read_profile("p.luatop"), "<main>;busy*"), 0);
}
END_TEST

START_TEST(state_that_never_runs_is_found)
{
    const pid_t idle = start_host("ballast:8 idle:");
    const struct outcome outcome = run_command("$LUATOP -b -p %d -t 0.5", idle);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.out, "(host)");
    assert_refused(run_command("$LUATOP -p %d", start_host("ballast:8")), "holds no Lua state");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, senseless_request_is_refused_before_the_start, 0,
                        ARRAY_LENGTH(refusals));
    tcase_add_test(tests, other_lua_is_refused);
    tcase_add_loop_test(tests, other_lua_in_a_command_is_reported, 0, 2);
    tcase_add_test(tests, lack_of_descriptors_is_named);
    tcase_add_test(tests, proc_of_another_namespace_is_named);
    tcase_add_test(tests, lack_of_permission_names_the_remedy);
    tcase_add_loop_test(tests, remedy_fits_the_cause, 0, ARRAY_LENGTH(remedies));
    tcase_add_test(tests, sampled_script_is_undisturbed);
    tcase_add_test(tests, no_call_is_interrupted);
    tcase_add_test(tests, every_format_takes_samples);
    tcase_add_test(tests, timeline_keeps_the_order_of_samples);
    tcase_add_test(tests, rate_bounds_the_samples);
    tcase_add_loop_test(tests, script_that_does_not_compile_replaces_no_profile, 0, 2);
    tcase_add_loop_test(tests, start_up_code_has_no_rows_but_the_users_own, 0, 2);
    tcase_add_loop_test(tests, interrupt_reaches_the_script_once, 0, 4);
    tcase_add_test(tests, command_is_sampled_and_interrupted);
    tcase_add_test(tests, command_that_fails_without_lua_replaces_no_profile);
    tcase_add_test(tests, descendants_of_a_command_are_sampled_in_turn);
    tcase_add_test(tests, file_edited_during_the_run_lends_no_names);
    tcase_add_test(tests, script_is_sampled_with_its_children);
    tcase_add_test(tests, background_child_outlives_a_script_on_the_screen);
    tcase_add_test(tests, duration_records_and_leaves);
    tcase_add_loop_test(tests, signal_ends_luatop_alone, 0, ARRAY_LENGTH(endings));
    tcase_add_test(tests, time_that_luatop_was_stopped_is_nobody_s);
    tcase_add_test(tests, target_that_exits_leaves_its_profile);
    tcase_add_test(tests, state_that_never_runs_is_found);
}
