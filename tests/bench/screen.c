/*
 * Times the screen: how soon a key is answered at 100,000 functions (target: 30 ms), in the real
 * program on a terminal and on made-up profiles, and what a blocked script costs (target: 2%).
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/sketch.h"
#include "profile/difference.h"
#include "ring/clock.h"
#include "ui/ui.h"
#include "util/array.h"

enum {
    WIDTH = 160,
    HEIGHT = 50,
    ROUNDS = 9,
    TARGET_MS = 30,
    PATIENCE_MS = 60000,
    IDLE_MS = 5000,
};

/* `keys` are timed; `before` and `after` lead there from the table and back. */
static const struct trial {
    const char *name, *before, *keys, *after;
} trials[] = {
    { "move", "", "j", "" },
    { "sort by calls", "", "c", "e" },
    { "sort by average", "", "I", "e" },
    { "sort by name", "", "n", "e" },
    { "sort by position", "m", ">", "e" },
    { "filter", "", "/7\r", "/\r" },
    { "recent", "", "t", "t" },
    { "callers", "", "\r", "1" },
    { "open the tree", "", "2", "1" },
    { "fold the tree", "2k", "\r", "\r1" },
    { "open the flame graph", "", "3", "1" },
    { "move in the flame graph", "3", "l", "1" },
    { "search the flame graph", "3", "/7\r", "/\r1" },
    { "source", "", "4", "1" },
    { "output", "", "6", "1" },
};

static const char crowd[] =
    "local all = {}\n"
    "for file = 1, 1000 do\n"
    "  local lines = { 'local M = {}' }\n"
    "  for i = 1, 100 do\n"
    "    lines[i + 1] = ('function M.step_%d(n) return n + 1 end'):format(i * 7919 + file)\n"
    "  end\n"
    "  local module = load(table.concat(lines, '\\n') .. ' return M',\n"
    "    ('=src/package/module_%d.lua'):format(file))()\n"
    "  for _, step in pairs(module) do all[#all + 1] = step end\n"
    "end\n"
    "local function round() for i = 1, #all do all[i](i) end end\n"
    "round() print('ready')\n"
    "while arg[1] == 'busy' do round() end io.read()\n";

