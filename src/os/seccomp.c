#include "os/seccomp.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_SIZE = 4096
};

static atomic_bool is_host;

void seccomp_assume_host(void)
{
    is_host = true;
}

/* The answer is not cached, because another thread may install a filter for all at any moment. */
int seccomp_count_filters(void)
{
    char status[STATUS_SIZE] = "";
    const int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    const bool is_read = fd >= 0 && read(fd, status, sizeof status - 1) > 0;
    if (fd >= 0)
        close(fd);
    const char *count = strstr(status, "\nSeccomp_filters:");
    if (count)
        return (int)strtol(strchr(count, ':') + 1, NULL, 10);
    /* Linux before 5.9 says only whether there is any. */
    return is_read ? !strstr(status, "\nSeccomp:\t0\n") : -1;
}

bool seccomp_allows_tuning(void)
{
    return !is_host || seccomp_count_filters() == 0;
}
