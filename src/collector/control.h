/*
 * control.h - what a script can tell its own collector, through the module.
 *
 * The module carries a copy of the collector's code, but under the command the state's collector
 * belongs to another copy, with other hook functions. So the module calls through this table.
 * Everything here is called from a hidden C function, and does nothing once the collector stops.
 */
#ifndef LUATOP_COLLECTOR_CONTROL_H
#define LUATOP_COLLECTOR_CONTROL_H

#include "collector/collector.h"

struct control {
    const char *version; /* first in every release; the rest is only for the same one */
    void (*start)(struct collector *collector, lua_State *L);
    void (*stop)(struct collector *collector);
    void (*reset)(struct collector *collector);
    /* The zone's id, which close_zone takes; 0 if none was opened. */
    uint32_t (*open_zone)(struct collector *collector, lua_State *L, const char *name);
    void (*close_zone)(struct collector *collector, lua_State *L, uint32_t id);
    /* No function pays for the time until the calling C function returns. */
    void (*begin_overhead)(struct collector *collector);
};

extern const struct control control;

#endif
