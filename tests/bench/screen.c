/*
 * Times the real program's screen on a terminal, with the programs of large.lua: how soon a key is
 * answered (target: 30 ms at 100,000 functions), and what a blocked script costs (target: 2%).
 * An argument picks the scenes whose names contain it.
 */
#include <poll.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "support.h"

#define LARGE "'" BENCH_DIR "/large.lua'"
#define ESCAPE "\033"
#define POOL "'" BUILD_DIR "/tests/hosts/pool' "
#define POOLED " '" BENCH_DIR "/pooled.lua'"

enum {
    WIDTH = 160,
    HEIGHT = 50,
    ROUNDS = 9,
    TARGET_MS = 30,
    PATIENCE_MS = 60000,
    SETTLING_MS = 1000,
    IDLE_MS = 5000,
    LONGEST_SIGN = 32,
};

/* What a scene has to show. */
enum {
    TABLE = 1 << 0,
    PATHS = 1 << 1,
    LIVE = 1 << 2,
    LINES = 1 << 3,
    OPCODES = 1 << 4,
    CHANGES = 1 << 5,
    STATES = 1 << 6,
};

/* `keys` are timed; `before` and `after` lead there from the first view and back. */
static const struct trial {
    unsigned shows;
    const char *name, *before, *keys, *after;
} trials[] = {
    { TABLE | CHANGES, "move", "", "j", "" },
    { TABLE | CHANGES, "sort by calls", "", "c", "e" },
    { TABLE | CHANGES, "sort by average", "", "I", "e" },
    { TABLE | CHANGES, "sort by name", "", "n", "e" },
    { TABLE | CHANGES, "sort by position", "n", "<", "e" },
    { TABLE | CHANGES, "filter", "", "/7\r", "/\r" },
    { TABLE | CHANGES, "switch the clock", "", "C", "C" },
    { TABLE, "source", "", "4", "1" },
    { PATHS, "callers", "", "\r", "1" },
    { PATHS, "open the tree", "", "2", "1" },
    { PATHS, "fold the tree", "2k", "\r", "\r1" },
    { PATHS, "search the tree", "2", "/7\r", "/\r1" },
    { PATHS, "open the flame graph", "", "3", "1" },
    { PATHS, "move in the flame graph", "3", "l", "1" },
    { PATHS, "search the flame graph", "3", "/7\r", "/\r1" },
    { LIVE, "recent", "", "t", "t" },
    { LIVE, "recent on the CPU clock", "C", "t", "tC" },
    { LIVE, "move on the CPU clock", "C", "j", "C" },
    { LIVE, "stack", "", "s", "1" },
    { LIVE, "output", "", "6", "1" },
    { STATES, "open the states", "", "7", "1" },
    { STATES, "move in the states", "7", "j", "k1" },
    { STATES, "sort the states", "7", "c", "e1" },
    { STATES, "search the states", "7", "/7\r", "/\r1" },
    { STATES, "narrow", "7j", "\r", "7k1" ESCAPE },
    { STATES, "widen", "7j\r", ESCAPE, "7k1" },
    { STATES, "recent states", "7", "t", "t1" },
    { STATES, "narrow the recent", "t7j", "\r", "7k1t" ESCAPE },
    { STATES, "recent, narrowed", "7j\r", "t", "7k1t" ESCAPE },
    { LINES, "the hottest line", "", "]", "1" },
    { LINES, "the next hot line", "]", "]", "1" },
    { LINES, "scroll the lines", "]", "j", "1" },
    { LINES, "search the lines", "]", "/7\r", "/\r1" },
    { OPCODES, "open the opcodes", "", "5", "1" },
    { OPCODES, "sort the pairs", "5l", "n", "c1" },
    { OPCODES, "one function's opcodes", "5", "\r", "\r1" },
    { OPCODES, "the program's opcodes", "5\r", "\r", "1" },
};

static const struct scene {
    const char *name;
    const char *saved[2]; /* the arguments of the runs that make 0.luatop and 1.luatop */
    const char *arguments;
    const char *sign; /* is on the screen once the scene is up */
    unsigned shows;
    bool has_target;
} scenes[] = {
    /* clang-format off */
    { "a busy script, 100,000 functions in 5,000 files", { 0 },
      LARGE " files busy", "ready", TABLE | PATHS | LIVE | LINES, true },
    { "--mode lines, 100,000 functions in one file", { 0 },
      "-m lines " LARGE " monolith busy", "ready", TABLE | LIVE | LINES, true },
    { "--mode opcodes, 100,000 functions", { 0 },
      "-m opcodes " LARGE " files busy", "ready", LIVE | OPCODES, true },
    { "--read, 100,000 functions with lines and memory", { "-m lines --memory " LARGE " files" },
      "-r 0.luatop", "Quit", TABLE | PATHS | LINES, true },
    { "--base, 100,000 functions", { LARGE " monolith", LARGE " monolith edited" },
      "-r 1.luatop --base 0.luatop", "Quit", CHANGES, true },
    { "two states, each with 100,000 functions", { 0 },
      "--exec env LARGE=" LARGE " " POOL "1 2" POOLED, "ready", STATES, true },
    { "10,000 states", { 0 },
      "--exec " POOL "1 10000" POOLED, "ready", STATES, true },
    { "a flood of output", { 0 },
      LARGE " output busy", "parse parse", TABLE | LIVE, true },
    { "recursion 150,000 deep", { 0 },
      LARGE " deep busy", "ready", PATHS | LIVE, true },
    { "a busy script, 1,000,000 call paths", { 0 },
      LARGE " paths busy", "ready", PATHS | LIVE, false },
    { "--read, 1,000,000 call paths", { LARGE " paths" },
      "-r 0.luatop", "Quit", PATHS, false },
    /* clang-format on */
};

