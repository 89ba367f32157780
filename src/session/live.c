/*
 * One thread waits for keys, signals and timers, and draws. It is the only one that can be held up
 * by the terminal, and the script needs nothing from it.
 */
#include "session/live.h"

#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "profile/difference.h"
#include "session/last_error.h"
#include "session/relay.h"
#include "session/save_jobs.h"
#include "session/snapshot_job.h"
#include "ui/curses.h"
#include "ui/ui.h"

static const uint64_t never = USER_TTY_FOREVER;
static const uint64_t first_refresh_ns = 100 * NS_PER_MS, longest_rest_ns = 5 * NS_PER_SECOND;
static const uint64_t output_interval_ns = 30 * NS_PER_MS, longest_wait_ns = 250 * NS_PER_MS;
static const uint64_t message_ns = 6 * NS_PER_SECOND, kill_after_ns = 2 * NS_PER_SECOND;

/* However large the profile or the output, showing it takes at most one part in so many. */
enum {
    BUSY_PARTS = 10,
    IDLE_PARTS = 100
};

enum {
    KEPT_BLOCK_SIZE = 32 << 20
};

struct live {
    const struct settings *settings;
    struct user_tty tty;
    struct save_jobs save_jobs;
    struct canvas canvas;
    struct ui *ui;
    bool on_screen; /* not while luatop is suspended or in the background */
    bool leaving, wants_table;
    uint64_t forget_at; /* the message */

    struct session *session; /* NULL for a saved profile, which needs none of the rest */
    struct script_pty script_pty;
    struct snapshot_job snapshot_job;
    struct run run;
    unsigned message_number;
    uint64_t refresh_at, output_at, kill_at;
    uint64_t events; /* calls or samples, at the last refresh */
    bool stopping;
};

bool live_possible(void)
{
    return isatty(STDERR_FILENO) && user_tty_in_foreground(STDERR_FILENO) &&
           curses_is_capable(STDERR_FILENO);
}

static void tell(struct live *live, bool is_error, const char *text)
{
    ui_tell(live->ui, is_error, text);
    live->forget_at = clock_monotonic_ns() + message_ns;
}

static bool has_ended(const struct live *live)
{
    return live->run.state == RUN_EXITED || live->run.state == RUN_KILLED;
}

static bool has_script_pty(const struct live *live)
{
    return live->session && !live->settings->pid;
}

static void show_output(struct live *live)
{
    if (!has_script_pty(live))
        return;
    const uint64_t start = clock_monotonic_ns();
    script_pty_show(&live->script_pty, ui_scrollback(live->ui));
    live->output_at = start + MAX(output_interval_ns, (clock_monotonic_ns() - start) * BUSY_PARTS);
    if (live->script_pty.full && !has_ended(live))
        tell(live, true, "no room for more output, so the script waits; q, then d lets it go on");
}

static void fit_screen(struct live *live)
{
    struct scrollback *scrollback = ui_scrollback(live->ui);
    bool fits = curses_fit(&live->canvas);
    if (has_script_pty(live))
        script_pty_resize(&live->script_pty, &live->tty);
    if (has_script_pty(live) && scrollback->width != live->canvas.width) {
        fits &= scrollback_restart(scrollback, live->canvas.width);
        live->script_pty.shown = 0;
        show_output(live);
    }
    if (!fits)
        tell(live, true, "out of memory: the screen does not fit the terminal");
    ui_draw(live->ui, &live->canvas);
}

/* The work on this snapshot counts from `start`. */
static void show_snapshot(struct live *live, struct snapshot *snapshot, uint64_t start)
{
    const bool is_idle = snapshot && snapshot->calls + snapshot->samples == live->events;
    live->events = snapshot ? snapshot->calls + snapshot->samples : 0;
    ui_update(live->ui, snapshot);
    ui_draw(live->ui, &live->canvas);
    const uint64_t rest = (clock_monotonic_ns() - start) * (is_idle ? IDLE_PARTS : BUSY_PARTS);
    live->refresh_at =
        has_ended(live) ? never : start + MAX(ui_delay_ns(live->ui), MIN(rest, longest_rest_ns));
}

