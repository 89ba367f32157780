#include "trace/time_attribution.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/call_times.h"

#define MICROSECONDS(count) ((count)*NS_PER_US * COST_SCALE)

enum {
    /* With no tick for this long the reader is being starved, and a stamp stands in for one. */
    OVERDUE_US = 8000,
    /* A longer window may hold time off the processor, which only its closing stamp will show. */
    LONGEST_BUSY_WINDOW_US = 200,
    SHORT_INTERVAL_US = 1000, /* a stopwatch interval this short may well have no tick */
    SHORTEST_GAP_US = 150,    /* that is worth more ticks */
    USUAL_WINDOW_US = 50,
};

void time_attribution_free(struct time_attribution *attribution)
{
    hook_costs_free(&attribution->costs);
    free(attribution->gc_odds);
}

void time_attribution_take_tables(struct time_attribution *attribution,
                                  struct time_attribution *from)
{
    hook_costs_take_tables(&attribution->costs, &from->costs);
    attribution->gc_odds = from->gc_odds;
    attribution->gc_odds_count = from->gc_odds_count;
    attribution->gc_odds_capacity = from->gc_odds_capacity;
    from->gc_odds = NULL;
    from->gc_odds_count = from->gc_odds_capacity = 0;
}

void time_attribution_reset(struct time_attribution *attribution)
{
    hook_costs_reset(&attribution->costs);
    off_cpu_skip(&attribution->off_cpu, attribution->open);
    attribution->last_wait = (struct charged_path){ 0 };
    attribution->off_cpu.used = 0;
    attribution->ticks = (struct gc_ticks){ .odds = attribution->ticks.odds };
    attribution->lengths.longest_gap = 0;
    attribution->last_finalizer.depth = 0;
    attribution->pause_wait = 0;
    attribution->unattributed = 0;
    attribution->open = attribution->unattributed_wait = attribution->freeing = 0;
    attribution->overhead = attribution->preempted = 0;
}

static uint64_t time_of(const struct time_attribution *attribution, uint64_t clock_units)
{
    __extension__ typedef unsigned __int128 wide;
    const wide time = (wide)clock_units * attribution->rate / (CLOCK_RATE_ONE / COST_SCALE);
    return time < INT64_MAX / 4 ? (uint64_t)time : 0;
}

void time_attribution_set_costs(struct time_attribution *attribution,
                                const struct costs_message *message)
{
    for (size_t i = 0; i < COST_COUNT; i++)
        attribution->costs.halves[i] = time_of(attribution, message->costs[i]) / COST_SCALE / 2;
}

static uint64_t less(uint64_t time, uint64_t part)
{
    return time > part ? time - part : 0;
}

uint64_t time_attribution_moment(const struct time_attribution *attribution)
{
    __extension__ typedef unsigned __int128 wide;
    const wide ns = (wide)less(attribution->last_reading, attribution->origin) * attribution->rate /
                    CLOCK_RATE_ONE;
    return (uint64_t)MIN(ns, INT64_MAX / 4);
}

static struct duration duration_of(uint64_t running, uint64_t waiting)
{
    const uint64_t wait_ns = (waiting + COST_SCALE / 2) / COST_SCALE;
    return (struct duration){ (running + COST_SCALE / 2) / COST_SCALE + wait_ns, wait_ns };
}

static struct frame *running_frame(const struct time_attribution *attribution,
                                   struct profile *profile)
{
    return attribution->frames_gone
               ? accumulator_frame_beneath(&profile->accumulator, attribution->frames_gone)
               : profile->accumulator.track.top;
}

static uint64_t gc_overhead(struct time_attribution *attribution, const struct profile *profile,
                            const struct gc_status *gc, uint64_t running)
{
    const bool runs_lua = gc->depth > 0 && gc->finalizer[gc->depth - 1] >= FUNCTION_FIRST_REAL &&
                          !profile->accumulator.functions[gc->finalizer[gc->depth - 1]].is_c;
    return runs_lua ? hook_costs_in_finalizer(&attribution->costs, running)
                    : hook_costs_subtract(&attribution->freeing, running);
}

