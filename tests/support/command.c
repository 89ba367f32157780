#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "suite.h"

enum {
    MOMENT_NS = 5000000,
    MOST_MOMENTS = 6000,
    MOST_DESCRIPTORS = 1024
};

/* Keeps the text reachable, so that a leak checker reports only the product's leaks. */
static const char *keep(char *text)
{
    static char **kept;
    static size_t count, capacity;
    ck_assert(array_reserve(kept, capacity, count + 1));
    kept[count++] = text;
    return text;
}

__attribute__((format(printf, 1, 0))) static const char *text_of_list(const char *format,
                                                                      va_list arguments)
{
    char *text;
    ck_assert_int_ge(vasprintf(&text, format, arguments), 0);
    return keep(text);
}

const char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_of_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *read_file(const char *path)
{
    FILE *in = fopen(path, "r");
    ck_assert_msg(in, "cannot open %s", path);
    char *text;
    size_t length;
    FILE *copy = open_memstream(&text, &length);
    char block[BUFSIZ];
    for (size_t got; (got = fread(block, 1, sizeof block, in)) > 0;)
        fwrite(block, 1, got, copy);
    fclose(copy);
    fclose(in);
    return keep(text);
}

void write_file(const char *path, const char *text)
{
    FILE *out = fopen(path, "w");
    ck_assert_msg(out && fputs(text, out) >= 0 && fclose(out) == 0, "cannot write %s", path);
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char process_state(pid_t pid)
{
    char line[BUFSIZ] = "";
    FILE *in = fopen(text_of("/proc/%d/stat", (int)pid), "r");
    const char *name_end = in && fgets(line, sizeof line, in) ? strrchr(line, ')') : NULL;
    if (in)
        fclose(in);
    return (name_end ? name_end : ") Z")[2];
}

struct capture {
    char path[32];
};

/* The file that receives what the command writes to the descriptor. */
static struct capture capture_of(pid_t pid, int fd)
{
    struct capture capture;
    snprintf(capture.path, sizeof capture.path, "../%d.%d", (int)pid, fd);
    return capture;
}

/*
 * The child must make no assertion, not even through text_of. One that holds also writes to Check's
 * message file, whose offset all these processes share. A child outside the test's process group
 * can outlive the test, and its write would then garble the file while the runner is reading it.
 */
static pid_t fork_silent_child(void)
{
    const pid_t pid = fork();
    if (pid < 0)
        ck_abort_msg("cannot fork: %s", strerror(errno));
    return pid;
}

static void redirect(int fd, const char *path, int flags)
{
    const int opened = open(path, flags, 0600);
    if (opened < 0 || dup2(opened, fd) < 0 || close(opened) != 0)
        _exit(EXIT_FAILURE);
}

/* Adds a process to the group that blocks every signal and kills the group when the test ends. */
static void guard_group(pid_t group)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t test = getpid(), guard = fork_silent_child();
    if (guard != 0) {
        setpgid(guard, group);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return;
    }
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        close(fd);
    if (setpgid(0, group) == 0 && prctl(PR_SET_PDEATHSIG, SIGHUP) == 0) {
        while (getppid() == test)
            sigwaitinfo(&all, NULL);
        kill(0, SIGKILL);
    }
    _exit(EXIT_SUCCESS);
}

pid_t start_command(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = text_of_list(format, arguments);
    va_end(arguments);

    const pid_t pid = fork_silent_child();
    setpgid(pid, pid);
    if (pid > 0) {
        guard_group(pid);
        return pid;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_DFL);
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, capture_of(getpid(), STDOUT_FILENO).path, O_WRONLY | O_CREAT | O_TRUNC);
    redirect(STDERR_FILENO, capture_of(getpid(), STDERR_FILENO).path, O_WRONLY | O_CREAT | O_TRUNC);
    setenv("LUATOP", LUATOP, 1);
    setenv("SOURCE", SOURCE_DIR, 1);
    execl("/bin/sh", "sh", "-c", line, (char *)NULL);
    _exit(EXIT_FAILURE);
}

struct outcome finish_command(pid_t pid)
{
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = read_file(capture_of(pid, STDOUT_FILENO).path),
        .err = read_file(capture_of(pid, STDERR_FILENO).path),
    };
}

void wait_a_moment(unsigned *tries, const char *condition)
{
    ck_assert_msg(++*tries < MOST_MOMENTS, "gave up waiting until %s", condition);
    nanosleep(&(struct timespec){ .tv_nsec = MOMENT_NS }, NULL);
}

void assert_same_text(const char *what, const char *found, const char *expected)
{
    size_t line = 0;
    for (size_t i = 0; found[i] && found[i] == expected[i]; i++)
        if (found[i] == '\n')
            line = i + 1;
    ck_assert_msg(strcmp(found, expected) == 0, "%s gives\n%.600s\ninstead of\n%.600s", what,
                  found + line, expected + line);
}

bool text_matches(const char *text, const char *pattern)
{
    regex_t expression;
    ck_assert_int_eq(regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    const bool is_match = regexec(&expression, text, 0, NULL, 0) == 0;
    regfree(&expression);
    return is_match;
}
