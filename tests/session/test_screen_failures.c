/* The screen in a real terminal, under storms of input and signals, and short of memory. */
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "support/watched.h"

enum {
    VIEWS = 6,
    SEEDS = 6,
    BURSTS = 24,
    BURST_KEYS = 25
};

static const char *const modes[] = { "-m lines --memory", "-m opcodes", "-m sample", "" };

/* Should luatop die in a storm, the rest of the keys must not reach the shell. */
static const char swallow_keys[] = "; [ $? = 7 ] || exec sleep 100; (exit 7)";

/* It keeps making functions and output, and notes how often it called `counted`. */
static void watch_busy_script(int seed, const char *afterwards)
{
    watch("local function counted() end local n = 0\n"
          "repeat n = n + 1 counted() spin()\n"
          "  load('local function f() return {} end coroutine.wrap(f)()', '=é' .. n % 3000)()\n"
          "  if n % 20 == 0 then print(n, ('\\27[1m日\\r'):rep(n % 70)) end\n"
          "until os.rename('go', 'go') or os.clock() > 120\n"
          "note('count', n) os.exit(7)",
          text_of("$LUATOP -d 0.05 -o run.luatop %s s.lua%s", modes[seed % ARRAY_LENGTH(modes)],
                  afterwards));
}

static void assert_counted(void)
{
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_msg(profile->resets == 0, "some input acted as the key r");
    if (!(profile->contents & CONTENT_SAMPLES))
        ck_assert_uint_eq(row(profile, "counted")->metrics[METRIC_CALLS],
                          number_in(read_file("count"), 0));
}

/* Nothing here quits, signals, names a file or changes a count. */
static const char *random_key(uint64_t *state)
{
    static const char *const named[] = { "Up",   "Down",  "Left",   "Right", "PPage",  "NPage",
                                         "Home", "End",   "Tab",    "BTab",  "Enter",  "Enter",
                                         "F1",   "Space", "BSpace", "C-l",   "Escape", "M-x" };
    if (random_below(state, 2))
        return text_of("send-keys %s", named[random_below(state, ARRAY_LENGTH(named))]);
    /* The wheel only: a click may land on the footer, and press any key. */
    if (random_below(state, 4) == 0)
        return text_of("send-keys -l \"\\033[<%u;%u;%uM\"", 64 + random_below(state, 2),
                       1 + random_below(state, 99), 1 + random_below(state, 30));
    unsigned byte;
    do
        byte = ' ' + random_below(state, 110);
    while (strchr("qWPr", (int)byte));
    return text_of("send-keys -H %x", byte);
}

static void storm(uint64_t *state, int view)
{
    for (int burst = 0; burst < BURSTS; burst++) {
        FILE *out = fopen("../storm", "w");
        ck_assert_ptr_nonnull(out);
        const bool tiny = random_below(state, 4) == 0;
        fprintf(out, "resize-window -x %u -y %u\nsend-keys %d\n",
                1 + random_below(state, tiny ? 9 : 250), 1 + random_below(state, tiny ? 5 : 70),
                view);
        for (int i = 0; i < BURST_KEYS; i++)
            fprintf(out, "%s\n", random_key(state));
        fclose(out);
        tmux_ask("source-file \"$PWD/../storm\"");
        sleep_at_random(state, 30);
    }
    tmux_ask("resize-window -x 80 -y 24");
}

/* The filter shows when every key has been read, so that none is left over for the shell. */
static void close_screen(void)
{
    write_file("go", "");
    WAIT_UNTIL(!exists(text_of("/proc/%d", (int)pid_of(SCRIPT))));
    tmux_press("Escape Escape Escape Escape Enter Escape Escape C-l 1 / lastkeys");
    tmux_expect("lastkeys");
    kill(pid_of(VIEWER), SIGTERM);
    expect_status(7);
}

START_TEST(storm_of_keys_and_resizes_changes_no_count)
{
    uint64_t state = (uint64_t)_i;
    watch_busy_script(_i, swallow_keys);
    tmux_expect(" spin ");
    storm(&state, 1 + _i % VIEWS);
    write_file("go", "");
    storm(&state, 1 + _i % VIEWS);
    close_screen();
    assert_counted();
}
END_TEST

START_TEST(screen_tells_of_a_script_killed_at_any_moment)
{
    uint64_t state = (uint64_t)_i;
    watch_busy_script(_i, "");
    const pid_t script = pid_of(SCRIPT);
    for (unsigned stops = random_below(&state, 9); stops > 0; stops--) {
        sleep_at_random(&state, 60);
        kill(script, stops % 2 ? SIGSTOP : SIGCONT);
    }
    kill(script, SIGKILL);
    tmux_expect("killed by signal 9");
    tmux_press("q");
    expect_status(128 + SIGKILL);
}
END_TEST

/* The shell takes the terminal from a job that stops, and fg gives it back. */
START_TEST(screen_comes_back_after_a_stop_at_any_moment)
{
    uint64_t state = (uint64_t)_i;
    watch_busy_script(_i, "");
    for (int stop = 1; stop <= 3; stop++) {
        tmux_expect("luatop .* running");
        sleep_at_random(&state, 60);
        kill(pid_of(VIEWER), SIGTSTP);
        expect_status(128 + SIGTSTP);
        tmux_enter("clear; fg; echo \"status $?.\"");
    }
    tmux_expect("luatop .* running");
    close_screen();
    assert_counted();
}
END_TEST

