/*
 * overhead [COLUMN]... - run time over plain Lua's, on each workload.
 *
 * Runs are interleaved, and the best of ROUNDS (default 4) counts. PEERS adds other profilers as
 * "NAME=COMMAND;NAME=COMMAND"; each command is given the script as its last argument. BENCH_LUA
 * (default 5.4) is the version of Lua.
 */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support.h"

#define EMPTY_HOOK(mask) \
    BENCH_LUA " -e 'package.loadlib(os.getenv \"EMPTY_HOOK\", \"empty_hook\")(" #mask ")'"
#define BATCH BENCH_LUATOP_ON_LUA " -b -o /dev/null"

enum {
    DEFAULT_ROUNDS = 4,
    MOST_COLUMNS = 24
};

struct contender {
    const char *name;
    const char *command;
    unsigned flags;
};

static const struct contender own[] = {
    { "empty", EMPTY_HOOK(3), 0 },
    { "batch", BATCH, 0 },
    { "screen", BENCH_LUATOP_ON_LUA " -n 1 -o /dev/fd/3", BENCH_SCREEN },
    { "one-core", BATCH, BENCH_ONE_CORE },
    { "paused", BATCH " --paused", 0 },
    { "lines", BATCH " --mode lines", 0 },
    { "opcodes", BATCH " --mode opcodes", 0 },
    { "memory", BATCH " --memory", 0 },
};

static size_t choose(struct contender chosen[MOST_COLUMNS], char *const names[])
{
    size_t count = 0;
    chosen[count++] = (struct contender){ "plain", BENCH_LUA, 0 };
    for (size_t i = 0; i < ARRAY_LENGTH(own); i++) {
        bool wanted = !*names;
        for (char *const *name = names; *name; name++)
            wanted |= strcmp(*name, own[i].name) == 0;
        if (wanted)
            chosen[count++] = own[i];
    }
    char *peers = getenv("PEERS");
    for (char *peer; count < MOST_COLUMNS && (peer = strsep(&peers, ";")) && *peer;) {
        const char *name = strsep(&peer, "=");
        if (!peer)
            bench_fail("PEERS takes NAME=COMMAND;NAME=COMMAND");
        chosen[count++] = (struct contender){ name, peer, 0 };
    }
    return count;
}

static void choose_empty_hook(const char *version)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/bench/%s/empty_hook.so", BUILD_DIR,
             strcmp(version, "5.4") == 0 ? "." : version);
    setenv("EMPTY_HOOK", path, true);
}

int main(int argc, char **argv)
{
    (void)argc;
    const char *version = bench_choose_lua();
    choose_empty_hook(version);
    const char *asked = getenv("ROUNDS");
    const long rounds = asked && *asked ? strtol(asked, NULL, 10) : DEFAULT_ROUNDS;
    struct contender chosen[MOST_COLUMNS];
    const size_t count = choose(chosen, argv + 1);
    printf("Run time over plain Lua %s's, best of %ld\n%-11s", version, rounds, "");
    for (size_t i = 0; i < count; i++)
        printf(" %9s", chosen[i].name);

    double log_sums[MOST_COLUMNS] = { 0 };
    unsigned measured = 0;
    for (size_t workload = 0; workload < BENCH_WORKLOADS; workload++) {
        if (!bench_can_run(bench_workloads[workload])) {
            printf("\n%-11s does not run on this Lua", bench_workloads[workload]);
            continue;
        }
        measured++;
        double best[MOST_COLUMNS] = { 0 };
        for (long round = 0; round < rounds; round++)
            for (size_t i = 0; i < count; i++) {
                const double seconds =
                    bench_time(chosen[i].flags, "exec %s '%s/workloads/%s.lua'", chosen[i].command,
                               BENCH_DIR, bench_workloads[workload]);
                best[i] = round == 0 ? seconds : fmin(best[i], seconds);
            }
        printf("\n%-11s %7.3f s", bench_workloads[workload], best[0]);
        for (size_t i = 1; i < count; i++) {
            printf(" %9.2f", best[i] / best[0]);
            log_sums[i] += log(best[i] / best[0]);
        }
    }
    printf("\n%-21s", "geometric mean");
    for (size_t i = 1; i < count; i++)
        printf(" %9.2f", exp(log_sums[i] / measured));
    puts("\n");
    return EXIT_SUCCESS;
}
