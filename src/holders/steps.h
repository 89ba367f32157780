/* steps.h - how each kind of reference reads in a path, and how well. */
#ifndef LUATOP_HOLDERS_STEPS_H
#define LUATOP_HOLDERS_STEPS_H

#include "holders/graph_state.h"
#include "holders/holders.h"

enum {
    STEPS_COST_LIMIT = 64, /* every cost is lower, and none is 0 */
    STEPS_TEXT_SIZE = 4 * WALK_LONGEST_NAME + 32,
};

struct step_form {
    const char *text; /* NULL if it is not shown; with a name, the table that has that as a key */
    uint8_t cost;     /* an object is listed under the path whose steps cost least */
    uint8_t kind;     /* enum holder_kind */
    bool is_part;     /* its target has no row, and counts in that of its dominator */
};

extern const struct step_form step_forms[STEP_COUNT];

/* The same for two references with the same step and the same text. */
uint64_t steps_hash(const struct graph *graph, struct reference reference);

/* Such as `listeners`, `["a key"]` or `(metatable)`, for a step that is shown. */
void steps_spell(const struct graph *graph, struct reference reference, char text[STEPS_TEXT_SIZE]);

#endif
