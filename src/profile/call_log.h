/*
 * call_log.h - remembers where the time of a thread's open calls has gone, in case one proves slow.
 *
 * Each charge is appended to the thread's log, and a call notes how long the log was when it began.
 * All later entries are its own or its callees', so a call that ends has nothing to do. When the
 * log is full, the entries between two such marks are added up by call path.
 */
#ifndef LUATOP_PROFILE_CALL_LOG_H
#define LUATOP_PROFILE_CALL_LOG_H

#include "profile/paths.h"

enum {
    CALL_LOG_TREE_NODES = 40
};

struct call_log_entry {
    /*
     * Only the end of the node's path counts, as far up as the thread's first frame. So an entry
     * stays right when its coroutine is resumed from another place.
     */
    uint32_t node;
    uint32_t depth; /* the index of its frame; above a resumed thread's, the indexes go on */
    struct duration time;
    uint64_t suspended_ns;
};

/* Zeroed, it is empty. */
struct call_log {
    struct call_log_entry *entries;
    size_t count, capacity;
};

/* What adding up needs, for all logs. Zeroed, it is ready. */
struct call_log_index {
    uint32_t *places; /* by node, where its entry may be */
    size_t count, capacity;
};

/* The entries from `first` up to `end`, which were made while the frame at `depth` was open. */
struct call_log_range {
    size_t first, end;
    uint32_t depth;
};

/*
 * Adds up a range, and moves what is left down to `to`. Of too many paths, the smallest are folded
 * into their callers. Returns where the range now ends.
 */
size_t call_log_compact(struct call_log *log, struct call_log_range range, size_t to,
                        const struct paths *paths, struct call_log_index *index);

/*
 * Makes the tree of `call`, whose entries these are, and returns its size. A charge is only a fair
 * sample of the time, so the tree is scaled to the running, waiting and suspended parts of `call`.
 * What lies in `gc_function` then moves from the running part to the gc's.
 */
uint32_t call_log_read_tree(const struct call_log *log, struct call_log_range range,
                            const struct paths *paths, uint32_t gc_function, struct slow_call *call,
                            struct slow_node tree[CALL_LOG_TREE_NODES]);

#endif
