/*
 * The main thread's event loop: it waits for keys, signals and timers, and draws. It is the only
 * thread that a slow terminal can block, and the script never waits for it.
 */
#include "session/interactive.h"

#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "os/pipeline.h"
#include "os/ready_flag.h"
#include "profile/difference.h"
#include "session/heap_screen.h"
#include "session/last_error.h"
#include "session/refresh.h"
#include "session/relay.h"
#include "session/save_jobs.h"
#include "ui/curses.h"
#include "ui/ui.h"

static const uint64_t never = USER_TTY_FOREVER;
static const uint64_t first_refresh_ns = 100 * NS_PER_MS;
static const uint64_t output_interval_ns = 30 * NS_PER_MS, longest_wait_ns = 250 * NS_PER_MS;
static const uint64_t message_ns = 6 * NS_PER_SECOND, kill_after_ns = 2 * NS_PER_SECOND;

enum {
    KEPT_BLOCK_SIZE = 32 << 20,
    KEPT_FREE_SIZE = 256 << 20,
};

struct interactive {
    const struct settings *settings;
    struct user_tty tty;
    struct save_job *save_jobs;
    int saved_fd; /* the ready flag of the save jobs */
    struct canvas canvas;
    struct ui *ui;
    bool on_screen; /* not while luatop is suspended or in the background */
    bool leaving, wants_table;
    uint64_t message_ends_at; /* when the message is taken off the screen */

    struct session *session; /* NULL for a saved profile, which needs none of the rest */
    struct script_pty script_pty;
    struct refresh refresh;
    struct run run;
    unsigned message_number;
    uint64_t output_at, kill_at; /* when output may next be shown, and SIGKILL is due */
    bool stopping;
    struct job stop_job; /* it has the heaps walked for the outputs before the script is stopped */
};

bool interactive_possible(const struct settings *settings)
{
    /*
     * Such a run is ended by the key q, so it gets the screen even in a pipeline: Ctrl-C would also
     * kill the command that reads `-o -`.
     */
    const bool needs_keys = settings->pid && !settings->duration_ns && settings->output_count > 0;
    return isatty(STDERR_FILENO) && user_tty_in_foreground(STDERR_FILENO) &&
           curses_is_capable(STDERR_FILENO) && (needs_keys || !pipeline_may_reach_terminal());
}

static void tell(struct interactive *screen, bool is_error, const char *text)
{
    ui_tell(screen->ui, is_error, text);
    screen->message_ends_at = clock_monotonic_ns() + message_ns;
}

static bool has_ended(const struct interactive *screen)
{
    return run_state_has_ended(screen->run.state);
}

static bool has_script_pty(const struct interactive *screen)
{
    return screen->session && !screen->settings->pid;
}

static void show_output(struct interactive *screen)
{
    if (!has_script_pty(screen))
        return;
    const uint64_t start = clock_monotonic_ns();
    script_pty_show(&screen->script_pty, ui_scrollback(screen->ui));
    screen->output_at =
        start + MAX(output_interval_ns, (clock_monotonic_ns() - start) * REFRESH_BUSY_PARTS);
    if (screen->script_pty.full && !has_ended(screen))
        tell(screen, true, "no room for more output, so the script waits; q, then d lets it go on");
}

static void fit_screen(struct interactive *screen)
{
    struct scrollback *scrollback = ui_scrollback(screen->ui);
    bool fits = curses_fit(&screen->canvas);
    if (has_script_pty(screen))
        script_pty_resize(&screen->script_pty, &screen->tty);
    if (has_script_pty(screen) && scrollback->width != screen->canvas.width) {
        fits &= scrollback_restart(scrollback, screen->canvas.width);
        screen->script_pty.shown = 0;
        show_output(screen);
    }
    if (!fits)
        tell(screen, true, "out of memory: the screen does not fit the terminal");
    ui_draw(screen->ui, &screen->canvas);
}