/* Charges the running frame, or with `gc` the gc or a finalizer beneath it. */
static void charge(struct time_attribution *attribution, struct profile *profile,
                   const struct gc_status *gc, uint64_t running, uint64_t waiting)
{
    struct frame *frame = running_frame(attribution, profile);
    const bool is_gc = gc && gc->is_in_gc && frame == profile->accumulator.track.top;
    /* With no function running, only a finalizer counts, such as one that lua_close calls. */
    if ((frame->function == FUNCTION_ROOT && !(is_gc && gc->depth)) || running + waiting == 0)
        return;
    const uint64_t overhead = is_gc ? gc_overhead(attribution, profile, gc, running)
                                    : hook_costs_overhead(&attribution->costs, frame, running);
    attribution->overhead += overhead;
    attribution->pause_wait += is_gc ? waiting : 0;
    const struct duration time = duration_of(running - overhead, waiting);
    if (waiting && !is_gc)
        attribution->last_wait = (struct charged_path){ frame->function, frame->node };
    if (is_gc) {
        profile_charge_gc(profile, gc->finalizer, gc->depth, time);
        call_times_note_gc(&profile->accumulator, duration_of(running, waiting).ns);
    } else {
        charges_add(&profile->accumulator, frame, time);
    }
}

void time_attribution_charge_step(struct time_attribution *attribution, struct profile *profile)
{
    struct frame *top = profile->accumulator.track.top;
    struct step_time *row = &attribution->costs.tables.rows[top->step];
    if (time_attribution_is_paused(attribution)) {
        row->due = 0;
    } else if (row->due <= attribution->overhead) {
        const uint64_t time = step_time_take_due(row, &attribution->costs.random);
        attribution->overhead -= time;
        charges_add(&profile->accumulator, top, duration_of(time, 0));
    }
}

static uint64_t part_of(uint64_t time, uint64_t weight, uint64_t total_weight)
{
    return weight == total_weight
               ? time
               : (uint64_t)((double)time * (double)weight / (double)total_weight);
}

/* Shares time among the places that the held ticks found. The gc itself never blocks. */
static void charge_places(struct time_attribution *attribution, struct profile *profile,
                          uint64_t running, uint64_t waiting)
{
    const struct gc_ticks *ticks = &attribution->ticks;
    uint64_t weight_left = 0;
    for (size_t i = 0; i < ticks->count; i++)
        weight_left += ticks->places[i].weight;
    const uint64_t total_weight = weight_left, all_waiting = waiting;
    for (const struct gc_place *place = ticks->places; place < ticks->places + ticks->count;
         place++) {
        const uint64_t ran = MIN(part_of(running, place->weight, weight_left), running);
        const uint64_t waited =
            place->status.depth ? MIN(part_of(all_waiting, place->weight, total_weight), waiting)
                                : 0;
        charge(attribution, profile, &place->status, ran, waited);
        running -= ran;
        waiting -= waited;
        weight_left -= place->weight;
    }
    /*
     * Ticks are rare while the script sleeps, so the end of a finalizer's wait may have none. Lua
     * code can wait in no other way.
     */
    const uint32_t function = running_frame(attribution, profile)->function;
    if (attribution->last_finalizer.depth &&
        (ticks->count == 0 || !profile->accumulator.functions[function].is_c)) {
        charge(attribution, profile, &attribution->last_finalizer, 0, waiting);
        waiting = 0;
    }
    charge(attribution, profile, NULL, running, waiting);
}

/* Forgets the held ticks, unless some of their time is undecided. */
static void release_ticks(struct time_attribution *attribution, struct profile *profile,
                          const struct interval_split *split)
{
    const uint64_t absent = split->preempted + split->repaid + split->overhead + split->stopped;
    const uint64_t pause =
        gc_ticks_clear(&attribution->ticks, attribution->open, absent, split->undecided);
    attribution->first_tick = 0;
    attribution->latest_tick = split->undecided;
    const uint64_t waited = attribution->pause_wait;
    if (attribution->ticks.pause_ticks == 0)
        attribution->pause_wait = 0;
    if (!profile->gc_function)
        return;
    charges_note_call(&profile->accumulator, profile->gc_function,
                      duration_of(less(pause, waited), waited));
    profile->run.gc_bound_ns = attribution->ticks.unresolved / COST_SCALE;
}

