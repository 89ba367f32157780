/* Namespaces, other users, capabilities and seccomp filters; and a luatop that has been killed. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "collector/injection_names.h"
#include "os/channel.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"
#include "support/tmux.h"

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "
#define INSTALLED "'a b:c'/"
#define RUN INSTALLED "luatop --batch --output run.luatop "

/* A copy that every user can run, in a folder whose name LD_PRELOAD cannot hold. */
static void install(void)
{
    output_of("chmod 711 .. && chmod 777 . && mkdir -m 755 " INSTALLED " && cp " HOST " '" BUILD_DIR
              "'/luatop '" BUILD_DIR "'/luatop*.so " INSTALLED " && chmod 755 " INSTALLED "*");
}

static const char *const wrappers[] = {
    "env",
    "unshare -pf",
    "unshare -pf --mount-proc",
    "unshare -Ur",
    "unshare -Urnpf --mount-proc",
    "bash -c 'for fd in {3..63}; do exec {fd}>&-; done; \"$@\"; exit' -",
    AS_NOBODY,
};

static const char *const hosts[] = { "$LUA s.lua",
                                     INSTALLED "host threads 1 open 'dofile \"s.lua\"' close" };

static const char *wrapped(int index)
{
    const char *wrapper = wrappers[index / ARRAY_LENGTH(hosts)];
    skip_unless(run_command("%s true", wrapper).status == 0, "needs root, or user namespaces");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    install();
    return text_of("%s %s", wrapper, hosts[index % ARRAY_LENGTH(hosts)]);
}

START_TEST(times_and_reports_are_right_behind_a_wrapper)
{
    const char *command = wrapped(_i);
    write_file("s.lua", "local function f() end for _ = 1, 100000 do f() end\n"
                        "local function slow() io.popen('sleep 0.2'):close() end slow()\n"
                        "print(require 'luatop'.report():find ' slow ' ~= nil)\n");
    ck_assert_str_eq(output_of(RUN "--exec %s", command), "true\n");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(row(profile, "f")->metrics[METRIC_CALLS], 100000);
    ck_assert_uint_ge(row(profile, "slow")->metrics[METRIC_INCL], 150 * NS_PER_MS);
}
END_TEST

START_TEST(a_paused_script_is_resumed_behind_a_wrapper)
{
    const char *command = wrapped(_i);
    write_file("s.lua", "local function f() end io.open('started', 'w'):close()\n"
                        "local luatop, deadline = require 'luatop', os.time() + 60\n"
                        "repeat f() until luatop.report():find ' f ' or os.time() > deadline\n"
                        "io.open('resumed', 'w'):write(tostring(os.time() <= deadline)):close()\n");
    write_file("run.sh", text_of("exec " INSTALLED "luatop --paused --exec %s\n", command));
    tmux_open(120, 30);
    tmux_enter("sh run.sh");
    WAIT_UNTIL(exists("started"));
    tmux_expect("not collecting");
    tmux_press("P");
    WAIT_UNTIL(exists("resumed") && size_of_file("resumed") > 0);
    ck_assert_str_eq(read_file("resumed"), "true");
}
END_TEST

START_TEST(first_processes_of_two_namespaces_do_not_share_the_ring)
{
    skip_unless(run_command("unshare -pf true").status == 0, "needs root");
    write_file("first.lua", "io.open('started', 'w'):close() repeat until io.open 'done'");
    write_file("run.sh", "unshare -pf $LUA first.lua & until [ -e started ]; do sleep 0.01; done\n"
                         "unshare -pf $LUA -e " CALL_G "; touch done; wait\n"
                         "unshare -pf $LUA -e " CALL_F "\n");
    ck_assert_int_eq(run_command(PROFILED " --exec sh run.sh").status, 0);
    ck_assert_uint_eq(saved_profile()->notices, 0);
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 100);
    ck_assert_uint_eq(row(saved_profile(), "g")->metrics[METRIC_CALLS], 7);
}
END_TEST

#define FILTERED "'" BUILD_DIR "/tests/hosts/filtered' "
#define WITHOUT_TMP "unshare -mn sh -c 'mount -t tmpfs none /tmp/luatop-$FOLDER && exec \"$@\"' - "

/* A command that cannot reach luatop's socket, and whether it is profiled all the same. */
static const struct {
    const char *wrapper;
    bool is_profiled;
} cut_off[] = {
    { FILTERED "kill ", true },
    { FILTERED "errno ", true },
    { "prlimit --nofile=5 ", true },
    { WITHOUT_TMP, true },
    { "unshare -pf " FILTERED "kill ", false },
};

