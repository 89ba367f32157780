#include "os/pipeline.h"

#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/procfs.h"

enum {
    STATUS_SIZE = 1024,
    LONGEST_PIPELINE = 64,
    FIRST_SHELL_DESCRIPTOR = 10, /* from here on, shells keep copies of the terminal's */
    SHELL_WAIT_MS = 100,
};

/* Some shells join commands by sockets. */
static bool is_pipe(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode);
}

static bool stat_descriptor(pid_t pid, int fd, struct stat *status)
{
    char path[PATH_MAX];
    procfs_descriptor_path(pid, fd, path);
    return stat(path, status) == 0;
}

/*
 * Whether the shell started this process after luatop, in the same job. An earlier sibling, such as
 * the tee of `exec > >(tee log)`, must not count: it may live as long as the shell does. Start
 * times are coarse, so the pids are compared too.
 */
static bool is_later_sibling(pid_t pid)
{
    if (pid <= getpid() || getpgid(pid) != getpgrp())
        return false;
    char status[STATUS_SIZE];
    procfs_read(pid, "status", status, sizeof status);
    const char *parent = strstr(status, "\nPPid:");
    return parent && strtol(parent + strlen("\nPPid:"), NULL, 10) == getppid() &&
           procfs_status_of(pid).started_ns >= procfs_status_of(getpid()).started_ns;
}

/* The next entry of a folder in /proc that is a number; -1 at the end. */
static int next_number(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name >= '0' && *entry->d_name <= '9')
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

/* A process that has this pipe as its stdin; 0 if none can be seen. */
static pid_t reader_of(const struct stat *pipe)
{
    DIR *processes = opendir("/proc");
    pid_t pid;
    for (struct stat input; (pid = next_number(processes)) > 0;)
        if (stat_descriptor(pid, STDIN_FILENO, &input) && input.st_dev == pipe->st_dev &&
            input.st_ino == pipe->st_ino)
            break;
    if (processes)
        closedir(processes);
    return pid > 0 ? pid : 0;
}

/* The terminal of stderr, by its own name or as /dev/tty. */
static bool is_terminal(const struct stat *status)
{
    struct stat own, any;
    return S_ISCHR(status->st_mode) && isatty(STDERR_FILENO) &&
           ((fstat(STDERR_FILENO, &own) == 0 && status->st_rdev == own.st_rdev) ||
            (stat("/dev/tty", &any) == 0 && status->st_rdev == any.st_rdev));
}

/* Where a command writes: the terminal if it has opened that itself, as tee may, or else stdout. */
static bool find_output(pid_t pid, struct stat *output)
{
    for (int fd = STDERR_FILENO + 1; fd < FIRST_SHELL_DESCRIPTOR; fd++)
        if (stat_descriptor(pid, fd, output) && is_terminal(output))
            return true;
    return stat_descriptor(pid, STDOUT_FILENO, output);
}

/*
 * Leaves in `output` where the last command that can be seen writes. False if that may still
 * change, because the shell has yet to start a command, or the command to open its files.
 */
static bool follow_pipes(struct stat *output)
{
    bool is_final = true;
    for (int commands = 0; commands < LONGEST_PIPELINE && is_pipe(output); commands++) {
        const pid_t reader = reader_of(output);
        const struct task_status status = procfs_status_of(reader);
        is_final &= reader && status.has_executed && status.state != TASK_RUNNABLE;
        if (!reader || !find_output(reader, output))
            break;
    }
    return is_final;
}

bool pipeline_may_reach_terminal(void)
{
    struct stat own, last, null;
    if (fstat(STDOUT_FILENO, &own) != 0 || !is_pipe(&own))
        return false;
    const uint64_t deadline = clock_monotonic_ns() + SHELL_WAIT_MS * NS_PER_MS;
    for (last = own; !follow_pipes(&last) && clock_monotonic_ns() < deadline; last = own)
        poll(NULL, 0, 1);
    const bool is_null =
        stat("/dev/null", &null) == 0 && S_ISCHR(last.st_mode) && last.st_rdev == null.st_rdev;
    return !S_ISREG(last.st_mode) && !is_null;
}

bool pipeline_leads_to_terminal(const char *path)
{
    struct stat output;
    if (stat(path, &output) != 0)
        return false;
    follow_pipes(&output);
    return is_terminal(&output);
}

pid_t pipeline_find_terminal_writer(void)
{
    struct stat input, output;
    if (fstat(STDOUT_FILENO, &output) != 0 || !is_pipe(&output) || !isatty(STDERR_FILENO))
        return 0;
    DIR *processes = opendir("/proc");
    pid_t pid;
    while ((pid = next_number(processes)) > 0)
        if (is_later_sibling(pid) && stat_descriptor(pid, STDIN_FILENO, &input) &&
            is_pipe(&input) && stat_descriptor(pid, STDOUT_FILENO, &output) && is_terminal(&output))
            break;
    if (processes)
        closedir(processes);
    return pid > 0 ? pid : 0;
}

void pipeline_close_output(void)
{
    struct stat output, other;
    DIR *descriptors = fstat(STDOUT_FILENO, &output) == 0 ? opendir("/proc/self/fd") : NULL;
    for (int fd; (fd = next_number(descriptors)) >= 0;)
        if (fstat(fd, &other) == 0 && other.st_dev == output.st_dev &&
            other.st_ino == output.st_ino)
            close(fd);
    if (descriptors)
        closedir(descriptors);
}
