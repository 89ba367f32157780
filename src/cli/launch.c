#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/interpreter.h"

#define COLLECTOR_NAME "luatop-collector.so"
#define INIT_VARIABLE "LUA_INIT_5_4"

bool launch_check_script(const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (access(path, R_OK) != 0 || stat(path, &status) != 0)
        return interpreter_cannot_run(path, errno, error);
    return !S_ISDIR(status.st_mode) || interpreter_cannot_run(path, EISDIR, error);
}

/* Beside the program in a build tree, otherwise where it was installed. */
static bool find_collector(char path[PATH_MAX], struct error *error)
{
    memset(path, 0, PATH_MAX);
    if (readlink("/proc/self/exe", path, PATH_MAX - sizeof COLLECTOR_NAME) > 0) {
        memcpy(strrchr(path, '/') + 1, COLLECTOR_NAME, sizeof COLLECTOR_NAME);
        if (access(path, R_OK) == 0)
            return true;
    }
    snprintf(path, PATH_MAX, "%s/%s", COLLECTOR_DIR, COLLECTOR_NAME);
    return access(path, R_OK) == 0 ||
           error_set(error, "cannot read the collector %s: %s", path, strerror(errno));
}

static void write_lua_value(FILE *out, const char *text)
{
    if (!text) {
        fputs("nil", out);
        return;
    }
    putc('"', out);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        fprintf(out, *byte < ' ' || *byte == '"' || *byte == '\\' ? "\\%03d" : "%c", *byte);
    putc('"', out);
}

/* The chunk that the interpreter runs before the script; NULL when memory runs out. */
static char *make_init_chunk(const char *collector, int ring_fd)
{
    char *chunk = NULL;
    size_t length;
    FILE *out = open_memstream(&chunk, &length);
    if (!out)
        return NULL;
    fputs("local attach, why = package.loadlib(", out);
    write_lua_value(out, collector);
    fprintf(out, ", 'luatop_attach') if attach then why = attach(%d, ", ring_fd);
    write_lua_value(out, getenv(INIT_VARIABLE));
    fprintf(out, ") end if why then io.stderr:write('luatop: ', why, '\\n') os.exit(%d) end",
            EXIT_LUATOP_FAILED);
    if (fclose(out) == 0)
        return chunk;
    free(chunk);
    return NULL;
}

static char **make_arguments(const struct launch *launch)
{
    size_t count = 0;
    while (launch->script[count])
        count++;
    char **arguments = calloc(count + 3, sizeof *arguments);
    if (!arguments)
        return NULL;
    char **next = arguments;
    *next++ = (char *)launch->interpreter;
    if (count > 0 && launch->script[0][0] == '-' && launch->script[0][1] != '\0')
        *next++ = (char *)"--";
    memcpy(next, launch->script, count * sizeof *arguments);
    return arguments;
}

static bool take_terminal(const struct script_terminal *terminal)
{
    if (setsid() < 0 || ioctl(terminal->fd, TIOCSCTTY, 0) != 0)
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (terminal->replaces[fd] && dup2(terminal->fd, fd) < 0)
            return false;
    return true;
}

/* In the new process. */
static bool arrange_collector(const char *collector, int ring_fd)
{
    char *chunk = make_init_chunk(collector, ring_fd);
    const bool arranged =
        chunk && setenv(INIT_VARIABLE, chunk, true) == 0 && fcntl(ring_fd, F_SETFD, 0) == 0;
    free(chunk);
    return arranged;
}

/* In the new process. It returns only on failure, with errno set. */
static void become_script(const struct launch *launch, const char *collector)
{
    char **arguments = make_arguments(launch);
    if (arguments && (launch->ring_fd < 0 || arrange_collector(collector, launch->ring_fd)) &&
        (!launch->terminal || take_terminal(launch->terminal)) &&
        sigaction(SIGCHLD, &launch->child_action, NULL) == 0 &&
        sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL) == 0)
        execvp(launch->interpreter, arguments);
    free(arguments);
}

pid_t launch_script(const struct launch *launch, struct error *error)
{
    char collector[PATH_MAX];
    if (launch->ring_fd >= 0 && !find_collector(collector, error))
        return -1;
    int report[2]; /* closed by a successful exec; otherwise it carries errno */
    if (pipe2(report, O_CLOEXEC) != 0) {
        interpreter_cannot_run(launch->interpreter, errno, error);
        return -1;
    }
    pid_t pid = fork();
    int reason = errno;
    if (pid == 0) {
        become_script(launch, collector);
        reason = errno;
        _exit(write(report[1], &reason, sizeof reason) > 0 ? EXIT_CANNOT_RUN : EXIT_LUATOP_FAILED);
    }
    close(report[1]);
    if (pid > 0 && read(report[0], &reason, sizeof reason) > 0) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    close(report[0]);
    if (pid < 0)
        interpreter_cannot_run(launch->interpreter, reason, error);
    return pid;
}
