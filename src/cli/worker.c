#include "cli/worker.h"

#include <signal.h>

bool worker_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked, mask;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &mask);
    const bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return started;
}
