#include "session/target.h"

#include <signal.h>

#include "os/ready_flag.h"

void target_begin_change(struct target *target)
{
    pthread_mutex_lock(&target->lock);
}

void target_end_change(struct target *target)
{
    ready_flag_raise(target->change_fd);
    pthread_mutex_unlock(&target->lock);
}

void target_collect(struct target *target, bool collecting)
{
    target_begin_change(target);
    if (!target_has_ended(target)) {
        target->outputs_are_final = false;
        target->status.collecting = collecting;
        target->recorder->methods->collect(target->recorder, collecting);
    }
    target_end_change(target);
}

void target_signal(struct target *target, int signal_number)
{
    pthread_mutex_lock(&target->lock);
    if (!target_is_attached(target) && !target_has_ended(target))
        kill(target->has_screen ? -target->pid : target->pid, signal_number);
    pthread_mutex_unlock(&target->lock);
}