static void follow_session(struct interactive *screen)
{
    const struct session_status status = session_status(screen->session);
    const bool had_ended = has_ended(screen);
    screen->run.state = status.state;
    screen->run.code = status.code;
    screen->run.attached = !has_script_pty(screen);
    screen->run.collecting = status.collecting;
    screen->run.has_only_workers = status.has_only_workers;
    struct error news;
    if (heap_screen_follow(&screen->refresh, &screen->run.heap, &status.heap, &news))
        tell(screen, news.exit_status != 0, news.text);
    screen->run.heap = status.heap;
    if (has_ended(screen) && !had_ended) {
        script_pty_stop(&screen->script_pty);
        if (has_script_pty(screen) && status.state == RUN_EXITED && status.code == EXIT_FAILURE)
            last_error_find(&screen->script_pty.spool, screen->settings->interpreter,
                            screen->run.failure, sizeof screen->run.failure);
        screen->refresh.has_shortfall = status.shortfall && !*screen->run.failure;
        if (screen->refresh.has_shortfall)
            text_clean(screen->run.failure, sizeof screen->run.failure, status.shortfall,
                       strlen(status.shortfall));
        else if (status.shortfall)
            tell(screen, true, status.shortfall);
        screen->refresh.is_final = true;
        screen->refresh.due_ns = 0;
        if (!ui_is_frozen(screen->ui)) {
            show_output(screen);
            refresh_now(&screen->refresh);
        }
    }
    ui_set_run(screen->ui, &screen->run);
    if (status.message_number != screen->message_number)
        tell(screen, status.message_is_error, status.message);
    screen->message_number = status.message_number;
    screen->leaving |= status.told_to_leave || (screen->stopping && has_ended(screen));
}

static void take_screen(struct interactive *screen)
{
    if (!user_tty_in_foreground(screen->tty.fd)) {
        /* No one would see the table of a script that ends in the background. */
        screen->on_screen = false;
        screen->leaving = screen->wants_table = has_ended(screen);
        return;
    }
    user_tty_set_reset(curses_reset_bytes());
    curses_return();
    screen->on_screen = true;
    fit_screen(screen);
}

static void suspend(struct interactive *screen, bool whole_job)
{
    curses_leave();
    user_tty_set_reset(NULL);
    screen->on_screen = false;
    if (has_script_pty(screen))
        relay_suspend(screen->session, whole_job);
    else
        user_tty_suspend(whole_job);
    take_screen(screen);
}

static void save(struct interactive *screen, const char *path)
{
    struct report report = ui_report(screen->ui);
    struct snapshot with_notices = *report.snapshot;
    with_notices.notices |= screen->refresh.hidden_notices;
    report.snapshot = &with_notices;
    if (screen->settings->max_rows)
        report.max_rows = screen->settings->max_rows;
    const struct save_walk walk = { screen->session, *ui_tracks(screen->ui) };
    struct error error;
    if (save_jobs_add(&screen->save_jobs, screen->settings, &report, path, &walk, screen->saved_fd,
                      &error))
        tell(screen, false, "writing...");
    else
        tell(screen, true, error.text);
}

static void tell_of_saved_files(struct interactive *screen)
{
    ready_flag_lower(screen->saved_fd);
    for (struct save_job **link = &screen->save_jobs; *link;) {
        struct error message;
        if ((*link)->job.is_done)
            tell(screen, !save_jobs_remove(link, &message), message.text);
        else
            link = &(*link)->next;
    }
}

static void terminate(void *session)
{
    session_walk_for_outputs(session);
    session_signal(session, SIGTERM);
    session_signal(session, SIGCONT);
}

static void stop_script(struct interactive *screen)
{
    if (!screen->stop_job.is_started)
        job_start(&screen->stop_job, terminate, screen->session, screen->saved_fd);
    screen->stopping = true;
    tell(screen, false, "stopping the script...");
}

static void ask_about_heap(struct interactive *screen, enum request request)
{
    const char *refusal = heap_screen_ask(&screen->refresh, request);
    if (refusal)
        tell(screen, false, refusal);
    follow_session(screen);
}

static void handle_key(struct interactive *screen, struct input input)
{
    const uint64_t delay_ns = ui_delay_ns(screen->ui);
    const enum request request = ui_input(screen->ui, input);
    screen->message_ends_at = clock_monotonic_ns() + message_ns;
    if (ui_delay_ns(screen->ui) < delay_ns && !has_ended(screen))
        screen->refresh.due_ns =
            MIN(screen->refresh.due_ns, clock_monotonic_ns() + ui_delay_ns(screen->ui));

    switch (request) {
    case REQUEST_NONE:
        break;
    case REQUEST_DETACH:
    case REQUEST_QUIT:
        screen->wants_table = request == REQUEST_DETACH;
        screen->leaving = true;
        break;
    case REQUEST_STOP:
        stop_script(screen);
        break;
    case REQUEST_INTERRUPT:
        session_signal(screen->session, SIGINT);
        break;
    case REQUEST_SUSPEND:
        suspend(screen, true);
        break;
    case REQUEST_REPAINT:
        take_screen(screen);
        break;
    case REQUEST_RESET:
        session_reset(screen->session);
        refresh_now(&screen->refresh);
        screen->refresh.due_ns =
            MIN(screen->refresh.due_ns, clock_monotonic_ns() + first_refresh_ns);
        tell(screen, false, "counters reset");
        break;
    case REQUEST_TOGGLE_COLLECTION:
        session_collect(screen->session, !screen->run.collecting);
        follow_session(screen);
        break;
    case REQUEST_COLLECT_GARBAGE:
    case REQUEST_WALK:
        ask_about_heap(screen, request);
        break;
    case REQUEST_WRITE:
    case REQUEST_SAVE:
        save(screen, request == REQUEST_SAVE ? ui_path(screen->ui) : NULL);
        break;
    case REQUEST_TYPE:
        script_pty_type(&screen->script_pty, input.key);
        break;
    }
}

