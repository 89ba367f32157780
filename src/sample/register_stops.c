#include "sample/register_stops.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    PROMPT_STOP_US = 300
};

const struct registers *register_stops_begin(struct register_stops *stops, pid_t tid,
                                             bool is_elsewhere)
{
    stops->asked_ns = clock_monotonic_ns();
    const enum stop_result result = thread_stop_begin(&stops->stop, tid, is_elsewhere);
    stops->since_ns = clock_monotonic_ns();
    stops->has_lost_thread |= result == STOP_LOST;
    stops->latest = result != STOP_BEGUN ? STOPPED_NEVER
                    : stops->since_ns - stops->asked_ns < PROMPT_STOP_US * NS_PER_US
                        ? STOPPED_PROMPTLY
                        : STOPPED_LATE;
    return result == STOP_BEGUN ? &stops->stop.registers : NULL;
}

void register_stops_end(struct register_stops *stops)
{
    stops->has_lost_thread |= !thread_stop_end(&stops->stop);
    const uint64_t now_ns = clock_monotonic_ns();
    stops->lengths.least_ns += now_ns - stops->since_ns;
    stops->lengths.most_ns += now_ns - stops->asked_ns;
    stops->count++;
}

struct stop_lengths register_stops_take_lengths(struct register_stops *stops)
{
    const struct stop_lengths lengths = stops->lengths;
    stops->lengths = (struct stop_lengths){ 0 };
    return lengths;
}

struct task_account register_stops_correct_account(const struct register_stops *stops,
                                                   struct task_account account)
{
    account.turns -= account.turns > stops->count ? stops->count : 0;
    return account;
}

struct task_switches register_stops_correct_switches(const struct register_stops *stops,
                                                     struct task_switches switches)
{
    switches.sleeps -= MIN(switches.sleeps, stops->count);
    return switches;
}
