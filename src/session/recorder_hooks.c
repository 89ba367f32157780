/* recorder_hooks.c - records what the collector in the script's process writes to a ring. */
#include "session/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session/outputs.h"
#include "session/ring_server.h"
#include "trace/reader_thread.h"

struct hooks {
    struct recorder recorder;
    struct ring *ring;
    int ring_fd;
    struct reader_thread *reader_thread;
    const struct settings *settings;
};

static struct hooks *hooks_of(struct recorder *recorder)
{
    return (struct hooks *)recorder;
}

/* On failure the snapshot is empty or cut short, which the module reports. */
static void serve_snapshot(void *context, const struct snapshot *snapshot)
{
    const struct hooks *hooks = context;
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = snapshot ? open_memstream(&bytes, &size) : NULL;
    if (out) {
        const struct report report = outputs_report(hooks->settings, snapshot);
        struct error unused;
        export_stream(out, "the snapshot", format_named("luatop"), &report, &unused);
        fclose(out);
    }
    ring_put_snapshot(hooks->ring, hooks->ring_fd, bytes, bytes ? size : 0);
    free(bytes);
}

static bool start(struct recorder *recorder, pid_t pid, const char *command)
{
    struct hooks *hooks = hooks_of(recorder);
    if (!ring_server_start())
        return false;
    hooks->reader_thread = reader_thread_start(hooks->ring, pid, command);
    if (hooks->reader_thread)
        reader_thread_set_server(hooks->reader_thread, serve_snapshot, hooks);
    return hooks->reader_thread;
}

static void finish(struct recorder *recorder)
{
    ring_server_finish();
    reader_thread_finish(hooks_of(recorder)->reader_thread);
}

static void destroy(struct recorder *recorder)
{
    struct hooks *hooks = hooks_of(recorder);
    ring_server_close();
    if (hooks->reader_thread)
        reader_thread_destroy(hooks->reader_thread);
    ring_unmap(hooks->ring);
    close(hooks->ring_fd);
    free(hooks);
}

static struct snapshot *snapshot(struct recorder *recorder, bool begin_lap)
{
    return reader_thread_snapshot(hooks_of(recorder)->reader_thread, begin_lap);
}

static void reset(struct recorder *recorder)
{
    reader_thread_reset(hooks_of(recorder)->reader_thread);
}

static void collect(struct recorder *recorder, bool collecting)
{
    reader_thread_collect(hooks_of(recorder)->reader_thread, collecting);
}

static bool script_is_stopped(struct recorder *recorder)
{
    return reader_thread_child_is_stopped(hooks_of(recorder)->reader_thread);
}

static unsigned interrupts(struct recorder *recorder)
{
    return hooks_of(recorder)->ring->interrupts;
}

static bool script_has_run(struct recorder *recorder, bool has_succeeded)
{
    (void)has_succeeded;
    return reader_thread_has_records(hooks_of(recorder)->reader_thread);
}

static const char *shortfall(struct recorder *recorder)
{
    const struct hooks *hooks = hooks_of(recorder);
    if (ring_server_missed())
        return ring_server_missed();
    if (hooks->ring->writer_pid || reader_thread_has_records(hooks->reader_thread))
        return NULL;
    return hooks->settings->exec ? "the command ran no Lua 5.4 that luatop could see; if Lua is "
                                   "built into it, try --pid or require \"luatop\""
                                 : "the interpreter ignored LUA_INIT_5_4, so nothing was profiled";
}

static const struct recorder_methods methods = {
    .start = start,
    .finish = finish,
    .destroy = destroy,
    .snapshot = snapshot,
    .reset = reset,
    .collect = collect,
    .script_is_stopped = script_is_stopped,
    .interrupts = interrupts,
    .script_has_run = script_has_run,
    .shortfall = shortfall,
};

struct recorder *recorder_for_hooks(const struct settings *settings, struct error *error)
{
    struct hooks *hooks = calloc(1, sizeof *hooks);
    struct ring *ring = hooks ? ring_create(&hooks->ring_fd) : NULL;
    if (ring)
        ring->any_state = settings->exec;
    if (!ring || !ring_server_open(ring, hooks->ring_fd)) {
        error_describe(error, EXIT_LUATOP_FAILED, "cannot start profiling: %s", strerror(errno));
        if (ring) {
            ring_unmap(ring);
            close(hooks->ring_fd);
        }
        free(hooks);
        return NULL;
    }
    ring->collecting = !settings->paused;
    ring->extras = (settings->mode == MODE_LINES ? EXTRA_LINES : 0) |
                   (settings->mode == MODE_OPCODES ? EXTRA_OPCODES : 0) |
                   (settings->memory ? EXTRA_MEMORY : 0);
    hooks->settings = settings;
    hooks->recorder.collecting = &ring->collecting;
    hooks->ring = ring;
    hooks->recorder.methods = &methods;
    return &hooks->recorder;
}
