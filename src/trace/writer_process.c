#include "trace/writer_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct mapping {
    uintptr_t start;
    char device[16], inode[24];
};

/* Finds the mapping that starts where `wanted` does, or if that is at 0, one of the same file. */
static bool find_mapping(int folder, const char *path, struct mapping *wanted)
{
    const int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!maps) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    struct mapping mapping;
    char range[40];
    bool found = false;
    while (!found && fscanf(maps, "%39s %*s %*s %15s %23s%*[^\n]", range, mapping.device,
                            mapping.inode) == 3) {
        mapping.start = strtoull(range, NULL, 16);
        found = wanted->start ? mapping.start == wanted->start
                              : strcmp(mapping.device, wanted->device) == 0 &&
                                    strcmp(mapping.inode, wanted->inode) == 0;
    }
    fclose(maps);
    if (found)
        *wanted = mapping;
    else
        errno = ESRCH;
    return found;
}

static bool maps_ring(int folder, const struct ring *ring)
{
    struct mapping mapping = { .start = (uintptr_t)ring };
    if (!find_mapping(AT_FDCWD, "/proc/self/maps", &mapping))
        return false;
    mapping.start = 0;
    return find_mapping(folder, "maps", &mapping);
}

void writer_forget(struct writer_process *writer)
{
    if (writer->proven)
        close(writer->folder);
    writer->proven = 0;
}

static pid_t nobody(int reason)
{
    errno = reason == ENOENT ? ESRCH : reason;
    return 0;
}

pid_t writer_find(struct writer_process *writer, const struct ring *ring)
{
    const pid_t claimed = ring->writer_pid;
    if (claimed == writer->trusted)
        return claimed;
    if (claimed <= 0 || claimed == getpid())
        return nobody(ESRCH);
    if (claimed == writer->proven && faccessat(writer->folder, "maps", F_OK, 0) == 0)
        return claimed;

    writer_forget(writer);
    char path[RING_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d", (int)claimed);
    const int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return nobody(errno);
    if (!maps_ring(folder, ring)) {
        const int reason = errno;
        close(folder);
        return nobody(reason);
    }
    writer->proven = claimed;
    writer->folder = folder;
    return claimed;
}

bool writer_resume(struct writer_process *writer, const struct ring *ring)
{
    const pid_t pid = writer_find(writer, ring);
    if (pid) /* the kernel refuses a thread of any other process */
        syscall(SYS_tgkill, pid, ring->writer_tid, RING_RESUME_SIGNAL);
    return pid != 0;
}