/* Charges all unattributed time but for `kept`. The first tick stands for what came before it. */
static void charge_unattributed(struct time_attribution *attribution, struct profile *profile,
                                int64_t kept)
{
    struct gc_ticks *ticks = &attribution->ticks;
    if (attribution->unattributed <= kept)
        return;
    const uint64_t time = (uint64_t)(attribution->unattributed - kept);
    attribution->unattributed = kept;
    if (ticks->count)
        ticks->places[ticks->first].weight += less(time, attribution->latest_tick);
    charge_places(attribution, profile, time, 0);
}

/*
 * Adds the time since the last reading to the open interval, unless it is not profiled. A reading
 * that is earlier than the last, as one from another processor may be, counts as no time.
 */
static void advance(struct time_attribution *attribution, uint64_t now)
{
    if (now <= attribution->last_reading)
        return;
    const uint64_t time = time_of(attribution, now - attribution->last_reading);
    if (time_attribution_is_paused(attribution) || attribution->hook_lost)
        off_cpu_skip(&attribution->off_cpu, time);
    else
        attribution->open += time;
    attribution->last_reading = now;
}

void time_attribution_tick(struct time_attribution *attribution, uint64_t now,
                           const struct gc_status *gc)
{
    const uint64_t period = time_of(attribution, less(now, attribution->last_tick));
    attribution->last_tick = now;
    advance(attribution, now);
    if (attribution->ticks.count == 0) {
        attribution->first_tick = attribution->open;
        attribution->first_tick_at = now;
        attribution->latest_tick = 0;
    }
    gc_ticks_add(&attribution->ticks, gc, attribution->open - attribution->latest_tick, period);
    attribution->latest_tick = attribution->open;
    if (attribution->ticks.pause_ticks == 1)
        attribution->pause_wait = 0;
    if (gc->depth)
        attribution->last_finalizer = *gc;
}

void time_attribution_end_silence(struct time_attribution *attribution, struct profile *profile)
{
    attribution->off_cpu.was_asleep = false;
    attribution->last_finalizer.depth = 0;
    if (attribution->ticks.count == 0 || attribution->timing == TIMING_STOPWATCH)
        return;
    /* The open window is charged in advance, and its stamp then makes up for that. */
    if (attribution->timing == TIMING_TICKS)
        charge_unattributed(
            attribution, profile,
            -(int64_t)MIN(attribution->latest_tick, MICROSECONDS(LONGEST_BUSY_WINDOW_US)));
    release_ticks(attribution, profile, &(struct interval_split){ 0 });
}

/* NULL without memory. */
static struct gc_odds *odds_of(struct time_attribution *attribution, uint32_t function)
{
    if (!array_reserve(attribution->gc_odds, attribution->gc_odds_capacity, (size_t)function + 1))
        return NULL;
    while (attribution->gc_odds_count <= function)
        attribution->gc_odds[attribution->gc_odds_count++] = (struct gc_odds){ 0 };
    return &attribution->gc_odds[function];
}

static void settle_stopwatch(struct time_attribution *attribution, struct profile *profile,
                             struct interval_split split, bool gc_ran)
{
    struct gc_ticks *ticks = &attribution->ticks;
    struct frame *frame = running_frame(attribution, profile);
    const struct duration length =
        duration_of(hook_costs_plain_length(&attribution->costs, split.running), split.waiting);
    attribution->costs.silence = split.running;
    charges_measure(&profile->accumulator, frame, length, length, true);
    call_times_begin(&profile->accumulator, frame, duration_of(attribution->open, 0).ns);

    struct gc_odds *odds =
        gc_ran && profile->contents & CONTENT_GC ? odds_of(attribution, frame->function) : NULL;
    if (ticks->count) {
        ticks->places[ticks->latest].weight += attribution->open - attribution->latest_tick;
        if (odds && attribution->open < MICROSECONDS(SHORT_INTERVAL_US))
            gc_ticks_learn(ticks, odds);
    } else if (odds) {
        const uint64_t in_gc = (uint64_t)((double)split.running * gc_ticks_estimate(ticks, *odds));
        charge(attribution, profile, &(struct gc_status){ .is_in_gc = true }, in_gc, 0);
        split.running -= in_gc;
    }
    charge_places(attribution, profile, split.running, split.waiting);
}

