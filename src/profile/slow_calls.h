/*
 * slow_calls.h - a bounded record of each function's longest calls.
 *
 * A function has room for a few dozen, and a call gives way only to a longer one of the same
 * function. Once the whole record is full, the call goes whose time is least when divided by how
 * many its function has there. So a function that is often slow cannot push out another's rare
 * hitch.
 */
#ifndef LUATOP_PROFILE_SLOW_CALLS_H
#define LUATOP_PROFILE_SLOW_CALLS_H

#include "profile/call_log.h"

enum {
    SLOW_CALLS_PER_FUNCTION = 32,
    SLOW_CALLS_LIMIT = 1024,
};

struct kept_call {
    struct slow_call call; /* its `track` is an id */
    uint32_t thread;       /* a serial */
    uint32_t group;        /* its function's place in `groups` */
    uint64_t serial;       /* in the order in which calls ended */
    struct slow_node *tree;
};

/* The calls that one function has in the record. */
struct slow_group {
    uint32_t count;
    uint64_t shortest_ns;
};

/* Zeroed, it is empty. */
struct slow_calls {
    struct kept_call *items;
    size_t count, capacity;
    struct map groups_by_function;
    struct slow_group *groups;
    size_t group_capacity;
    uint64_t last_serial;
    uint64_t least_worth; /* of any call, when the record was last found full */
};

/* Leaves it empty. */
void slow_calls_free(struct slow_calls *calls);

/* Whether a call would be kept. It is quick, unlike making the call's tree. */
bool slow_calls_wants(const struct slow_calls *calls, uint32_t function, uint64_t elapsed_ns);

/* `tree` has `call->node_count` nodes. Without memory the call is left out. */
void slow_calls_add(struct slow_calls *calls, const struct slow_call *call, uint32_t thread,
                    const struct slow_node *tree);

/* The snapshot has its functions. The tracks are left as ids. False when memory runs out. */
bool slow_calls_read(const struct slow_calls *calls, struct snapshot *snapshot);

#endif
