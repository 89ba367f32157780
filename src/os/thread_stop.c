#include "os/thread_stop.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    RESTART_WITHOUT_HANDLER = 514, /* the kernel's own code for a call that is then restarted */
    PAUSE_US = 50,
    LONGEST_WATCH_US = 100,
};

/*
 * Each side counts itself in and then looks at the other's count, so both never go on at once. They
 * are no locks, because a signal's handler uses them.
 */
static atomic_uint stop_count, ban_count;
static atomic_bool has_begun;

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){ .tv_nsec = PAUSE_US * NS_PER_US }, NULL);
}

void thread_stop_forbid(void)
{
    for (ban_count++; stop_count > 0;)
        pause_briefly();
}

void thread_stop_allow(void)
{
    ban_count--;
}

static void enter_stop(void)
{
    for (stop_count++; ban_count > 0; stop_count++) {
        stop_count--;
        pause_briefly();
    }
}

/* Takes the signal's default action, but not in the middle of a stop. */
static void suspend(int number)
{
    const int saved_errno = errno;
    struct sigaction own;
    thread_stop_forbid();
    sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &own);
    raise(number);
    sigaction(number, &own, NULL);
    thread_stop_allow();
    errno = saved_errno;
}

/* Each stop would also raise SIGCHLD. The last one tells whoever waits for those of the change. */
static void prepare_signals(void)
{
    static const int suspending[] = { SIGTSTP, SIGTTIN, SIGTTOU };
    struct sigaction action;
    for (size_t i = 0; i < ARRAY_LENGTH(suspending); i++)
        if (sigaction(suspending[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(
                suspending[i],
                &(struct sigaction){ .sa_handler = suspend, .sa_flags = SA_RESTART | SA_NODEFER },
                NULL);
    sigaction(SIGCHLD, NULL, &action);
    action.sa_flags |= SA_NOCLDSTOP;
    sigaction(SIGCHLD, &action, NULL);
    kill(getpid(), SIGCHLD);
}

bool thread_stop_has_begun(void)
{
    return has_begun;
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
static enum stop_result interrupt(struct thread_stop *stop, bool is_elsewhere)
{
    siginfo_t report = { 0 };
    if (ptrace(PTRACE_SEIZE, stop->tid, NULL, NULL) != 0)
        return STOP_REFUSED;
    ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL);
    const uint64_t until_ns =
        is_elsewhere ? clock_monotonic_ns() + LONGEST_WATCH_US * NS_PER_US : 0;
    while (!report.si_pid) {
        const int options =
            WSTOPPED | WEXITED | WNOWAIT | __WALL | (clock_monotonic_ns() < until_ns ? WNOHANG : 0);
        if (waitid(P_PID, (id_t)stop->tid, &report, options) != 0 && errno != EINTR)
            return STOP_LOST;
    }
    const bool is_event = report.si_status >> 8 != 0;
    stop->signal_number = is_event ? 0 : report.si_status;
    return report.si_code == CLD_TRAPPED && read_registers(stop) ? STOP_BEGUN : STOP_LOST;
}

enum stop_result thread_stop_begin(struct thread_stop *stop, pid_t tid, bool is_elsewhere)
{
    stop->tid = tid;
    if (!atomic_exchange(&has_begun, true))
        prepare_signals();
    enter_stop();
    const enum stop_result result = interrupt(stop, is_elsewhere);
    if (result != STOP_BEGUN)
        stop_count--;
    return result;
}

bool thread_stop_end(const struct thread_stop *stop)
{
    const bool is_released =
        ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)(intptr_t)stop->signal_number) == 0;
    stop_count--;
    return is_released;
}