static void handle_keys(struct interactive *screen)
{
    struct input input;
    for (bool drawn = true; screen->on_screen && !screen->leaving && curses_read(&input);
         drawn = false) {
        if (!drawn)
            ui_draw(screen->ui, &screen->canvas);
        handle_key(screen, input);
    }
}

static bool is_updating(const struct interactive *screen)
{
    return screen->session && screen->on_screen && !ui_is_frozen(screen->ui);
}

static void run_timers(struct interactive *screen)
{
    const uint64_t now = clock_monotonic_ns();
    if (is_updating(screen) && !screen->refresh.job.is_started && now >= screen->refresh.due_ns)
        refresh_begin(&screen->refresh);
    if (now >= screen->message_ends_at) {
        ui_tell(screen->ui, false, NULL);
        screen->message_ends_at = never;
    }
    if (screen->stop_job.is_done) {
        job_finish(&screen->stop_job);
        screen->kill_at = MIN(screen->kill_at, now + kill_after_ns);
    }
    if (now >= screen->kill_at) {
        session_signal(screen->session, SIGKILL);
        screen->kill_at = never;
    }
}

enum {
    POLL_KEYS,
    POLL_SAVE_JOBS,
    POLL_SESSION,
    POLL_OUTPUT,
    POLL_SNAPSHOT_JOB,
    POLL_COUNT
};

static unsigned wait_for_event(const struct interactive *screen, struct pollfd fds[POLL_COUNT])
{
    const uint64_t now = clock_monotonic_ns();
    const bool takes_output =
        has_script_pty(screen) && is_updating(screen) && now >= screen->output_at;
    const int sources[POLL_COUNT] = {
        [POLL_KEYS] = screen->on_screen ? screen->tty.fd : -1,
        [POLL_SAVE_JOBS] = screen->saved_fd,
        [POLL_SESSION] = screen->session ? session_change_fd(screen->session) : -1,
        [POLL_OUTPUT] = takes_output ? screen->script_pty.output_fd : -1,
        [POLL_SNAPSHOT_JOB] = is_updating(screen) ? screen->refresh.done_fd : -1,
    };
    for (size_t i = 0; i < POLL_COUNT; i++)
        fds[i] = (struct pollfd){ .fd = sources[i], .events = POLLIN };

    uint64_t until = MIN(screen->message_ends_at, screen->kill_at);
    if (is_updating(screen) && !screen->refresh.job.is_started)
        until = MIN(until, screen->refresh.due_ns);
    if (is_updating(screen) && has_script_pty(screen) && !takes_output)
        until = MIN(until, screen->output_at);
    if (screen->stop_job.is_started ||
        (!has_ended(screen) && heap_status_is_busy(&screen->run.heap)))
        until = MIN(until, now + HEAP_SCREEN_INTERVAL_NS);
    if (!screen->on_screen)
        until = MIN(until, now + USER_TTY_FOREGROUND_CHECK_NS);
    return user_tty_wait(fds, POLL_COUNT, until == never ? never : until - MIN(until, now));
}

static void handle_event(struct interactive *screen)
{
    struct pollfd fds[POLL_COUNT];
    const unsigned tty_events = wait_for_event(screen, fds);
    if (fds[POLL_KEYS].revents & (POLLHUP | POLLERR)) {
        if (screen->session)
            session_signal(screen->session, SIGHUP);
        screen->leaving = true;
        return;
    }
    if (tty_events & USER_TTY_TOLD_TO_SUSPEND)
        suspend(screen, false);
    else if (tty_events & USER_TTY_CONTINUED || !screen->on_screen)
        take_screen(screen);
    else if (tty_events & USER_TTY_RESIZED)
        fit_screen(screen);

    if (screen->session)
        follow_session(screen);
    if (fds[POLL_OUTPUT].revents)
        show_output(screen);
    if (fds[POLL_SAVE_JOBS].revents)
        tell_of_saved_files(screen);
    /* A key's effect is drawn before any refresh, unless that is long overdue. */
    if (fds[POLL_KEYS].revents)
        handle_keys(screen);
    if (fds[POLL_KEYS].revents && clock_monotonic_ns() - longest_wait_ns <= screen->refresh.due_ns)
        return;
    if (fds[POLL_SNAPSHOT_JOB].revents && screen->refresh.job.is_started && is_updating(screen))
        refresh_end(&screen->refresh);
    run_timers(screen);
}

