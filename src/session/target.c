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

void target_tell(struct target *target, bool is_error, const char *message)
{
    target_begin_change(target);
    target->status.message_number++;
    target->status.message_is_error = is_error;
    snprintf(target->status.message, sizeof target->status.message, "%s", message);
    target_end_change(target);
}

void target_warn(struct target *target, const struct error *failure)
{
    target_tell(target, true, failure->text);
    if (!target->has_screen)
        error_print(failure);
}

void target_set_outcome(struct target *target)
{
    struct recorder *recorder = target->recorder;
    const bool has_succeeded = target->status.state != RUN_KILLED && target->status.code == 0;
    const char *shortfall = recorder_shortfall(recorder);
    if (recorder_script_has_run(recorder, has_succeeded))
        target->outcome = OUTCOME_PROFILED;
    else if (has_succeeded)
        target->outcome = OUTCOME_NO_LUA;
    else if (target->settings->exec && shortfall)
        target->outcome = OUTCOME_FAILED_WITHOUT_LUA;
    else
        target->outcome = OUTCOME_NOT_STARTED;
    if (!shortfall || target->outcome == OUTCOME_NOT_STARTED)
        return;
    error_describe(&target->shortfall, EXIT_LUATOP_FAILED, "%s", shortfall);
    target->status.shortfall = target->shortfall.text;
}

/*
 * A shortfall names one cause. If several of these notices are set, it is not known which one it
 * explains, so all of them stay.
 */
unsigned target_explained_notices(const struct snapshot *snapshot)
{
    const unsigned gaps =
        snapshot->notices & (NOTICE_UNCOVERED | NOTICE_UNSUPPORTED_LUA | NOTICE_THREADS_MISSED);
    return (snapshot->notices & NOTICE_NO_LUA) | (gaps & (gaps - 1) ? 0 : gaps);
}

struct snapshot *target_snapshot(struct target *target, bool begin_lap)
{
    struct snapshot *snapshot = recorder_snapshot(target->recorder, begin_lap);
    pthread_mutex_lock(&target->lock);
    /* Once memory has run out, Lua may have run unseen. */
    if (snapshot && !(snapshot->notices & NOTICE_NO_MEMORY) &&
        target->outcome != OUTCOME_PROFILED && target->outcome != OUTCOME_NOT_STARTED)
        snapshot->notices |= NOTICE_NO_LUA;
    pthread_mutex_unlock(&target->lock);
    return snapshot;
}

void target_collect(struct target *target, bool collecting)
{
    target_begin_change(target);
    if (!target_has_ended(target)) {
        target->outputs_are_final = false;
        target->status.collecting = collecting;
        recorder_collect(target->recorder, collecting);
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