/* Shows the profile as it is now, however long that takes. */
static void refresh(struct live *live)
{
    if (live->snapshot_job.busy)
        ui_update(live->ui, snapshot_job_finish(&live->snapshot_job));
    const uint64_t start = clock_monotonic_ns();
    show_snapshot(live, session_snapshot(live->session, true), start);
}

static void begin_refresh(struct live *live)
{
    if (has_ended(live) || !snapshot_job_start(&live->snapshot_job, live->session))
        refresh(live);
}

/* The script may have ended while the display was frozen, and after the snapshot was taken. */
static void end_refresh(struct live *live)
{
    if (has_ended(live)) {
        refresh(live);
        return;
    }
    struct snapshot *snapshot = snapshot_job_finish(&live->snapshot_job);
    show_snapshot(live, snapshot, clock_monotonic_ns() - live->snapshot_job.taken_ns);
}

static void follow_session(struct live *live)
{
    static const enum run_state states[] = { [SCRIPT_RUNNING] = RUN_RUNNING,
                                             [SCRIPT_STOPPED] = RUN_STOPPED,
                                             [SCRIPT_EXITED] = RUN_EXITED,
                                             [SCRIPT_KILLED] = RUN_KILLED };
    const struct session_status status = session_status(live->session);
    const bool had_ended = has_ended(live);
    live->run.state = states[status.state];
    live->run.code = status.code;
    live->run.attached = !has_script_pty(live);
    live->run.collecting = status.collecting;
    if (has_ended(live) && !had_ended) {
        script_pty_stop(&live->script_pty);
        if (has_script_pty(live) && status.state == SCRIPT_EXITED && status.code == EXIT_FAILURE)
            last_error_find(&live->script_pty.spool, live->settings->interpreter, live->run.failure,
                            sizeof live->run.failure);
        live->refresh_at = 0;
        if (!ui_is_frozen(live->ui)) {
            show_output(live);
            refresh(live);
        }
    }
    ui_set_run(live->ui, &live->run);
    if (status.message_number != live->message_number)
        tell(live, status.message_is_error, status.message);
    live->message_number = status.message_number;
    live->leaving |= status.told_to_leave || (live->stopping && has_ended(live));
}

static void take_screen(struct live *live)
{
    if (!user_tty_in_foreground(live->tty.fd)) {
        /* No one would see the table of a script that ends in the background. */
        live->on_screen = false;
        live->leaving = live->wants_table = has_ended(live);
        return;
    }
    user_tty_set_farewell(curses_farewell());
    curses_return();
    live->on_screen = true;
    fit_screen(live);
}

static void suspend(struct live *live, bool whole_job)
{
    curses_leave();
    user_tty_set_farewell(NULL);
    live->on_screen = false;
    if (has_script_pty(live))
        relay_suspend(live->session, whole_job);
    else
        user_tty_suspend(whole_job);
    take_screen(live);
}

static void save(struct live *live, const char *path)
{
    struct report report = ui_report(live->ui);
    if (live->settings->max_rows)
        report.max_rows = live->settings->max_rows;
    struct error error;
    if (save_jobs_start(&live->save_jobs, &report, path, &error))
        tell(live, false, "writing...");
    else
        tell(live, true, error.text);
}

static void stop_script(struct live *live)
{
    session_signal(live->session, SIGTERM);
    session_signal(live->session, SIGCONT);
    live->kill_at = MIN(live->kill_at, clock_monotonic_ns() + kill_after_ns);
    live->stopping = true;
    tell(live, false, "stopping the script...");
}

