#include "os/open_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DESCRIPTOR_PATH_SIZE = 32,
    NEW_FILE_MODE = 0666,
};

static const char *path_of_descriptor(int fd, char out[DESCRIPTOR_PATH_SIZE])
{
    snprintf(out, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
    return out;
}

int open_files_create_unnamed(const char *folder)
{
    char path[DESCRIPTOR_PATH_SIZE];
    const int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
    if (fd < 0 || access(path_of_descriptor(fd, path), F_OK) == 0)
        return fd;
    close(fd);
    return -1;
}

bool open_files_name(int fd, const char *path)
{
    char source[DESCRIPTOR_PATH_SIZE];
    return linkat(AT_FDCWD, path_of_descriptor(fd, source), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool open_files_is_descriptor(const struct stat *link)
{
    struct stat proc;
    return stat("/proc/self", &proc) == 0 && link->st_dev == proc.st_dev;
}

void open_files_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
