#include "session/refresh.h"

#include <sys/param.h>

#include "base/clock.h"
#include "os/ready_flag.h"

/* Between refreshes, unless the user's delay is longer. */
static const uint64_t longest_interval_ns = 5 * NS_PER_SECOND;

/* `start` is when the work on this snapshot began, which sets the time of the next one. */
static void show_snapshot(struct refresh *refresh, struct snapshot *snapshot, uint64_t start)
{
    const bool is_idle = snapshot && snapshot->calls + snapshot->samples == refresh->events;
    refresh->events = snapshot ? snapshot->calls + snapshot->samples : 0;
    if (snapshot && refresh->has_shortfall) {
        refresh->hidden_notices = target_explained_notices(snapshot);
        snapshot->notices &= ~refresh->hidden_notices;
    }
    ui_update(refresh->ui, snapshot);
    ui_draw(refresh->ui, refresh->canvas);
    const uint64_t least_ns =
        (clock_monotonic_ns() - start) * (is_idle ? REFRESH_IDLE_PARTS : REFRESH_BUSY_PARTS);
    refresh->due_ns = refresh->is_final ? UINT64_MAX
                                        : start + MAX(ui_delay_ns(refresh->ui),
                                                      MIN(least_ns, longest_interval_ns));
}

static void take_snapshot(void *context)
{
    struct refresh *refresh = context;
    session_build_holders(refresh->session); /* apart, so that its time delays no later refresh */
    const uint64_t start = clock_monotonic_ns();
    refresh->next_snapshot = session_snapshot(refresh->session, true);
    refresh->snapshot_ns = clock_monotonic_ns() - start;
}

static struct snapshot *finish_snapshot(struct refresh *refresh)
{
    job_finish(&refresh->job);
    ready_flag_lower(refresh->done_fd);
    return refresh->next_snapshot;
}

void refresh_now(struct refresh *refresh)
{
    if (refresh->job.is_started)
        ui_update(refresh->ui, finish_snapshot(refresh));
    const uint64_t start = clock_monotonic_ns();
    show_snapshot(refresh, session_snapshot(refresh->session, true), start);
}

void refresh_begin(struct refresh *refresh)
{
    if (refresh->is_final)
        refresh_now(refresh);
    else
        job_start(&refresh->job, take_snapshot, refresh, refresh->done_fd);
}

/* The script may have ended while the display was frozen, and after the snapshot was taken. */
void refresh_end(struct refresh *refresh)
{
    if (refresh->is_final) {
        refresh_now(refresh);
        return;
    }
    struct snapshot *snapshot = finish_snapshot(refresh);
    show_snapshot(refresh, snapshot, clock_monotonic_ns() - refresh->snapshot_ns);
}

void refresh_cancel(struct refresh *refresh)
{
    if (refresh->job.is_started)
        snapshot_free(finish_snapshot(refresh));
}