static void answer(struct live *live, struct input input)
{
    const uint64_t delay_ns = ui_delay_ns(live->ui);
    const enum request request = ui_input(live->ui, input);
    live->forget_at = clock_monotonic_ns() + message_ns;
    if (ui_delay_ns(live->ui) < delay_ns && !has_ended(live))
        live->refresh_at = MIN(live->refresh_at, clock_monotonic_ns() + ui_delay_ns(live->ui));

    switch (request) {
    case REQUEST_NONE:
        break;
    case REQUEST_DETACH:
    case REQUEST_QUIT:
        live->wants_table = request == REQUEST_DETACH;
        live->leaving = true;
        break;
    case REQUEST_STOP:
        stop_script(live);
        break;
    case REQUEST_INTERRUPT:
        session_signal(live->session, SIGINT);
        break;
    case REQUEST_SUSPEND:
        suspend(live, true);
        break;
    case REQUEST_REPAINT:
        take_screen(live);
        break;
    case REQUEST_RESET:
        session_reset(live->session);
        refresh(live);
        live->refresh_at = MIN(live->refresh_at, clock_monotonic_ns() + first_refresh_ns);
        tell(live, false, "counters reset");
        break;
    case REQUEST_TOGGLE_COLLECTION:
        session_collect(live->session, !live->run.collecting);
        follow_session(live);
        break;
    case REQUEST_WRITE:
    case REQUEST_SAVE:
        save(live, request == REQUEST_SAVE ? ui_path(live->ui) : NULL);
        break;
    case REQUEST_TYPE:
        script_pty_type(&live->script_pty, input.key);
        break;
    }
}

static void answer_keys(struct live *live)
{
    struct input input;
    for (bool drawn = true; live->on_screen && !live->leaving && curses_read(&input);
         drawn = false) {
        if (!drawn)
            ui_draw(live->ui, &live->canvas);
        answer(live, input);
    }
}

static bool is_updating(const struct live *live)
{
    return live->session && live->on_screen && !ui_is_frozen(live->ui);
}

