/*
 * open_call.h - one slow call, in the form in which the tree and the flame graph take call paths.
 *
 * It is a copy, so it stays open after the profile has dropped the call for slower ones.
 */
#ifndef LUATOP_UI_OPEN_CALL_H
#define LUATOP_UI_OPEN_CALL_H

#include "analysis/slow_cause.h"
#include "analysis/tree.h"

/* Path i of the call is node i + 1, beneath a root. Every weight is elapsed time. */
struct open_call {
    struct compared_call compared;
    struct slow_cause cause;
    struct node *nodes;
    size_t node_count;
    /* These have the same indexes. The last is weighed by the time blocked or suspended. */
    struct tree_node *tree, *usual_tree, *wait_tree;
    uint32_t cause_node;
};

/* NULL when memory runs out. */
struct open_call *open_call_new(const struct usual_index *index, const struct slow_call *slow);
void open_call_free(struct open_call *call);

/* Whether the coroutine was suspended with that node on top of its stack. */
bool open_call_is_suspended_at(const struct open_call *call, uint32_t node);

#endif
