#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/handover.h"
#include "cli/interpreter.h"

bool launch_check_script(const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (access(path, R_OK) != 0 || stat(path, &status) != 0)
        return interpreter_cannot_run(path, errno, error);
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

static bool take_terminal(const struct script_terminal *terminal)
{
    if (setsid() < 0 || ioctl(terminal->fd, TIOCSCTTY, 0) != 0)
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (terminal->replaces[fd] && dup2(terminal->fd, fd) < 0)
            return false;
    return true;
}

/* In the new process. It returns only on failure, with errno set. */
static void become_script(const struct launch *launch, const struct handover *handover)
{
    char **arguments = make_arguments(launch);
    if (arguments && (launch->ring_fd < 0 || handover_apply(handover)) &&
        (!launch->terminal || take_terminal(launch->terminal)) &&
        sigaction(SIGCHLD, &launch->child_action, NULL) == 0 &&
        sigprocmask(SIG_SETMASK, &launch->signal_mask, NULL) == 0)
        execvp(program_of(launch), arguments);
    free(arguments);
}

pid_t launch_script(const struct launch *launch, struct error *error)
{
    struct handover handover;
    if (launch->ring_fd >= 0 &&
        !handover_prepare(&handover, launch->ring_fd, !launch->interpreter, error))
        return -1;
    int report[2]; /* closed by a successful exec; otherwise it carries errno */
    if (pipe2(report, O_CLOEXEC) != 0) {
        interpreter_cannot_run(program_of(launch), errno, error);
        return -1;
    }
    pid_t pid = fork();
    int reason = errno;
    if (pid == 0) {
        become_script(launch, &handover);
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
        interpreter_cannot_run(program_of(launch), reason, error);
    return pid;
}