START_TEST(a_process_without_the_socket_is_profiled_or_reported)
{
    const char *wrapper = cut_off[_i].wrapper;
    skip_unless(!strstr(wrapper, "unshare") || run_command("unshare -mnpf true").status == 0,
                "needs root");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    write_file("s.lua", "local function f() end for _ = 1, 100 do f() end print 'ran'");
    write_file("run.sh",
               text_of("FOLDER=${" INJECTION_RING "#*/luatop-}; export FOLDER=${FOLDER%%/*}\n"
                       "$LUA s.lua; %s $LUA s.lua; %s " HOST " open 'dofile \"s.lua\"' close",
                       wrapper, wrapper));
    const struct outcome outcome = run_command(PROFILED " --exec sh run.sh");
    ck_assert_str_eq(outcome.out, "ran\nran\nran\n");
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_uint_eq(saved_profile()->notices, cut_off[_i].is_profiled ? 0 : NOTICE_UNCOVERED);
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS],
                      cut_off[_i].is_profiled ? 300 : 100);
}
END_TEST

START_TEST(a_folder_with_spaces_needs_no_writable_tmp)
{
    skip_unless(run_command("unshare -m true").status == 0, "needs root");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    install();
    write_file("run.sh", "mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp &&\n" RUN
                         "--exec " INSTALLED "host open " CALL_F " close");
    output_of("unshare -m sh run.sh");
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 100);
}
END_TEST

START_TEST(luatop_runs_where_it_may_make_no_socket)
{
    skip_unless(!SANITIZED, "needs a luatop without a sanitizer");
    write_file("s.lua", "local function f() end for _ = 1, 100 do f() end print 'ran'");
    ck_assert_str_eq(output_of(FILTERED "%s " PROFILED " s.lua", _i ? "sockets" : "errno"),
                     "ran\n");
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 100);
}
END_TEST

START_TEST(a_capability_of_luatop_changes_nothing_for_the_script)
{
    test_needs("libcap2-bin", "PATH=$PATH:/usr/sbin command -v setcap");
    skip_unless(geteuid() == 0 && !SANITIZED, "needs root, and no sanitizer");
    install();
    skip_unless(
        run_command("PATH=$PATH:/usr/sbin setcap cap_sys_ptrace+ep " INSTALLED "luatop").status ==
            0,
        "needs a file system that keeps capabilities");
    write_file("s.lua",
               "print(io.open '/proc/self/status':read 'a':match 'CapInh.*CapAmb:%s*%x+')\n"
               "print(os.getenv 'LD_LIBRARY_PATH', os.getenv 'TMPDIR')\n"
               "if package.preload.luatop then require 'luatop'.report() end\n");
    static const char user[] = AS_NOBODY "env LD_LIBRARY_PATH=/none TMPDIR=.";
    const char *alone = output_of("%s $LUA s.lua", user);
    ck_assert_str_eq(output_of("%s " RUN "s.lua", user), alone);
    ck_assert_uint_eq(row(saved_profile(), "print")->metrics[METRIC_CALLS], 2);
    ck_assert_str_eq(output_of("rm run.luatop; %s " RUN "--exec %s", user, hosts[1]), alone);
    ck_assert_uint_eq(row(saved_profile(), "print")->metrics[METRIC_CALLS], 2);
}
END_TEST

/* The socket's name is public; the keys are only in the command's environment. */
START_TEST(only_a_process_that_has_the_keys_is_answered)
{
    const pid_t luatop = start_command("exec " PROFILED " --exec sh -c 'printf %%s $" INJECTION_RING
                                       " >draft; mv draft address; "
                                       "until [ -e done ]; do sleep 0.01; done'");
    WAIT_UNTIL(exists("address"));
    char *address = (char *)read_file("address");
    bool is_answered;
    for (size_t at = 0; at <= CHANNEL_KEY_LENGTH; at += CHANNEL_KEY_LENGTH) {
        address[at] ^= 1;
        ck_assert_int_eq(channel_ask(address, INJECTION_CLAIM_RING, "", &is_answered), -1);
        ck_assert(!is_answered);
        address[at] ^= 1;
    }
    channel_ask(address, INJECTION_CLAIM_RING, "", &is_answered);
    ck_assert(is_answered);
    write_file("done", "");
    finish_command(luatop);
    *strrchr(address, '/') = '\0';
    ck_assert(!exists(strchr(address, '/')));
}
END_TEST