static bool run_screen(struct interactive *screen, struct error *error)
{
    if (!screen->ui || !canvas_resize(&screen->canvas, 0, 0))
        return error_no_memory(error);
    ui_set_clock(screen->ui, screen->settings->clock);
    if (!curses_open(screen->tty.fd, error))
        return false;
    user_tty_set_reset(curses_reset_bytes());
    screen->on_screen = true;
    fit_screen(screen);
    if (screen->session)
        follow_session(screen);
    while (!screen->leaving) {
        if (screen->on_screen) {
            ui_draw(screen->ui, &screen->canvas);
            curses_show(&screen->canvas);
        }
        handle_event(screen);
    }
    curses_close();
    user_tty_set_reset(NULL);
    return true;
}

static bool prepare(struct interactive *screen, const struct settings *settings,
                    struct error *error)
{
    *screen =
        (struct interactive){ .settings = settings, .message_ends_at = never, .kill_at = never };
    setlocale(LC_CTYPE, "");
#ifdef M_TRIM_THRESHOLD
    /* Each refresh frees and allocates the same large blocks; faulting them in would double it. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BLOCK_SIZE);
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_SIZE);
#endif
    if (!user_tty_open(&screen->tty, error))
        return false;
    screen->saved_fd = ready_flag_open();
    screen->refresh.done_fd = screen->saved_fd < 0 ? -1 : ready_flag_open();
    if (screen->refresh.done_fd >= 0)
        return true;
    error_describe(error, EXIT_LUATOP_FAILED, "cannot open the screen: %s", strerror(errno));
    close(screen->saved_fd);
    user_tty_close(&screen->tty);
    return false;
}

static void clean_up(struct interactive *screen)
{
    job_finish(&screen->stop_job);
    refresh_cancel(&screen->refresh);
    for (struct save_job **link = &screen->save_jobs; *link;) {
        struct error message;
        if (screen->session && !session_await(screen->session, &(*link)->job)) {
            error_describe(&message, 0, "cannot write %s: " JOB_ABANDONED, (*link)->path);
            error_print(&message);
            link = &(*link)->next;
        } else if (!save_jobs_remove(link, &message)) {
            error_print(&message);
        }
    }
    close(screen->saved_fd);
    close(screen->refresh.done_fd);
    ui_free(screen->ui);
    canvas_free(&screen->canvas);
    user_tty_close(&screen->tty);
}

/* Once the script has started, a screen that cannot open is no reason to end it. */
static void watch_script(struct interactive *screen)
{
    const struct settings *settings = screen->settings;
    user_tty_watch_signals(&screen->tty);
    if (has_script_pty(screen))
        script_pty_start(&screen->script_pty);
    screen->ui =
        ui_new(session_snapshot(screen->session, true), settings->sort, settings->delay_ns);
    screen->refresh.session = screen->session;
    screen->refresh.ui = screen->ui;
    screen->refresh.canvas = &screen->canvas;
    screen->refresh.due_ns = clock_monotonic_ns() + MIN(first_refresh_ns, settings->delay_ns);
    struct error error;
    if (!run_screen(screen, &error)) {
        error_print(&error);
        screen->wants_table = true;
    }
    if (has_script_pty(screen))
        relay_run(screen->session, &screen->script_pty, &screen->tty, screen->wants_table);
}

int interactive_run(const struct settings *settings, struct error *error)
{
    struct interactive screen;
    if (!prepare(&screen, settings, error))
        return -1;
    if (settings->pid)
        screen.session = session_start(settings, true, NULL, error);
    else if (script_pty_open(&screen.script_pty, &screen.tty, error))
        screen.session = session_start(settings, true, &screen.script_pty.script, error);
    if (screen.session)
        watch_script(&screen);
    if (!settings->pid)
        script_pty_close(&screen.script_pty);
    clean_up(&screen);
    if (!screen.session)
        return -1;
    /* A --format without -o asks for the table. */
    return session_finish(screen.session, screen.wants_table || settings->format);
}

bool interactive_browse(const struct settings *settings, const struct snapshot *snapshot,
                        const struct snapshot *base, struct error *error)
{
    struct interactive screen;
    if (!prepare(&screen, settings, error))
        return false;
    user_tty_watch_signals(&screen.tty);
    screen.ui = ui_new(snapshot_copy(snapshot), settings->sort, settings->delay_ns);
    const bool shown = screen.ui && base && !ui_compare(screen.ui, base, snapshot)
                           ? error_no_memory(error)
                           : run_screen(&screen, error);
    clean_up(&screen);
    return shown;
}