static void keep_time(struct live *live)
{
    const uint64_t now = clock_monotonic_ns();
    if (is_updating(live) && !live->snapshot_job.busy && now >= live->refresh_at)
        begin_refresh(live);
    if (now >= live->forget_at) {
        ui_tell(live->ui, false, NULL);
        live->forget_at = never;
    }
    if (now >= live->kill_at) {
        session_signal(live->session, SIGKILL);
        live->kill_at = never;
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

static unsigned wait_for_event(const struct live *live, struct pollfd fds[POLL_COUNT])
{
    const uint64_t now = clock_monotonic_ns();
    const bool takes_output = has_script_pty(live) && is_updating(live) && now >= live->output_at;
    const int sources[POLL_COUNT] = {
        [POLL_KEYS] = live->on_screen ? live->tty.fd : -1,
        [POLL_SAVE_JOBS] = live->save_jobs.done_fd,
        [POLL_SESSION] = live->session ? session_change_fd(live->session) : -1,
        [POLL_OUTPUT] = takes_output ? live->script_pty.output_fd : -1,
        [POLL_SNAPSHOT_JOB] =
            is_updating(live) && live->snapshot_job.busy ? live->snapshot_job.done_fd : -1,
    };
    for (size_t i = 0; i < POLL_COUNT; i++)
        fds[i] = (struct pollfd){ .fd = sources[i], .events = POLLIN };

    uint64_t until = MIN(live->forget_at, live->kill_at);
    if (is_updating(live) && !live->snapshot_job.busy)
        until = MIN(until, live->refresh_at);
    if (is_updating(live) && has_script_pty(live) && !takes_output)
        until = MIN(until, live->output_at);
    if (!live->on_screen)
        until = MIN(until, now + USER_TTY_FOREGROUND_CHECK_NS);
    return user_tty_wait(fds, POLL_COUNT, until == never ? never : until - MIN(until, now));
}

static void handle_event(struct live *live)
{
    struct pollfd fds[POLL_COUNT];
    const unsigned notes = wait_for_event(live, fds);
    if (fds[POLL_KEYS].revents & (POLLHUP | POLLERR)) {
        if (live->session)
            session_signal(live->session, SIGHUP);
        live->leaving = true;
        return;
    }
    if (notes & USER_TTY_TOLD_TO_SUSPEND)
        suspend(live, false);
    else if (notes & USER_TTY_CONTINUED || !live->on_screen)
        take_screen(live);
    else if (notes & USER_TTY_RESIZED)
        fit_screen(live);

    if (live->session)
        follow_session(live);
    if (fds[POLL_OUTPUT].revents)
        show_output(live);
    for (struct saved saved; save_jobs_collect(&live->save_jobs, &saved);)
        tell(live, !saved.written, saved.message.text);
    /* The answer to a key is shown before any refresh that is due. */
    if (fds[POLL_KEYS].revents)
        answer_keys(live);
    if (fds[POLL_KEYS].revents && clock_monotonic_ns() - longest_wait_ns <= live->refresh_at)
        return;
    if (fds[POLL_SNAPSHOT_JOB].revents && live->snapshot_job.busy && is_updating(live))
        end_refresh(live);
    keep_time(live);
}

static bool run_screen(struct live *live, struct error *error)
{
    if (!live->ui || !canvas_resize(&live->canvas, 0, 0))
        return error_no_memory(error);
    if (!curses_open(live->tty.fd, error))
        return false;
    user_tty_set_farewell(curses_farewell());
    live->on_screen = true;
    fit_screen(live);
    if (live->session)
        follow_session(live);
    while (!live->leaving) {
        if (live->on_screen) {
            ui_draw(live->ui, &live->canvas);
            curses_show(&live->canvas);
        }
        handle_event(live);
    }
    curses_close();
    user_tty_set_farewell(NULL);
    return true;
}

static bool open_live(struct live *live, const struct settings *settings, struct error *error)
{
    *live = (struct live){ .settings = settings, .forget_at = never, .kill_at = never };
    setlocale(LC_CTYPE, "");
#ifdef M_TRIM_THRESHOLD
    /* Each refresh frees and allocates the same large blocks; faulting them in would double it. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BLOCK_SIZE);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BLOCK_SIZE);
#endif
    if (!user_tty_open(&live->tty, error))
        return false;
    if (save_jobs_open(&live->save_jobs, error))
        return true;
    user_tty_close(&live->tty);
    return false;
}

static void close_live(struct live *live)
{
    if (live->snapshot_job.busy)
        snapshot_free(snapshot_job_finish(&live->snapshot_job));
    save_jobs_close(&live->save_jobs);
    ui_free(live->ui);
    canvas_free(&live->canvas);
    user_tty_close(&live->tty);
}

/* Once the script has started, a screen that cannot open is no reason to end it. */
static void watch_script(struct live *live)
{
    const struct settings *settings = live->settings;
    user_tty_watch_signals(&live->tty);
    if (has_script_pty(live))
        script_pty_start(&live->script_pty);
    live->ui = ui_new(session_snapshot(live->session, true), settings->sort, settings->delay_ns);
    live->refresh_at = clock_monotonic_ns() + MIN(first_refresh_ns, settings->delay_ns);
    struct error error;
    if (!run_screen(live, &error)) {
        error_print(&error);
        live->wants_table = true;
    }
    if (has_script_pty(live))
        relay_run(live->session, &live->script_pty, &live->tty);
}

int live_run(const struct settings *settings, struct error *error)
{
    struct live live;
    if (!open_live(&live, settings, error))
        return -1;
    if (settings->pid)
        live.session = session_attach_with_screen(settings, error);
    else if (script_pty_open(&live.script_pty, &live.tty, error))
        live.session = session_start(settings, &live.script_pty.script, error);
    if (live.session)
        watch_script(&live);
    if (!settings->pid)
        script_pty_close(&live.script_pty);
    close_live(&live);
    if (!live.session)
        return -1;
    return session_finish(live.session, live.wants_table);
}

bool live_browse(const struct settings *settings, const struct snapshot *snapshot,
                 const struct snapshot *base, struct error *error)
{
    struct live live;
    if (!open_live(&live, settings, error))
        return false;
    user_tty_watch_signals(&live.tty);
    live.ui = ui_new(snapshot_copy(snapshot), settings->sort, settings->delay_ns);
    const bool shown = live.ui && base && !ui_compare(live.ui, base, snapshot)
                           ? error_no_memory(error)
                           : run_screen(&live, error);
    close_live(&live);
    return shown;
}
