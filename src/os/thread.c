#include "os/thread.h"

#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/seccomp.h"

enum {
    SLICE_NS = 300000
};

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, previous;
    sigfillset(&all);
    /* Blocked, these would kill the process without running its handlers. */
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    sigdelset(&all, SIGILL);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}

long thread_count_blocks(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : -1;
}

pid_t thread_id(void)
{
    return gettid();
}

bool thread_signal(pid_t pid, pid_t tid, int signal_number)
{
    return syscall(SYS_tgkill, pid, tid, signal_number) == 0;
}

bool thread_bind(pthread_t thread, int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return seccomp_allows_tuning() && pthread_setaffinity_np(thread, sizeof cpus, &cpus) == 0;
}

bool thread_avoid(pthread_t thread, const cpu_set_t *cpus, int cpu)
{
    cpu_set_t others = *cpus;
    if (cpu >= 0)
        CPU_CLR(cpu, &others);
    return seccomp_allows_tuning() && pthread_setaffinity_np(thread, sizeof others, &others) == 0;
}

/* A short slice lets a waking thread preempt at once; kernels before 6.12 ignore it. */
void thread_ask_for_prompt_wakeups(void)
{
    if (!seccomp_allows_tuning())
        return;
    const struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes,
        .policy = SCHED_OTHER,
        .nice = getpriority(PRIO_PROCESS, 0),
        .slice_ns = SLICE_NS,
    };
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
}