/* With `follows_event`, the stamp came after the event that ended the window's last silence. */
static void measure_window(struct time_attribution *attribution, struct profile *profile,
                           const struct window *window, uint64_t waiting, bool follows_event)
{
    struct accumulator *accumulator = &profile->accumulator;
    struct frame *frame = running_frame(attribution, profile);
    const bool is_located = !follows_event && (window->has_tick || window->words == 0);
    const uint64_t found =
        call_lengths_find_gap(&attribution->lengths, window, MICROSECONDS(SHORTEST_GAP_US));
    const uint64_t gap = is_located ? found : 0;
    const uint64_t running =
        MAX(hook_costs_plain_length(&attribution->costs, window->running), gap);
    attribution->costs.silence = gap;
    if (follows_event && !(frame->flags & FRAME_IS_MEASURED))
        frame--; /* its call has only just begun */
    charges_measure(accumulator, frame, duration_of(running, waiting),
                    duration_of(gap, is_located ? waiting : 0), is_located && window->words == 0);
    /*
     * A call's end is taken to be at the last stamp within it. To make up for that, its start is at
     * the last stamp before it, unless the window is long for a reason that may lie before the
     * call.
     */
    const uint64_t usual = MICROSECONDS(USUAL_WINDOW_US);
    const uint64_t since = is_located ? less(attribution->open, less(window->running, gap + usual))
                                      : MIN(attribution->open, usual);
    call_times_begin(accumulator, frame, duration_of(since, 0).ns);
    accumulator->max_bound_ns =
        MAX(accumulator->max_bound_ns, duration_of(running - gap, 0).ns + SHORTEST_KNOWN_MAX_NS);
}

/* A stamp that stands in for a tick cannot see the gc, so that gets its usual part. */
static void estimate_unattributed_gc(struct time_attribution *attribution, struct profile *profile)
{
    const struct gc_ticks *ticks = &attribution->ticks;
    if (attribution->unattributed <= 0 || !(profile->contents & CONTENT_GC))
        return;
    const uint64_t in_gc = (uint64_t)((double)attribution->unattributed *
                                      gc_ticks_estimate(ticks, ticks->window_odds));
    charge(attribution, profile, &(struct gc_status){ .is_in_gc = true }, in_gc, 0);
    attribution->unattributed -= (int64_t)in_gc;
}

static void settle_window(struct time_attribution *attribution, struct profile *profile,
                          struct interval_split split, const struct interval_end *end,
                          bool follows_event)
{
    const uint64_t off = attribution->open - split.running;
    const struct window window = {
        .words = end->word - attribution->began_at_word,
        .running = split.running,
        .after_tick = less(attribution->open - attribution->first_tick, off),
        .has_tick = attribution->ticks.count > 0,
        .gc_ran = end->gc_ran,
    };
    const uint64_t excess = call_lengths_excess(&attribution->lengths, &window);
    measure_window(attribution, profile, &window, split.waiting, follows_event);
    attribution->unattributed += (int64_t)split.running - (int64_t)split.earlier;
    attribution->unattributed_wait += split.waiting;

    if (window.gc_ran && window.has_tick)
        gc_ticks_learn(&attribution->ticks, &attribution->ticks.window_odds);

    const bool is_overdue = attribution->unattributed_wait > MICROSECONDS(OVERDUE_US);
    if (follows_event)
        return;
    const bool is_located = window.has_tick || window.words == 0;
    if (is_overdue && !is_located && attribution->last_wait.function != FUNCTION_ROOT) {
        charges_add_late(&profile->accumulator, attribution->last_wait,
                         duration_of(0, attribution->unattributed_wait));
        attribution->unattributed_wait = 0;
    } else if (split.waiting && (is_located || is_overdue)) {
        /* A tick in a call that blocks says nothing of the running time before that call. */
        attribution->unattributed -= (int64_t)excess;
        charge_places(attribution, profile, excess, attribution->unattributed_wait);
        attribution->unattributed_wait = 0;
    } else if (window.has_tick && !attribution->idle) {
        charge_unattributed(attribution, profile,
                            (int64_t)less(attribution->open - attribution->latest_tick, off));
    } else if (attribution->idle || attribution->unattributed > (int64_t)MICROSECONDS(OVERDUE_US)) {
        if (window.gc_ran && !window.has_tick)
            estimate_unattributed_gc(attribution, profile);
        charge_unattributed(attribution, profile, 0);
    }
}

