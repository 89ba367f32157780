#include "os/timer.h"

#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

bool timer_open(struct timer *timer)
{
    *timer = (struct timer){ .fds = { timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), -1 } };
    if (timer->fds[0] >= 0)
        timer->fds[1] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return timer->fds[1] >= 0;
}

void timer_close(struct timer *timer)
{
    for (size_t i = 0; i < 2; i++)
        if (timer->fds[i] >= 0)
            close(timer->fds[i]);
}

static void set_timer(int fd, uint64_t moment_ns)
{
    const struct itimerspec setting = { .it_value = clock_ns_timespec(moment_ns) };
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

bool timer_wait(struct timer *timer, uint64_t due_ns, uint64_t following_ns)
{
    const int fd = timer->fds[timer->turn], cpu = sched_getcpu();
    if (due_ns != timer->following_ns || cpu != timer->cpu)
        set_timer(fd, due_ns);
    timer->turn = !timer->turn;
    timer->following_ns = following_ns;
    timer->cpu = cpu;
    set_timer(timer->fds[timer->turn], following_ns);
    /* Checked after the settings, which would undo a cancellation. */
    uint64_t expiries;
    if (!timer->is_cancelled)
        (void)!read(fd, &expiries, sizeof expiries);
    return !timer->is_cancelled;
}

void timer_cancel(struct timer *timer)
{
    timer->is_cancelled = true;
    for (size_t i = 0; i < 2; i++)
        set_timer(timer->fds[i], 1);
}
