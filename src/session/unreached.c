#include "session/unreached.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "os/procfs.h"
#include "os/remote.h"
#include "sample/tracing_check.h"

enum {
    MOST_WAITING = 1024 /* more than the sampler takes at once */
};

static bool is_accounted_for(const struct unreached *unreached, pid_t pid)
{
    return unreached->sampler && sampler_accounts_for(unreached->sampler, pid);
}

static void count(struct unreached *unreached, const struct unreached_report *report)
{
    admission_note_missed(unreached->admission, report->notice, report->command);
    if (!unreached->first_missed.notice)
        unreached->first_missed = *report;
}

/* The sampler is asked last, since it may take a process up at any time before that ends. */
static void settle(struct unreached *unreached, bool is_final)
{
    size_t kept = 0;
    for (size_t i = 0; i < unreached->count; i++) {
        const struct unreached_report *report = &unreached->waiting[i];
        const bool is_over = is_final || procfs_status_of(report->pid).state == TASK_GONE;
        if (is_accounted_for(unreached, report->pid))
            continue;
        if (is_over)
            count(unreached, report);
        else
            unreached->waiting[kept++] = *report;
    }
    unreached->count = kept;
}

static bool make_room(struct unreached *unreached)
{
    if (unreached->count == MOST_WAITING)
        settle(unreached, false);
    return unreached->count < MOST_WAITING &&
           array_reserve(unreached->waiting, unreached->capacity, unreached->count + 1);
}

static bool is_process_traced(pid_t pid)
{
    return tracing_check_run(&(struct tracing_check){ 0 }, pid, pid, false) == TRACING_PRESENT;
}

void unreached_add(struct unreached *unreached, enum notice notice, pid_t pid, const char *text)
{
    struct unreached_report report = { notice, pid, .is_forbidden = remote_try(pid) == EPERM };
    procfs_command(pid, report.command, sizeof report.command);
    snprintf(report.text, sizeof report.text, "%s", text);
    const bool is_traced = is_process_traced(pid);
    pthread_mutex_lock(&unreached->lock);
    if (is_traced && !*text) /* a state that the collector had no room for */
        admission_note_missed(unreached->admission, notice, report.command);
    else if (!is_traced && !report.is_forbidden && unreached->sampler && make_room(unreached))
        unreached->waiting[unreached->count++] = report;
    else
        count(unreached, &report);
    pthread_mutex_unlock(&unreached->lock);
}

void unreached_add_luajit(struct unreached *unreached, pid_t pid, bool is_to_be_sampled)
{
    if (is_to_be_sampled && unreached->sampler && remote_try(pid) != EPERM &&
        !is_process_traced(pid)) {
        unreached->has_sampled_luajit = true;
        return;
    }
    pthread_mutex_lock(&unreached->lock);
    if (!*unreached->luajit)
        procfs_command(pid, unreached->luajit, sizeof unreached->luajit);
    pthread_mutex_unlock(&unreached->lock);
    unreached_add(unreached, NOTICE_UNCOVERED, pid, "");
}

void unreached_add_interpreter(struct unreached *unreached, const char *reason)
{
    pthread_mutex_lock(&unreached->lock);
    if (!*unreached->no_collector)
        snprintf(unreached->no_collector, sizeof unreached->no_collector, "%s", reason);
    pthread_mutex_unlock(&unreached->lock);
}

void unreached_update(struct unreached *unreached)
{
    pthread_mutex_lock(&unreached->lock);
    settle(unreached, false);
    pthread_mutex_unlock(&unreached->lock);
}

/* An interpreter whose process is not known is taken for any that has been sampled or counted. */
void unreached_finish(struct unreached *unreached)
{
    pthread_mutex_lock(&unreached->lock);
    settle(unreached, true);
    unreached->has_missed_interpreter = *unreached->no_collector && !is_accounted_for(unreached, 0);
    if (unreached->has_missed_interpreter && !unreached->first_missed.notice)
        admission_note_missed(unreached->admission, NOTICE_UNCOVERED, "");
    pthread_mutex_unlock(&unreached->lock);
}

void unreached_free(struct unreached *unreached)
{
    free(unreached->waiting);
}
