#include "trace/gc_ticks.h"

#include <string.h>
#include <sys/param.h>

static bool is_same_place(const struct gc_status *left, const struct gc_status *right)
{
    return left->is_in_gc == right->is_in_gc && left->depth == right->depth &&
           memcmp(left->finalizer, right->finalizer, left->depth * sizeof *left->finalizer) == 0;
}

static size_t find_place(const struct gc_ticks *ticks, const struct gc_status *status)
{
    size_t index = 0;
    while (index < ticks->count && !is_same_place(&ticks->places[index].status, status))
        index++;
    return index;
}

/*
 * A pause begins at an unknown moment before its first tick, and ends at one after its last. The
 * two ends together are taken to be one period long, though no longer than the rest.
 */
static void follow_pause(struct gc_ticks *ticks, const struct gc_status *status, uint64_t period)
{
    struct gc_pause *pause = &ticks->pause;
    const uint64_t absent = ticks->absent;
    ticks->absent = 0;
    if (!status->is_in_gc || status->step != ticks->step) {
        ticks->step = status->step;
        ticks->pause_ticks = 0;
        *pause = (struct gc_pause){ 0 };
    }
    if (!status->is_in_gc)
        return;
    if (ticks->pause_ticks++ == 0) {
        pause->shortest_period = period;
        ticks->unresolved = MAX(ticks->unresolved, 2 * period);
        return;
    }
    pause->held += period - MIN(period, absent);
    pause->shortest_period = MIN(pause->shortest_period, period);
    if (pause->settled + pause->held > ticks->longest.settled + ticks->longest.held)
        ticks->longest = *pause;
}

void gc_ticks_add(struct gc_ticks *ticks, const struct gc_status *status, uint64_t weight,
                  uint64_t period)
{
    /* The last two places are kept for the script and the gc, so that there is room for those. */
    struct gc_status kept = *status;
    if (find_place(ticks, status) == ticks->count && ticks->count >= GC_MOST_PLACES - 2)
        kept.depth = 0;
    ticks->latest = find_place(ticks, &kept);
    if (ticks->count == 0)
        ticks->first = ticks->latest;
    if (ticks->latest == ticks->count)
        ticks->places[ticks->count++] = (struct gc_place){ kept, 0 };
    ticks->places[ticks->latest].weight += weight;
    follow_pause(ticks, status, period);
}

/* An absence is taken to lie within the pause, since one pause too long would be the longest. */
static uint64_t settle_pause(struct gc_pause *pause, uint64_t absent, uint64_t undecided)
{
    const uint64_t present = pause->held - MIN(pause->held, absent);
    pause->held = MIN(present, undecided);
    pause->settled += present - pause->held;
    return pause->settled + MIN(pause->settled, pause->shortest_period);
}

uint64_t gc_ticks_clear(struct gc_ticks *ticks, uint64_t open, uint64_t absent, uint64_t undecided)
{
    if (ticks->count == 0 || ticks->pause_ticks > 1)
        ticks->absent += absent - MIN(absent, ticks->pause.held);
    const uint64_t latest = settle_pause(&ticks->pause, absent, undecided);
    const uint64_t longest = settle_pause(&ticks->longest, absent, undecided);
    if (!ticks->longest.held)
        ticks->longest.settled = 0;
    const double kept = (double)undecided / ((double)open + 1);
    ticks->count = undecided ? ticks->count : 0;
    for (size_t i = 0; i < ticks->count; i++)
        ticks->places[i].weight = (uint64_t)((double)ticks->places[i].weight * kept);
    return MAX(latest, longest);
}

void gc_ticks_learn(struct gc_ticks *ticks, struct gc_odds *of_function)
{
    const bool in_gc = ticks->places[ticks->first].status.is_in_gc;
    of_function->ticks++;
    of_function->in_gc += in_gc;
    ticks->odds.ticks++;
    ticks->odds.in_gc += in_gc;
}

/* A function's own odds start from those of all functions, and those from one half. */
double gc_ticks_estimate(const struct gc_ticks *ticks, struct gc_odds of_function)
{
    const double general = (ticks->odds.in_gc + 1.0) / (ticks->odds.ticks + 2.0);
    return (of_function.in_gc + general) / (of_function.ticks + 1.0);
}
