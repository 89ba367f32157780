#include "session/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "export/saved.h"
#include "os/spawn.h"
#include "session/injection.h"
#include "session/interpreter.h"

#define RELEASE_SIGNAL SIGRTMIN

static bool is_saved_profile(const char *path)
{
    char start[SAVED_MAGIC_SIZE];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_whole = read(fd, start, sizeof start) == sizeof start;
    close(fd);
    return is_whole && memcmp(start, SAVED_MAGIC, sizeof start) == 0;
}

bool launch_check_script(const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (access(path, R_OK) != 0 || stat(path, &status) != 0)
        return interpreter_cannot_run(path, errno, error);
    if (S_ISREG(status.st_mode) && is_saved_profile(path))
        return error_set(error, "%s is a saved profile; open it with --read", path);
    return !S_ISDIR(status.st_mode) || interpreter_cannot_run(path, EISDIR, error);
}

static const char *program_of(const struct launch *launch)
{
    return launch->interpreter ? launch->interpreter : launch->script[0];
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
    if (launch->interpreter)
        *next++ = (char *)launch->interpreter;
    if (launch->interpreter && count > 0 && launch->script[0][0] == '-' &&
        launch->script[0][1] != '\0')
        *next++ = (char *)"--";
    memcpy(next, launch->script, count * sizeof *arguments);
    return arguments;
}

/* lead_session has already made the terminal the controlling one. */
static bool take_terminal(const struct script_terminal *terminal)
{
    if (setpgid(0, 0) != 0 || tcsetpgrp(terminal->fd, getpid()) != 0)
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (terminal->replaces[fd] && dup2(terminal->fd, fd) < 0)
            return false;
    return true;
}

/* In the new process. It returns only on failure, with errno set. */
static void execute_script(const struct launch *launch, const struct injection *injection)
{
    char **arguments = make_arguments(launch);
    for (char **word = launch->script; *word; word++)
        if (!word[1])
            spawn_restore_environment(*word);
    if (arguments && injection_apply(injection) &&
        (!launch->terminal || take_terminal(launch->terminal)) &&
        sigaction(SIGCHLD, &launch->child_action, NULL) == 0 &&
        sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL) == 0)
        execvp(program_of(launch), arguments);
    free(arguments);
}

struct startup {
    const struct launch *launch;
    struct injection injection;
    pid_t luatop;
    int reports[2]; /* a pipe, which a successful exec closes */
};

struct startup_report {
    pid_t script; /* 0 in a report from the script's own process */
    int failure;  /* an error number, or 0 */
};

static bool send_report(const struct startup *startup, pid_t script, int failure)
{
    const struct startup_report report = { script, failure };
    return write(startup->reports[1], &report, sizeof report) > 0;
}

static int run_script(void *context)
{
    const struct startup *startup = context;
    execute_script(startup->launch, &startup->injection);
    _exit(send_report(startup, 0, errno) ? EXIT_CANNOT_RUN : EXIT_LUATOP_FAILED);
}

/*
 * Here "session" is the POSIX one. When its leader exits, the kernel sends SIGHUP to the terminal's
 * foreground group, which would kill the script's background children. So the script is not the
 * leader: this process is, and it moves itself to the foreground before it exits. The script is
 * started as its sibling, so that luatop can wait for it.
 */
static _Noreturn void lead_session(struct startup *startup)
{
    const int terminal = startup->launch->terminal->fd;
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    pid_t script = -1;
    if (spawn_die_with_parent(startup->luatop) && setsid() > 0 &&
        ioctl(terminal, TIOCSCTTY, 0) == 0)
        script = spawn_sibling(run_script, startup);
    send_report(startup, script > 0 ? script : 0, script > 0 ? 0 : errno);
    close(startup->reports[1]);

    sigemptyset(&signals);
    sigaddset(&signals, RELEASE_SIGNAL);
    for (siginfo_t signal = { 0 }; signal.si_pid != startup->luatop;)
        sigwaitinfo(&signals, &signal);
    tcsetpgrp(terminal, getpid());
    _exit(EXIT_SUCCESS);
}

void launch_release(pid_t leader)
{
    if (leader <= 0)
        return;
    kill(leader, RELEASE_SIGNAL);
    kill(leader, SIGCONT);
    waitpid(leader, NULL, 0);
}

pid_t launch_script(const struct launch *launch, pid_t *leader, struct error *error)
{
    struct startup startup = { .launch = launch, .luatop = getpid() };
    const enum injection_scope scope = !launch->has_server   ? INJECT_MODULE
                                       : launch->interpreter ? INJECT_INTERPRETER
                                                             : INJECT_ANY_HOST;
    if (!injection_prepare(&startup.injection, scope, program_of(launch), error))
        return -1;
    if (pipe2(startup.reports, O_CLOEXEC) != 0) {
        interpreter_cannot_run(program_of(launch), errno, error);
        return -1;
    }
    spawn_adopt_orphans();
    const pid_t child = fork();
    int failure = child < 0 ? errno : 0;
    if (child == 0 && launch->terminal)
        lead_session(&startup);
    if (child == 0)
        run_script(&startup);
    close(startup.reports[1]);
    *leader = launch->terminal ? child : 0;
    pid_t script = launch->terminal ? 0 : child;
    for (struct startup_report report; read(startup.reports[0], &report, sizeof report) > 0;) {
        script = report.script ? report.script : script;
        failure = report.failure ? report.failure : failure;
    }
    close(startup.reports[0]);
    if (script > 0 && !failure)
        return script;
    if (script > 0)
        waitpid(script, NULL, 0);
    launch_release(*leader);
    interpreter_cannot_run(program_of(launch), failure ? failure : ECHILD, error);
    return -1;
}
