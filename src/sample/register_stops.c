#include "sample/register_stops.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    PROMPT_STOP_US = 300
};

const struct registers *register_stops_begin(struct register_stops *stops, pid_t tid,
                                             bool is_elsewhere)
{
    const uint64_t asked_ns = clock_monotonic_ns();
    const enum stop_result result = thread_stop_begin(&stops->stop, tid, is_elsewhere);
    stops->since_ns = clock_monotonic_ns();
    stops->has_lost_thread |= result == STOP_LOST;
    stops->latest = result != STOP_BEGUN                                      ? STOPPED_NEVER
                    : stops->since_ns - asked_ns < PROMPT_STOP_US * NS_PER_US ? STOPPED_PROMPTLY
                                                                              : STOPPED_LATE;
    return result == STOP_BEGUN ? &stops->stop.registers : NULL;
}

void register_stops_end(struct register_stops *stops)
{
    stops->latest_ns = clock_monotonic_ns() - stops->since_ns;
    stops->stopped_ns += stops->latest_ns;
    stops->count++;
    stops->has_lost_thread |= !thread_stop_end(&stops->stop);
}

uint64_t register_stops_take_latest_ns(struct register_stops *stops)
{
    const uint64_t ns = stops->latest_ns;
    stops->latest_ns = 0;
    return ns;
}

struct task_account register_stops_correct_account(const struct register_stops *stops,
                                                   struct task_account account)
{
    if (account.turns <= stops->count)
        return account;
    return (struct task_account){ account.cpu_ns, account.delay_ns + stops->stopped_ns,
                                  account.turns - stops->count };
}

struct task_switches register_stops_correct_switches(const struct register_stops *stops,
                                                     struct task_switches switches)
{
    switches.sleeps -= MIN(switches.sleeps, stops->count);
    return switches;
}
