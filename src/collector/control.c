#include "collector/control.h"

#include "collector/hooks.h"
#include "collector/pause.h"

/* From a finalizer or a hook the return has no event, so the next one must take the slow path. */
static void await_event(struct collector *collector)
{
    if (collector->stream.broken)
        collector_stop(collector);
    else
        ring_request(collector->stream.ring, REQUEST_ATTENTION);
}

static void begin_overhead(struct collector *collector)
{
    if (collector->state != COLLECTOR_COLLECTING)
        return;
    stream_open(&collector->stream);
    stream_make_room(&collector->stream, 0);
    await_event(collector);
}

static void start(struct collector *collector, lua_State *L)
{
    if (collector->state == COLLECTOR_STOPPED)
        return;
    collector_set_busy(collector, true);
    collector->stream.ring->collecting = true;
    if (collector->state == COLLECTOR_PAUSED || collector->state == COLLECTOR_WAKING) {
        pause_end(collector, L);
        await_event(collector);
    }
    collector_set_busy(collector, false);
}

static void stop(struct collector *collector)
{
    if (collector->state == COLLECTOR_STOPPED)
        return;
    begin_overhead(collector);
    collector->stream.ring->collecting = false;
    if (collector->state != COLLECTOR_COLLECTING)
        return;
    hooks_check_all(collector);
    pause_begin(collector);
}

static void reset(struct collector *collector)
{
    if (collector->state <= COLLECTOR_STARTING)
        return;
    struct stream *stream = &collector->stream;
    stream_open(stream);
    stream_make_room(stream, 0);
    stream_put(stream, RECORD_RESET, RECORD_RESET_PROOF);
    stream_close(stream,
                 collector->state == COLLECTOR_COLLECTING ? TIMING_OVERHEAD : TIMING_UNSEEN);
    functions_set_budgets(&collector->functions, BUDGET_INTERVALS);
    await_event(collector);
}

/* The caller's frame if it is on top of the mirror, as it is unless hooks cannot see it. */
static const struct vm_frame *watched_caller(const struct collector *collector, const lua_State *L)
{
    const struct vm_frame *caller = vm_thread(L)->frame->previous;
    const bool on_top = collector->state == COLLECTOR_COLLECTING &&
                        !stacks_is_empty(&collector->stacks) &&
                        stacks_frame(*collector->stacks.position.top) == caller;
    return on_top ? caller : NULL;
}

static uint32_t open_zone(struct collector *collector, lua_State *L, const char *name)
{
    const struct vm_frame *caller = watched_caller(collector, L);
    if (!caller)
        return 0;
    struct stream *stream = &collector->stream;
    const enum timing timing = stream->timing;
    stream_open(stream);
    const uint32_t id = functions_zone(&collector->functions, stream, L, caller, name);
    stream_put(stream, RECORD_ZONE, id);
    stream_close(stream, timing);
    return id;
}

static void close_zone(struct collector *collector, lua_State *L, uint32_t id)
{
    if (!watched_caller(collector, L))
        return;
    struct stream *stream = &collector->stream;
    const enum timing timing = stream->timing;
    stream_open(stream);
    stream_put(stream, RECORD_ZONE_END, id);
    stream_close(stream, timing);
}

const struct control control = {
    PACKAGE_VERSION, start, stop, reset, open_zone, close_zone, begin_overhead,
};