/* Lua code waits only within a C function. */
static enum blocking blocking_of(const struct time_attribution *attribution,
                                 struct profile *profile)
{
    const struct gc_ticks *ticks = &attribution->ticks;
    const struct gc_status *gc = &attribution->last_finalizer;
    const uint32_t index =
        gc->depth ? gc->finalizer[gc->depth - 1] : running_frame(attribution, profile)->function;
    const struct function_totals *function = &profile->accumulator.functions[index];
    if (attribution->timing == TIMING_OVERHEAD)
        return BLOCKING_FOR_LUATOP;
    /* In a window that has no tick, any function may have run. */
    if ((attribution->timing == TIMING_TICKS && ticks->count == 0) || index < FUNCTION_FIRST_REAL)
        return BLOCKING_POSSIBLE;
    if (!function->is_c) /* but a finalizer's calls have no events */
        return gc->depth ? BLOCKING_POSSIBLE : BLOCKING_NEVER;
    return function->excl.wait_ns ? BLOCKING_SEEN : BLOCKING_POSSIBLE;
}

static void settle(struct time_attribution *attribution, struct profile *profile,
                   const struct interval_end *end, bool follows_event)
{
    const bool is_window = attribution->timing == TIMING_TICKS;
    const struct interval_split split = off_cpu_split(
        &attribution->off_cpu, attribution->open,
        is_window ? (uint64_t)MAX(attribution->unattributed, 0) : 0, end->cpu,
        end->cpu.kind == READING_NONE ? BLOCKING_NEVER : blocking_of(attribution, profile));
    attribution->overhead += split.overhead;
    attribution->preempted += split.preempted;
    call_times_advance(&profile->accumulator, time_attribution_moment(attribution),
                       split.stopped / COST_SCALE, (split.preempted + split.repaid) / COST_SCALE);
    call_times_note_running(&profile->accumulator, running_frame(attribution, profile));
    if (split.repaid)
        charges_add_late(&profile->accumulator, attribution->last_wait,
                         duration_of(0, split.repaid));
    if (attribution->timing == TIMING_STOPWATCH)
        settle_stopwatch(attribution, profile, split, end->gc_ran);
    else if (is_window)
        settle_window(attribution, profile, split, end, follows_event);
    else
        attribution->overhead += split.running + split.waiting;
    if (attribution->ticks.count || attribution->ticks.pause_ticks)
        release_ticks(attribution, profile, &split);
    attribution->open = split.undecided;
    attribution->began_at_word = end->word;
    hook_costs_begin_interval(&attribution->costs);
}

void time_attribution_stamp(struct time_attribution *attribution, struct profile *profile,
                            const struct interval_end *end, enum timing next)
{
    /* Half of a stamp's cost falls on each side of it. */
    struct hook_costs *costs = &attribution->costs;
    const uint64_t half_cost = costs->halves[COST_STAMP];
    if (attribution->timing == TIMING_STOPWATCH)
        hook_costs_add(costs, hook_costs_pending(costs, profile->accumulator.track.top),
                       2 * half_cost);
    if (attribution->timing == TIMING_TICKS || next == TIMING_TICKS) {
        attribution->unattributed -= (int64_t)half_cost;
        attribution->overhead += half_cost;
    }
    /*
     * A tick that came after the stamp found the hook reading the CPU clock. On a shared processor
     * that call often lets an overdue reader in, so such ticks are no fair sample.
     */
    if (attribution->ticks.count && attribution->first_tick_at > end->now)
        attribution->ticks.count = 0;
    advance(attribution, end->now);
    settle(attribution, profile, end,
           next == TIMING_STOPWATCH && end->word != attribution->began_at_word);
    attribution->off_cpu.was_asleep = false;
    attribution->last_finalizer.depth = 0;
    attribution->timing = next;
    if (next == TIMING_UNSEEN) {
        attribution->pause_pending = false;
        call_times_note_pause(&profile->accumulator);
    }
}

void time_attribution_settle(struct time_attribution *attribution, struct profile *profile,
                             uint64_t word, struct cpu_reading cpu)
{
    settle(attribution, profile, &(struct interval_end){ .word = word, .cpu = cpu }, false);
}
