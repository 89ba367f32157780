/* stack_reader.h - takes one sample of one thread of the process, as a stack of the profile's
 * functions.
 */
#ifndef LUATOP_SAMPLE_STACK_READER_H
#define LUATOP_SAMPLE_STACK_READER_H

#include "os/tasks.h"
#include "sample/function_ids.h"

enum {
    PROBE_SITUATIONS = 1024
};

struct probe_search {
    uint32_t *sightings; /* of the situation that calls for it; NULL if none does */
    struct finder_query query;
};

struct probe {
    struct finder finder;
    struct walk walk;
    uintptr_t main_thread; /* of the state that ran last; 0 before any did */
    struct heap_status heap;
    uint32_t *stack; /* outermost first; never empty after probe_identify */
    size_t depth, capacity;
    bool has_changed;                     /* the stack is not that of the reading before */
    uint32_t sightings[PROBE_SITUATIONS]; /* of each situation, since a search there found news */
    bool is_in_doubt;         /* set by the caller: search, however often that has been in vain */
    bool has_met_strangers;   /* a search has seen a thread that the walk did not explain */
    struct probe_search owed; /* by the last glance */
    struct mirror mirror, code_mirror; /* for the walk, and for what may be read after it */
};

/* NULL when memory runs out. */
struct probe *probe_create(const struct task *task);
void probe_destroy(struct probe *probe);

/* Does, while the thread runs, what would otherwise make the first reading slow. */
void probe_warm_up(struct probe *probe);

/* Reads the stack. The thread should not run meanwhile. */
enum walk_result probe_read(struct probe *probe, bool is_asleep);

/* The same for a thread that is at work, but it may leave a search to probe_has_missed. */
enum walk_result probe_glance(struct probe *probe);

/* After a glance, while the thread may run: whether that has overlooked a coroutine. */
bool probe_has_missed(struct probe *probe);

/* After a whole reading: fills in `stack`. WALK_TORN if code on it has been freed since. */
enum walk_result probe_identify(struct probe *probe, struct roster *roster);

#endif
