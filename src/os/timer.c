#include "os/timer.h"

#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

bool alarm_open(struct alarm *alarm)
{
    *alarm = (struct alarm){ .fds = { timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), -1 } };
    if (alarm->fds[0] >= 0)
        alarm->fds[1] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return alarm->fds[1] >= 0;
}

void alarm_close(struct alarm *alarm)
{
    for (size_t i = 0; i < 2; i++)
        if (alarm->fds[i] >= 0)
            close(alarm->fds[i]);
}

static void set_timer(int fd, uint64_t moment_ns)
{
    const struct itimerspec setting = { .it_value = clock_ns_timespec(moment_ns) };
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

bool alarm_wait(struct alarm *alarm, uint64_t due_ns, uint64_t following_ns)
{
    const int fd = alarm->fds[alarm->turn], cpu = sched_getcpu();
    if (due_ns != alarm->following_ns || cpu != alarm->cpu)
        set_timer(fd, due_ns);
    alarm->turn = !alarm->turn;
    alarm->following_ns = following_ns;
    alarm->cpu = cpu;
    set_timer(alarm->fds[alarm->turn], following_ns);
    /* Checked after the settings, which would undo a cancellation. */
    uint64_t expiries;
    if (!alarm->is_cancelled)
        (void)!read(fd, &expiries, sizeof expiries);
    return !alarm->is_cancelled;
}

void alarm_cancel(struct alarm *alarm)
{
    alarm->is_cancelled = true;
    for (size_t i = 0; i < 2; i++)
        set_timer(alarm->fds[i], 1);
}
