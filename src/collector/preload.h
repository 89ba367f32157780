/* preload.h - how the collector and the library of preload.c call each other, through dlsym. */
#ifndef LUATOP_COLLECTOR_PRELOAD_H
#define LUATOP_COLLECTOR_PRELOAD_H

#include "collector/copies.h"
#include "vm/common_api.h"

/* What the collector of one Lua is told with each new state. */
struct adoption {
    const char *address; /* of luatop's channel */
    const char *path;    /* of the collector's file */
    void *lua; /* a handle for the Lua's library; NULL if the dynamic linker finds that by itself */
    bool is_copy; /* another Lua has the collector's own file, and so the module's */
    struct collector_copies *copies;
};

/* Starts to profile a new state. `adoption` lasts as long as the process. */
typedef void preload_adopter(lua_State *L, const struct adoption *adoption);

/*
 * For the collector of a stock interpreter: has `adopt` called for each later state of the Lua that
 * holds `lua_code`, wherever that is, and has any other Lua get a copy of the collector.
 */
typedef void preload_server(const struct adoption *adoption, preload_adopter *adopt,
                            const void *lua_code);

preload_adopter luatop_adopt;            /* in the collector */
preload_server luatop_serve_interpreter; /* in the other library */

#endif
