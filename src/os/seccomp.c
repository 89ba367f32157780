#include "os/seccomp.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "os/remote.h"

enum {
    STATUS_SIZE = 4096
};

static atomic_bool is_host;

void seccomp_assume_host(void)
{
    is_host = true;
}

/* The answer is not cached, because another thread may install a filter for all at any moment. */
bool seccomp_allows_tuning(void)
{
    char status[STATUS_SIZE];
    return !is_host || (procfs_read(PROCFS_SELF, "../thread-self/status", status, sizeof status) &&
                        strstr(status, "\nSeccomp:\t0\n"));
}

bool seccomp_read_own_memory(uintptr_t address, void *out, size_t size)
{
    const int fd = procfs_open(PROCFS_SELF, "mem");
    if (fd < 0) /* as in a process that has changed its user */
        return seccomp_allows_tuning() && remote_read(getpid(), address, out, size);
    const bool is_whole = pread(fd, out, size, (off_t)address) == (ssize_t)size;
    close(fd);
    return is_whole;
}
