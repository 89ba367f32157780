#include "os/ready_flag.h"

#include <sys/eventfd.h>

int ready_flag_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void ready_flag_raise(int fd)
{
    eventfd_write(fd, 1);
}

void ready_flag_lower(int fd)
{
    eventfd_t count;
    eventfd_read(fd, &count);
}