struct viewer {
    pid_t pid;
    int terminal;
};

static double milliseconds_since(uint64_t start)
{
    return (double)(clock_monotonic_ns() - start) / NS_PER_MS;
}

/* Reads the screen until it has had `sign`, or with none for the given time. */
static void watch(struct viewer viewer, const char *sign, uint64_t limit_ms)
{
    char seen[8192];
    size_t kept = 0;
    const uint64_t end = clock_monotonic_ns() + limit_ms * NS_PER_MS;
    for (uint64_t now; (now = clock_monotonic_ns()) < end;) {
        struct pollfd ready = { .fd = viewer.terminal, .events = POLLIN };
        if (poll(&ready, 1, (int)((end - now) / NS_PER_MS) + 1) <= 0)
            continue;
        const ssize_t got = read(viewer.terminal, seen + kept, sizeof seen - kept);
        if (got <= 0)
            bench_fail("reading the screen");
        const size_t length = kept + (size_t)got;
        if (sign && memmem(seen, length, sign, strlen(sign)))
            return;
        kept = length < LONGEST_SIGN ? length : LONGEST_SIGN;
        memmove(seen, seen + length - kept, kept);
    }
    if (sign)
        bench_fail("waiting for the screen");
}

static struct viewer start_viewer(const char *arguments, const char *sign)
{
    struct viewer viewer;
    viewer.pid = forkpty(&viewer.terminal, NULL, NULL, &(struct winsize){ HEIGHT, WIDTH, 0, 0 });
    if (viewer.pid < 0)
        bench_fail("opening a terminal");
    if (viewer.pid == 0) {
        char *command;
        setenv("TERM", "xterm-256color", true);
        setenv("LC_ALL", "C.UTF-8", true);
        if (asprintf(&command, "exec " BENCH_LUATOP " %s", arguments) > 0)
            execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    watch(viewer, sign, PATIENCE_MS);
    return viewer;
}

static void stop_viewer(struct viewer viewer)
{
    close(viewer.terminal);
    waitpid(viewer.pid, NULL, 0);
}

/* The prompt that `W` brings up shows that the keys before it have been answered. */
static double time_answer(struct viewer viewer, const char *keys)
{
    const uint64_t start = clock_monotonic_ns();
    dprintf(viewer.terminal, "%sW", keys);
    watch(viewer, ".txt", PATIENCE_MS);
    const double taken = milliseconds_since(start);
    dprintf(viewer.terminal, "\r");
    watch(viewer, "Quit", PATIENCE_MS);
    return taken;
}

/* The rounds are spread over more than one refresh, after which nothing is worked out yet. */
static void time_trial(struct viewer viewer, const struct scene *scene, const struct trial *trial)
{
    double times[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        time_answer(viewer, trial->before);
        watch(viewer, NULL, scene->saved[0] ? 0 : 17 + 13 * round);
        times[round] = time_answer(viewer, trial->keys);
        time_answer(viewer, trial->after);
    }
    const double median = bench_median(times, ROUNDS), worst = times[ROUNDS - 1];
    printf("  %-24s %6.1f ms %6.1f ms%s\n", trial->name, median, worst,
           scene->has_target && worst > TARGET_MS ? "  MISSED" : "");
}

static void time_scene(const struct scene *scene)
{
    printf("Keys, %s: median and worst of %d\n", scene->name, ROUNDS);
    for (size_t i = 0; i < ARRAY_LENGTH(scene->saved) && scene->saved[i]; i++)
        bench_time(0, BENCH_LUATOP " -b -o %zu.luatop %s", i, scene->saved[i]);
    const uint64_t start = clock_monotonic_ns();
    const struct viewer viewer = start_viewer(scene->arguments, scene->sign);
    if (scene->saved[0])
        printf("  %-24s %6.1f ms\n", "the first screen", milliseconds_since(start));
    watch(viewer, NULL, SETTLING_MS);
    for (const struct trial *trial = trials; trial < trials + ARRAY_LENGTH(trials); trial++)
        if (trial->shows & scene->shows)
            time_trial(viewer, scene, trial);
    stop_viewer(viewer);
}

static uint64_t cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        bench_fail("reading a CPU clock");
    return clock_timespec_ns(time);
}

static void time_blocked(const char *name, const char *arguments)
{
    const struct viewer viewer = start_viewer(arguments, "ready");
    watch(viewer, NULL, SETTLING_MS);
    const uint64_t before = cpu_ns(viewer.pid);
    watch(viewer, NULL, IDLE_MS);
    const double percent = (double)(cpu_ns(viewer.pid) - before) * 100 / (IDLE_MS * NS_PER_MS);
    printf("  %-24s %6.2f%%%s\n", name, percent, percent < 2 ? "" : "  MISSED");
    stop_viewer(viewer);
}

int main(int argc, char **argv)
{
    static const char blocked[] = "A blocked script with the screen up: luatop's part of a core";
    const char *wanted = argc > 1 ? argv[1] : "";
    char folder[] = "/tmp/luatop-bench-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        bench_fail("making a folder");
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct scene *scene = scenes; scene < scenes + ARRAY_LENGTH(scenes); scene++)
        if (strstr(scene->name, wanted))
            time_scene(scene);
    if (strstr(blocked, wanted)) {
        puts(blocked);
        time_blocked("a few functions", LARGE " output blocked");
        time_blocked("100,000 functions", LARGE " files blocked");
    }
    bench_time(0, "rm -r %s", folder);
    return EXIT_SUCCESS;
}