START_TEST(terminal_closed_at_any_moment_ends_both_and_keeps_the_profile)
{
    uint64_t state = (uint64_t)_i;
    watch_busy_script(_i, "");
    tmux_expect(" spin ");
    /* On the screen, at its question, and after it has been left. */
    tmux_press((const char *[]){ "3", "q", "q d" }[_i % 3]);
    sleep_at_random(&state, 100);
    tmux_ask("kill-session");
    WAIT_UNTIL(process_state(pid_of(VIEWER)) == 'Z' && process_state(pid_of(SCRIPT)) == 'Z');
    row(saved_profile(), "spin");
}
END_TEST

/* It may have so many KiB more than it has. */
static void limit_memory(rlim_t spare)
{
    const rlim_t used = number_in(output_of("ps -o vsz= -p %d", (int)pid_of(VIEWER)), 0);
    const struct rlimit little = { (used + spare) * 1024, RLIM_INFINITY };
    ck_assert_int_eq(prlimit(pid_of(VIEWER), RLIMIT_AS, &little, NULL), 0);
}

static void lift_limit(void)
{
    const struct rlimit plenty = { RLIM_INFINITY, RLIM_INFINITY };
    ck_assert_msg(prlimit(pid_of(VIEWER), RLIMIT_AS, &plenty, NULL) == 0, "%s", tmux_screen());
}

/* With no file to spool to, the output needs more than malloc may have reserved for a thread. */
START_TEST(output_goes_on_once_memory_is_back)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    watch("wait() for i = 1, 600 do print(('x'):rep(65000)) end print('last')",
          "TMPDIR=/nowhere $LUATOP -d 0.05 s.lua");
    tmux_expect(" spin ");
    limit_memory(2048);
    write_file("go", "");
    tmux_expect("no room for more output");
    lift_limit();
    tmux_expect("exited with status 0(.*\n)*last$");
}
END_TEST

START_TEST(screen_survives_without_memory)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    uint64_t state = (uint64_t)_i;
    watch_busy_script(_i, swallow_keys);
    tmux_expect(" spin ");
    limit_memory(random_below(&state, 400));
    storm(&state, 1 + _i % VIEWS);
    lift_limit();
    close_screen();
    /* Counts are right, or the user is told that they are not. */
    if (saved_profile()->notices)
        ck_assert_uint_eq(saved_profile()->notices, NOTICE_NO_MEMORY);
    else
        assert_counted();
}
END_TEST

/* A file with no name can be opened only by those who may debug the process, and ends with it. */
static unsigned count_nameless_files(pid_t pid)
{
    glob_t files;
    unsigned count = 0;
    ck_assert_int_eq(glob(text_of("/proc/%d/fd/*", (int)pid), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        char target[PATH_MAX] = "";
        if (stat(files.gl_pathv[i], &status) != 0 || !S_ISREG(status.st_mode) ||
            readlink(files.gl_pathv[i], target, sizeof target - 1) < 0 || target[0] != '/' ||
            strncmp(target, "/proc/", strlen("/proc/")) == 0)
            continue;
        ck_assert_msg(status.st_nlink == 0, "%s has a name", target);
        ck_assert_msg(strstr(target, "/memfd:") || !(status.st_mode & (S_IRWXG | S_IRWXO)),
                      "%s is not private", target);
        count++;
    }
    globfree(&files);
    return count;
}

START_TEST(shared_memory_and_spool_are_private_and_gone_afterwards)
{
    watch("print 'a secret' io.read()",
          "mkdir tmp; umask 0; TMPDIR=$PWD/tmp $LUATOP --memory s.lua");
    tmux_expect("Now <main> › io.read(.*\n)*a secret");
    ck_assert_uint_ge(count_nameless_files(pid_of(VIEWER)), 2);
    ck_assert_uint_eq(count_nameless_files(pid_of(SCRIPT)), 0);
    ck_assert_str_eq(
        output_of("awk '$2 ~ /w.s/ { print $6 }' /proc/%d/maps /proc/%d/maps | sort -u",
                  (int)pid_of(VIEWER), (int)pid_of(SCRIPT)),
        "/memfd:luatop-link\n/memfd:luatop-ring\n");
    kill(pid_of(VIEWER), SIGKILL);
    WAIT_UNTIL(process_state(pid_of(VIEWER)) == 'Z');
    ck_assert_str_eq(output_of("find . -type f | sort"), "./modes\n./pids\n./s.lua\n");
}
END_TEST

void add_tests(TCase *tests)
{
    const int seeds = seed_count(SEEDS);
    tcase_add_loop_test(tests, storm_of_keys_and_resizes_changes_no_count, 0, seeds);
    tcase_add_loop_test(tests, screen_tells_of_a_script_killed_at_any_moment, 0, seeds);
    tcase_add_loop_test(tests, screen_comes_back_after_a_stop_at_any_moment, 0, seeds);
    tcase_add_loop_test(tests, terminal_closed_at_any_moment_ends_both_and_keeps_the_profile, 0,
                        seeds);
    tcase_add_test(tests, shared_memory_and_spool_are_private_and_gone_afterwards);
    tcase_add_test(tests, output_goes_on_once_memory_is_back);
    tcase_add_loop_test(tests, screen_survives_without_memory, 0, seeds);
}
