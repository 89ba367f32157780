/* probe.h - takes one sample of one thread of the process, as a stack of the profile's functions.
 */
#ifndef LUATOP_SAMPLER_PROBE_H
#define LUATOP_SAMPLER_PROBE_H

#include "sampler/roster.h"
#include "sampler/tasks.h"

enum {
    PROBE_SITUATIONS = 1024
};

struct probe {
    struct finder finder;
    struct walk walk;
    uintptr_t main_thread; /* of the state that ran last; 0 before any did */
    struct heap_status heap;
    uint32_t *stack; /* outermost first; never empty after probe_identify */
    size_t depth, capacity;
    uint32_t sightings[PROBE_SITUATIONS]; /* of each situation, since a search there found news */
    bool is_in_doubt; /* set by the caller: search, however often that has been in vain */
    struct mirror mirror;
};

/* NULL when memory runs out. */
struct probe *probe_create(const struct task *task);
void probe_destroy(struct probe *probe);

/* Reads the stack. The thread should not run meanwhile. */
enum walk_result probe_read(struct probe *probe, bool is_asleep);

/* After a whole reading: fills in `stack`. False when memory runs out. */
bool probe_identify(struct probe *probe, struct roster *roster);

#endif
