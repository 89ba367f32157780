/*
 * control.h - what a script can tell its state's collector, through the module.
 *
 * The module carries a copy of the collector's code, but under the command the state's collector
 * belongs to another copy, with other hook functions. So the module calls through this table.
 * Everything in it is called from a hidden C function, and does nothing once the collector stops.
 */
#ifndef LUATOP_COLLECTOR_CONTROL_H
#define LUATOP_COLLECTOR_CONTROL_H

#include <stdint.h>
#include <stdio.h>

#include "vm/api.h"

/* The number grows whenever the table changes between two releases. */
#define CONTROL_VERSION PACKAGE_VERSION "+3"

struct control {
    const char *version; /* first in every release; use the rest only if the versions match */
    void (*start)(lua_State *L);
    void (*stop)(lua_State *L);
    void (*reset)(lua_State *L);
    /* The zone's id, which close_zone takes; 0 if none was opened. */
    uint32_t (*open_zone)(lua_State *L, const char *name);
    void (*close_zone)(lua_State *L, uint32_t id);
    /* Leaves a function's calls out of the profile. */
    void (*hide)(lua_State *L, lua_CFunction function);
    /* No function pays for the time until the calling C function returns. */
    void (*begin_overhead)(lua_State *L);
    /* As ring_ask_for_snapshot; NULL too once the collector has stopped. */
    FILE *(*ask_for_snapshot)(lua_State *L);
    /*
     * If allocations are tracked, sends the reader the state's heap for its holders. If those are
     * not wanted, only a state that has stopped collecting sends it, as the census of its run's
     * end.
     */
    void (*walk_heap)(lua_State *L, bool for_holders);
};

/* The table of this copy of the collector's code. */
extern const struct control control_table;

/* The table of the copy that made the state's collector; NULL if the state has no collector. */
const struct control *control_of(const lua_State *L);

#endif
