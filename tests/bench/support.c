#include "support.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "base/clock.h"
#include "os/cpus.h"

enum {
    DONE_FD = 3,
    COMMAND_SIZE = 8192,
    KEY_REPEAT_MS = 50,
    INCLUSIVE_FIELD = 5
};

const char *const bench_workloads[BENCH_WORKLOADS] = {
    "calls", "coroutines", "garbage", "json", "lexer", "lint", "loops", "objects",
};

const char *const bench_phases[BENCH_PHASES] = {
    "tiny_calls", "c_calls", "recursion", "medium_calls", "no_calls",
};

void bench_fail(const char *what)
{
    fprintf(stderr, "bench: failed: %s\n", what);
    exit(EXIT_FAILURE);
}

static void keep_to_one_core(void)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

/* `output` becomes the command's standard output, or with a terminal its descriptor 3. */
static pid_t start(const char *command, unsigned flags, int output, int terminal)
{
    fflush(stdout);
    const pid_t pid = fork();
    if (pid < 0)
        bench_fail("fork");
    if (pid > 0)
        return pid;
    if (flags & BENCH_ONE_CORE)
        keep_to_one_core();
    if (flags & BENCH_SCREEN) {
        setenv("TERM", "xterm-256color", true);
        login_tty(terminal);
    }
    const int fd = flags & BENCH_SCREEN ? DONE_FD : STDOUT_FILENO;
    if (dup2(output, fd) >= 0 && fcntl(fd, F_SETFD, 0) == 0)
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(EXIT_FAILURE);
}

static void finish(pid_t pid, const char *command)
{
    int status;
    if (waitpid(pid, &status, 0) != pid || status != 0)
        bench_fail(command);
}

static uint64_t run_on_screen(const char *command, unsigned flags)
{
    int terminal, its_end, done[2];
    if (pipe2(done, O_CLOEXEC) != 0 ||
        openpty(&terminal, &its_end, NULL, NULL, &(struct winsize){ 40, 120, 0, 0 }) != 0)
        bench_fail("opening a terminal");
    const pid_t pid = start(command, flags, done[1], its_end);
    close(its_end);
    close(done[1]);

    uint64_t ended = 0;
    char discarded[BUFSIZ];
    for (bool open = true; open;) {
        struct pollfd watched[] = { { terminal, POLLIN, 0 }, { ended ? -1 : done[0], POLLIN, 0 } };
        if (poll(watched, 2, ended ? KEY_REPEAT_MS : -1) == 0)
            open = write(terminal, "q", 1) == 1;
        if (watched[1].revents)
            ended = clock_monotonic_ns();
        if (watched[0].revents)
            open = read(terminal, discarded, sizeof discarded) > 0;
    }
    finish(pid, command);
    close(terminal);
    close(done[0]);
    return ended;
}

static uint64_t run_quietly(const char *command, unsigned flags)
{
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    finish(start(command, flags, nowhere, -1), command);
    close(nowhere);
    return clock_monotonic_ns();
}

double bench_time(unsigned flags, const char *format, ...)
{
    char command[COMMAND_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    const uint64_t began = clock_monotonic_ns();
    const uint64_t ended =
        flags & BENCH_SCREEN ? run_on_screen(command, flags) : run_quietly(command, flags);
    return (double)(ended - began) / NS_PER_SECOND;
}

char *bench_output(const char *format, ...)
{
    char command[COMMAND_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);

    FILE *captured = tmpfile();
    if (!captured)
        bench_fail("making a temporary file");
    finish(start(command, 0, fileno(captured), -1), command);
    rewind(captured);
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', captured) < 0)
        bench_fail(command);
    fclose(captured);
    return text;
}

static const char *chosen_version = "5.4";

const char *bench_choose_lua(void)
{
    const char *asked = getenv("BENCH_LUA");
    if (!asked || !*asked || strcmp(asked, chosen_version) == 0) {
        setenv("LUA", LUA_PROGRAM, true);
        return chosen_version;
    }
    char *lua = bench_output("sh '%s/tests/support/locate-lua' \"$BENCH_LUA\" lua", SOURCE_DIR);
    lua[strcspn(lua, "\n")] = '\0';
    setenv("LUA", lua, true);
    free(lua);
    /* Debian has no libraries for Lua 5.5, which runs those that are written for 5.4. */
    char *path = bench_output(LUA_PROGRAM " -e 'io.write(package.path)'");
    setenv("LUA_PATH_5_5", path, false);
    free(path);
    return chosen_version = asked;
}

/* Lua 5.5 does not compile Debian's luacheck, and cannot load its cqueues. */
bool bench_can_run(const char *script)
{
    return strcmp(chosen_version, "5.5") != 0 ||
           (strcmp(script, "lint") != 0 && strcmp(script, "bursts") != 0);
}

static pid_t start_busy_loop(void)
{
    const pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        bench_fail("fork");
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent)
        execlp(LUA_PROGRAM, LUA_PROGRAM, "-e", "while true do end", (char *)NULL);
    _exit(EXIT_FAILURE);
}

static pid_t busy_loops[CPU_SETSIZE];
static int busy_loop_count;

void bench_start_load(void)
{
    const struct cpus cpus = cpus_allowed();
    while (busy_loop_count < CPU_COUNT(&cpus.set))
        busy_loops[busy_loop_count++] = start_busy_loop();
}

void bench_stop_load(void)
{
    while (busy_loop_count > 0) {
        kill(busy_loops[--busy_loop_count], SIGKILL);
        waitpid(busy_loops[busy_loop_count], NULL, 0);
    }
}

static int compare_values(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_median(double values[], size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Each phase has a line that starts with its name; its time is that many fields further on. */
static double read_time(const char *text, const char *phase, char separator, int field)
{
    const size_t length = strlen(phase);
    const char *at = strstr(text, phase);
    while (at && (at[length] != separator || (at != text && at[-1] != '\n')))
        at = strstr(at + 1, phase);
    for (int skipped = 0; at && skipped < field; skipped++)
        at = strchr(at + 1, separator);
    if (!at)
        bench_fail(phase);
    return strtod(at + 1, NULL);
}

double bench_true_seconds(const char *output, const char *phase)
{
    return read_time(output, phase, '\t', 1);
}

double bench_profiled_seconds(const char *csv, const char *phase)
{
    return read_time(csv, phase, ',', INCLUSIVE_FIELD) / NS_PER_SECOND;
}

static struct bench_shares read_shares(const char *text, double seconds(const char *, const char *))
{
    struct bench_shares shares;
    double total = 0;
    for (size_t i = 0; i < BENCH_PHASES; i++)
        total += shares.percent[i] = seconds(text, bench_phases[i]);
    for (size_t i = 0; i < BENCH_PHASES; i++)
        shares.percent[i] *= 100 / total;
    return shares;
}

struct bench_shares bench_true_shares(const char *output)
{
    return read_shares(output, bench_true_seconds);
}

struct bench_shares bench_profiled_shares(const char *csv)
{
    return read_shares(csv, bench_profiled_seconds);
}

double bench_share_error(struct bench_shares a, struct bench_shares b)
{
    double largest = 0;
    for (size_t i = 0; i < BENCH_PHASES; i++)
        largest = fmax(largest, fabs(a.percent[i] - b.percent[i]));
    return largest;
}

void bench_run_parts(const struct bench_part parts[], size_t count, char *const names[])
{
    for (size_t i = 0; i < count; i++) {
        bool is_wanted = !*names;
        for (char *const *name = names; *name; name++)
            is_wanted |= strcmp(*name, parts[i].name) == 0;
        if (is_wanted)
            parts[i].measure();
    }
}