static void need(bool satisfied, const char *what)
{
    if (!satisfied) {
        fprintf(stderr, "screen: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void print_times(const char *name, uint64_t times[ROUNDS], bool has_target)
{
    qsort(times, ROUNDS, sizeof *times, compare_times);
    const uint64_t median = times[ROUNDS / 2], worst = times[ROUNDS - 1];
    printf("  %-24s %6.1f ms %6.1f ms%s\n", name, (double)median / NS_PER_MS,
           (double)worst / NS_PER_MS,
           has_target && worst > TARGET_MS * NS_PER_MS ? "  MISSED" : "");
}

struct viewer {
    pid_t pid;
    int terminal;
};

/* Reads the screen until it has had `text`, or with none for the given time. */
static void watch(struct viewer viewer, const char *text, uint64_t limit_ms)
{
    char seen[8192];
    size_t kept = 0;
    const uint64_t end = clock_monotonic_ns() + limit_ms * NS_PER_MS;
    for (uint64_t now; (now = clock_monotonic_ns()) < end;) {
        struct pollfd ready = { .fd = viewer.terminal, .events = POLLIN };
        if (poll(&ready, 1, (int)((end - now) / NS_PER_MS) + 1) <= 0)
            continue;
        const ssize_t got = read(viewer.terminal, seen + kept, sizeof seen - kept);
        need(got > 0, "reading the screen");
        const size_t length = kept + (size_t)got;
        if (text && memmem(seen, length, text, strlen(text)))
            return;
        kept = length < 32 ? length : 32;
        memmove(seen, seen + length - kept, kept);
    }
    need(!text, "waiting for the screen");
}

static struct viewer start_viewer(const char *script, const char *argument)
{
    char path[] = "/tmp/luatop-bench-XXXXXX";
    const int file = mkstemp(path), terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    need(file >= 0 && dprintf(file, "%s", script) > 0 && close(file) == 0, "writing the script");
    need(terminal >= 0 && unlockpt(terminal) == 0 &&
             ioctl(terminal, TIOCSWINSZ, &(struct winsize){ HEIGHT, WIDTH, 0, 0 }) == 0,
         "opening a terminal");
    const struct viewer viewer = { fork(), terminal };
    need(viewer.pid >= 0, "fork");
    if (viewer.pid == 0) {
        setsid();
        const int own = open(ptsname(terminal), O_RDWR);
        for (int fd = STDIN_FILENO; own >= 0 && fd <= STDERR_FILENO; fd++)
            dup2(own, fd);
        setenv("TERM", "xterm-256color", 1);
        setenv("LC_ALL", "C.UTF-8", 1);
        execl(BUILD_DIR "/luatop", "luatop", path, argument, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    watch(viewer, "ready", PATIENCE_MS);
    unlink(path);
    watch(viewer, NULL, 1000);
    return viewer;
}

static void stop_viewer(struct viewer viewer)
{
    close(viewer.terminal);
    waitpid(viewer.pid, NULL, 0);
}

/* The question that `q` brings up shows that the keys before it have been answered. */
static uint64_t time_answer(struct viewer viewer, const char *keys)
{
    const uint64_t start = clock_monotonic_ns();
    dprintf(viewer.terminal, "%sq", keys);
    watch(viewer, "running.", PATIENCE_MS);
    const uint64_t taken = clock_monotonic_ns() - start;
    dprintf(viewer.terminal, "x");
    watch(viewer, "Quit", PATIENCE_MS);
    return taken;
}

static void time_real_keys(void)
{
    printf("Keys, a busy script with 100,000 functions: median and worst of %d\n", ROUNDS);
    const struct viewer viewer = start_viewer(crowd, "busy");
    for (const struct trial *trial = trials; trial < trials + ARRAY_LENGTH(trials); trial++) {
        uint64_t times[ROUNDS];
        for (size_t round = 0; round < ROUNDS; round++) {
            time_answer(viewer, trial->before);
            watch(viewer, NULL, 17 + 13 * round);
            times[round] = time_answer(viewer, trial->keys);
            time_answer(viewer, trial->after);
        }
        print_times(trial->name, times, true);
    }
    stop_viewer(viewer);
}

static uint64_t cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time = { 0 };
    need(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0, "a CPU clock");
    return clock_timespec_ns(time);
}

static void time_blocked(const char *name, const char *script)
{
    const struct viewer viewer = start_viewer(script, NULL);
    const uint64_t before = cpu_ns(viewer.pid);
    watch(viewer, NULL, IDLE_MS);
    const double percent = (double)(cpu_ns(viewer.pid) - before) * 100 / (IDLE_MS * NS_PER_MS);
    printf("  %-24s %6.2f%%%s\n", name, percent, percent < 2 ? "" : "  MISSED");
    stop_viewer(viewer);
}

static uint64_t press(struct ui *ui, struct canvas *canvas, const char *keys)
{
    const uint64_t start = clock_monotonic_ns();
    for (; *keys; keys++) {
        ui_input(ui, (struct input){ .key = *keys });
        ui_draw(ui, canvas);
    }
    return clock_monotonic_ns() - start;
}

/* A new snapshot before each round leaves the key nothing that was worked out earlier. */
static void time_made_up(const char *name, struct sketch_shape shape, bool compared)
{
    printf("Keys, %s, without a terminal\n", name);
    const struct snapshot *profile = sketch_random(shape, 1);
    struct ui *ui = ui_new(snapshot_copy(profile), &columns[COLUMN_EXCL], NS_PER_SECOND);
    struct canvas canvas = { 0 };
    need(ui && canvas_resize(&canvas, WIDTH, HEIGHT), "opening the screen");
    need(!compared || ui_compare(ui, sketch_random(shape, 2), profile), "comparing");
    ui_set_run(ui, &(struct run){ .state = RUN_EXITED });
    for (const struct trial *trial = trials; trial < trials + ARRAY_LENGTH(trials); trial++) {
        if (compared && strchr(trial->after, '1'))
            continue;
        uint64_t times[ROUNDS];
        for (size_t round = 0; round < ROUNDS; round++) {
            ui_update(ui, snapshot_copy(profile));
            ui_draw(ui, &canvas);
            press(ui, &canvas, trial->before);
            times[round] = press(ui, &canvas, trial->keys);
            press(ui, &canvas, trial->after);
        }
        print_times(trial->name, times, shape.paths < 1000000);
    }
    ui_free(ui);
    canvas_free(&canvas);
}

/* With the argument "live", only the real program is timed. */
int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 2 || strcmp(argv[1], "live") != 0) {
        time_made_up("100,000 functions on 300,000 paths",
                     (struct sketch_shape){ 100000, 300000, 30000 }, false);
        time_made_up("two such profiles compared", (struct sketch_shape){ 100000, 300000, 30000 },
                     true);
        time_made_up("1,000,000 paths, wide", (struct sketch_shape){ 250000, 1000000, 1000000 },
                     false);
        time_made_up("1,000,000 paths, deep", (struct sketch_shape){ 1000, 1000000, 1 }, false);
    }
    time_real_keys();
    puts("A blocked script with the screen up: luatop's part of a core");
    time_blocked("a few functions", "print('ready') io.read()");
    time_blocked("100,000 functions", crowd);
    return EXIT_SUCCESS;
}
