#include "os/thread_stop.h"

#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

/* The kernel's own code for a call that is restarted unless a signal's handler runs. */
enum {
    RESTART_WITHOUT_HANDLER = 514
};

/* Each stop holds `stops` for reading. Nobody passes `turnstile` while a writer waits. */
static pthread_rwlock_t stops = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;

void thread_stop_forbid(void)
{
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_wrlock(&stops);
}

void thread_stop_allow(void)
{
    pthread_rwlock_unlock(&stops);
    pthread_mutex_unlock(&turnstile);
}

/* Most polls find nothing, and need not hold the stops up. */
bool thread_stop_poll_child(idtype_t kind, pid_t pid, siginfo_t *change, int options)
{
    siginfo_t found = { 0 };
    if (waitid(kind, (id_t)pid, &found, options | WNOHANG | WNOWAIT) != 0 || !found.si_pid)
        return false;
    thread_stop_forbid();
    found.si_pid = 0;
    waitid(kind, (id_t)pid, &found, options | WNOHANG);
    thread_stop_allow();
    if (found.si_pid)
        *change = found;
    return found.si_pid != 0;
}

#if REGISTERS_ARE_KNOWN
/* A close has done its work even if it fails. */
static bool read_registers(struct thread_stop *stop)
{
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, stop->tid, NULL, &all) != 0)
        return false;
    stop->registers = (struct registers){ all.rip, all.rsp, all.rbp, all.rbx, all.rdx };
    if ((int64_t)all.orig_rax >= 0 && all.orig_rax != SYS_close && (int64_t)all.rax == -EINTR)
        ptrace(PTRACE_POKEUSER, stop->tid, (void *)offsetof(struct user_regs_struct, rax),
               (void *)(intptr_t)-RESTART_WITHOUT_HANDLER);
    return true;
}
#else
static bool read_registers(struct thread_stop *stop)
{
    stop->registers = (struct registers){ 0 };
    return true;
}
#endif

/* The report stays with the thread. So if luatop dies, the kernel still delivers the signal in it.
 */
static enum stop_result interrupt(struct thread_stop *stop)
{
    siginfo_t report = { 0 };
    if (ptrace(PTRACE_SEIZE, stop->tid, NULL, NULL) != 0)
        return STOP_REFUSED;
    ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL);
    while (waitid(P_PID, (id_t)stop->tid, &report, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0 &&
           errno == EINTR)
        continue;
    const bool is_event = report.si_status >> 8 != 0;
    stop->signal_number = is_event ? 0 : report.si_status;
    return report.si_code == CLD_TRAPPED && read_registers(stop) ? STOP_BEGUN : STOP_LOST;
}

enum stop_result thread_stop_begin(struct thread_stop *stop, pid_t tid)
{
    stop->tid = tid;
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_rdlock(&stops);
    pthread_mutex_unlock(&turnstile);
    const enum stop_result result = interrupt(stop);
    if (result != STOP_BEGUN)
        pthread_rwlock_unlock(&stops);
    return result;
}

bool thread_stop_end(const struct thread_stop *stop)
{
    const bool is_released =
        ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)(intptr_t)stop->signal_number) == 0;
    pthread_rwlock_unlock(&stops);
    return is_released;
}
