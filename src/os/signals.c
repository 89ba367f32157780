#include "os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(const sigset_t *signals)
{
    return signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_read(int fd, struct received_signal *signal)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return false;
    *signal = (struct received_signal){ (int)info.ssi_signo, info.ssi_code == SI_KERNEL };
    return true;
}