/* The outsider has the whole environment of a worker, and runs as the same user. */
START_TEST(a_process_that_luatop_did_not_start_cannot_join)
{
    const char *user = _i ? AS_NOBODY : "";
    skip_unless(run_command("%s true", user).status == 0, "needs root");
    skip_unless(!SANITIZED, "needs a collector without a sanitizer");
    install();
    write_file("run.sh", "export -p >draft; mv draft variables\n"
                         "until [ -e done ]; do sleep 0.01; done; $LUA -e " CALL_F "\n");
    const pid_t luatop = start_command("exec " RUN "--exec %s sh run.sh", user);
    WAIT_UNTIL(exists("variables"));
    write_file("outsider.sh",
               ". ./variables; $LUA -e " CALL_G " -e 'print(package.preload.luatop)'\n" INSTALLED
               "host open " CALL_G "; echo $" INJECTION_RING " >address\n");
    ck_assert_str_eq(output_of("%s sh outsider.sh", user), "nil\n");
    char *address = strtok((char *)read_file("address"), "\n");
    for (int kind = INJECTION_CLAIM_LINK; kind <= INJECTION_UNCOVERED; kind++) {
        bool is_answered;
        ck_assert_int_eq(channel_ask(address, kind, "an outsider's text", &is_answered), -1);
        ck_assert(is_answered);
    }
    write_file("done", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_eq(saved_profile()->notices, 0);
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 100);
    ck_assert_ptr_null(find_row(saved_profile(), "g"));
}
END_TEST

START_TEST(states_and_reports_go_on_after_luatop_is_killed)
{
    write_file("s.lua", "if not io.open 'go' then io.open('started', 'w'):close() end\n"
                        "while not io.open 'go' do require 'probe'.sleep(0.01) end\n"
                        "local has_module, luatop = pcall(require, 'luatop')\n"
                        "for _ = 1, has_module and 5 or 0 do pcall(luatop.report) end\n"
                        "local function f() end for _ = 1, 1000000 do f() end\n");
    const char *rounds = "";
    for (int i = 0; i < 5; i++)
        rounds = text_of("%s open 'dofile \"s.lua\"' close", rounds);
    const pid_t luatop = start_command("exec " PROFILED " --exec " HOST
                                       "%s open 'io.open(\"done\", \"w\"):write(os.getenv "
                                       "\"" INJECTION_RING "\":match \"/.*/\"):close()'",
                                       rounds);
    WAIT_UNTIL(exists("started"));
    kill(luatop, SIGKILL);
    finish_command(luatop);
    write_file("go", "");
    WAIT_UNTIL(exists("done") && size_of_file("done") > 0);
    output_of("rm -r '%s'", read_file("done"));
}
END_TEST

START_TEST(the_module_survives_a_filter_that_forbids_tuning)
{
    skip_unless(!SANITIZED, "needs a module without a sanitizer");
    write_file("s.lua", "local luatop = require 'luatop' luatop.start()\n"
                        "local function f() end for _ = 1, 2000000 do f() end\n"
                        "require 'probe'.sleep(0.1) luatop.stop()\n"
                        "print(luatop.rows { sort = 'calls' }[1].calls)\n");
    ck_assert_str_eq(output_of(WITH_MODULE FILTERED "%s $LUA s.lua", _i ? "trap" : "kill"),
                     "2000000\n");
}
END_TEST

void add_tests(TCase *tests)
{
    const int wrapped_hosts = ARRAY_LENGTH(wrappers) * ARRAY_LENGTH(hosts);
    tcase_add_loop_test(tests, times_and_reports_are_right_behind_a_wrapper, 0, wrapped_hosts);
    tcase_add_loop_test(tests, a_paused_script_is_resumed_behind_a_wrapper, 0, wrapped_hosts);
    tcase_add_test(tests, first_processes_of_two_namespaces_do_not_share_the_ring);
    tcase_add_loop_test(tests, a_process_without_the_socket_is_profiled_or_reported, 0,
                        ARRAY_LENGTH(cut_off));
    tcase_add_test(tests, a_folder_with_spaces_needs_no_writable_tmp);
    tcase_add_loop_test(tests, luatop_runs_where_it_may_make_no_socket, 0, 2);
    tcase_add_test(tests, a_capability_of_luatop_changes_nothing_for_the_script);
    tcase_add_test(tests, only_a_process_that_has_the_keys_is_answered);
    tcase_add_loop_test(tests, a_process_that_luatop_did_not_start_cannot_join, 0, 2);
    tcase_add_test(tests, states_and_reports_go_on_after_luatop_is_killed);
    tcase_add_loop_test(tests, the_module_survives_a_filter_that_forbids_tuning, 0, 2);
}
