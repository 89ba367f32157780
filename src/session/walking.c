#include "session/walking.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/ready_flag.h"
#include "os/thread.h"
#include "session/user_tty.h"

enum {
    ANSWER_POLL_MS = 2,
    PATIENCE_MS = 2000, /* with states that make no progress */
    PROGRESS_POLL_MS = 100,
    QUIET_POLLS = 5, /* a shorter walk is not worth a line */
};

/* Returns how many states have not answered. */
static size_t ask_and_wait(struct recorder *recorder, struct track_choice choice)
{
    if (recorder_ask(recorder, HEAP_REQUEST_WALK, choice) == 0)
        return 0;
    uint64_t progress = 0, deadline_ns = 0;
    for (;;) {
        const struct heap_status status = recorder_heap_status(recorder);
        if (!deadline_ns || status.progress != progress)
            deadline_ns = clock_monotonic_ns() + PATIENCE_MS * NS_PER_MS;
        progress = status.progress;
        if (!status.waiting[HEAP_REQUEST_WALK] || clock_monotonic_ns() > deadline_ns)
            return status.waiting[HEAP_REQUEST_WALK];
        poll(NULL, 0, ANSWER_POLL_MS);
    }
}

void walking_await(struct target *target, struct track_choice choice)
{
    const size_t silent = ask_and_wait(target->recorder, choice);
    if (silent == 0)
        return;
    struct error message;
    error_describe(&message, 0, "%zu Lua state%s blocked or idle, and could not be walked now",
                   silent, silent == 1 ? " is" : "s are");
    target_warn(target, &message);
}

void walking_await_for_outputs(struct target *target)
{
    pthread_mutex_lock(&target->lock);
    const bool is_needed = settings_want_holders(target->settings) && !target->outputs_are_final;
    pthread_mutex_unlock(&target->lock);
    if (is_needed)
        walking_await(target, (struct track_choice){ 0 });
}

/* The cursor is left at the start of the line, so that any other output overwrites it. */
static void draw_line(const char *text)
{
    if (user_tty_in_foreground(STDERR_FILENO))
        dprintf(STDERR_FILENO, "\r%s%s\033[K\r", *text ? "luatop: " : "", text);
}

static void *show_progress(void *context)
{
    const struct walk_progress *progress = context;
    struct pollfd stop = { .fd = progress->stop_fd, .events = POLLIN };
    unsigned busy_polls = 0;
    for (bool goes_on = true; goes_on;) {
        goes_on = poll(&stop, 1, PROGRESS_POLL_MS) <= 0;
        const struct heap_status status = recorder_heap_status(progress->recorder);
        const bool is_busy = goes_on && status.stage != WALK_STAGE_NONE;
        char text[64] = "";
        if (is_busy)
            heap_status_describe_stage(&status, text, sizeof text);
        if (busy_polls >= QUIET_POLLS)
            draw_line(text);
        busy_polls = is_busy ? busy_polls + 1 : 0;
    }
    return NULL;
}

void walking_show_progress(struct walk_progress *progress, struct recorder *recorder)
{
    progress->recorder = recorder;
    if (!isatty(STDERR_FILENO) || (progress->stop_fd = ready_flag_open()) < 0)
        return;
    progress->is_started = thread_start(&progress->thread, show_progress, progress) == 0;
    if (!progress->is_started)
        close(progress->stop_fd);
}

void walking_hide_progress(struct walk_progress *progress)
{
    if (!progress->is_started)
        return;
    ready_flag_raise(progress->stop_fd);
    pthread_join(progress->thread, NULL);
    close(progress->stop_fd);
    progress->is_started = false;
}
