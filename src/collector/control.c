#include "collector/control.h"

#include "collector/hooks.h"
#include "collector/pause.h"
#include "collector/switches.h"
#include "collector/walk_sender.h"

/*
 * Makes the next event take the slow path, which ends the overhead. That event is usually the
 * return from the module's function, but inside a finalizer or a hook that return has no event.
 */
static void await_event(struct collector *collector)
{
    if (collector_stream(collector)->broken)
        collector_stop(collector);
    else
        ring_request(collector->ring, REQUEST_ATTENTION);
}

/* Whether the collector's ring is the calling thread's. A paused state's turn begins paused. */
static bool has_ring(struct collector *collector)
{
    if (collector->state <= COLLECTOR_STARTING || collector_is_current(collector))
        return collector->state != COLLECTOR_STOPPED && collector->ring;
    if (!switches_enter(collector))
        return false;
    stream_close(collector_stream(collector),
                 collector->state == COLLECTOR_COLLECTING ? collector->timing : TIMING_UNSEEN);
    return true;
}

static void begin_overhead(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (collector->state != COLLECTOR_COLLECTING || !switches_take_turn(collector))
        return;
    stream_open(collector_stream(collector));
    stream_make_room(collector_stream(collector), 0);
    await_event(collector);
}

static void start(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!has_ring(collector))
        return;
    collector_set_busy(collector, true);
    collector->ring->collecting = collector->was_started_by_script = true;
    if (collector->state == COLLECTOR_PAUSED || collector->state == COLLECTOR_WAKING) {
        pause_end(collector, L);
        await_event(collector);
    }
    collector_set_busy(collector, false);
}

static void stop(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!has_ring(collector))
        return;
    begin_overhead(L);
    collector->ring->collecting = false;
    if (collector->state != COLLECTOR_COLLECTING)
        return;
    hooks_check_all(collector);
    pause_begin(collector, L);
}

static void reset(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (collector->state <= COLLECTOR_STARTING || !has_ring(collector))
        return;
    struct stream *stream = collector_stream(collector);
    stream_open(stream);
    stream_make_room(stream, 0);
    switches_put_status(collector);
    stream_put(stream, RECORD_RESET, RECORD_RESET_PROOF);
    stream_close(stream,
                 collector->state == COLLECTOR_COLLECTING ? TIMING_OVERHEAD : TIMING_UNSEEN);
    functions_set_budgets(collector_functions(collector), BUDGET_INTERVALS);
    await_event(collector);
}

/* The calling function's frame. NULL where hooks do not see it, as in a finalizer. */
static const struct vm_frame *watched_caller(const struct collector *collector, const lua_State *L)
{
    const struct vm_frame *caller = vm_caller(vm_top_frame(L));
    const bool on_top = collector->state == COLLECTOR_COLLECTING &&
                        collector_is_current(collector) &&
                        stacks_has_on_top(&collector->stacks, caller);
    return on_top ? caller : NULL;
}

static uint32_t open_zone(lua_State *L, const char *name)
{
    struct collector *collector = *collector_slot(L);
    const struct vm_frame *caller = watched_caller(collector, L);
    if (!caller)
        return 0;
    struct stream *stream = collector_stream(collector);
    const enum timing timing = stream->timing;
    stream_open(stream);
    const uint32_t id =
        functions_zone(collector_functions(collector), stream, vm_record(caller), name);
    stream_put(stream, RECORD_ZONE, id);
    stream_close(stream, timing);
    return id;
}

static void close_zone(lua_State *L, uint32_t id)
{
    struct collector *collector = *collector_slot(L);
    if (!watched_caller(collector, L))
        return;
    struct stream *stream = collector_stream(collector);
    const enum timing timing = stream->timing;
    stream_open(stream);
    functions_announce_zone(collector_functions(collector), stream, id);
    stream_put(stream, RECORD_ZONE_END, id);
    stream_close(stream, timing);
}

static void hide(lua_State *L, lua_CFunction function)
{
    functions_hide(&(*collector_slot(L))->group->table, function);
}

static FILE *ask_for_snapshot(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    return has_ring(collector) ? ring_ask_for_snapshot(collector->ring, collector->group->link)
                               : NULL;
}

static void walk_heap(lua_State *L, bool for_holders)
{
    struct collector *collector = *collector_slot(L);
    enum timing timing;
    if (!(collector->extras & EXTRA_MEMORY) || !(for_holders || collector->in_pause) ||
        !walk_sender_open(collector, &timing))
        return;
    walk_sender_walk(collector, L, for_holders);
    walk_sender_close(collector, timing);
}

const struct control control_table = {
    CONTROL_VERSION,  start,     stop, reset, open_zone, close_zone, hide, begin_overhead,
    ask_for_snapshot, walk_heap,
};

const struct control *control_of(const lua_State *L)
{
    const struct collector *collector = *collector_slot(L);
    return collector ? collector->control : NULL;
}
