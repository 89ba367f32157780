/* injection_names.h - the names that luatop and its libraries in a new process agree on. */
#ifndef LUATOP_COLLECTOR_INJECTION_NAMES_H
#define LUATOP_COLLECTOR_INJECTION_NAMES_H

#define INJECTION_COLLECTOR_FILE "luatop-collector.so"
#define INJECTION_PRELOAD_FILE "luatop-preload.so"
#define INJECTION_MODULE_FILE "luatop.so"

/*
 * A stock interpreter runs one of these variables' code before any other: its own version's if that
 * is set, or else the first. Its chunk has the variable's name after a "=".
 */
#define INJECTION_INIT "LUA_INIT"
#define INJECTION_INIT_VARIABLES \
    INJECTION_INIT, "LUA_INIT_5_2", "LUA_INIT_5_3", "LUA_INIT_5_4", "LUA_INIT_5_5"

/* luatop's code there starts with this, then the user's own value: `false`, or a quoted string. */
#define INJECTION_INIT_START "local before_luatop = "

/* For the library in LD_PRELOAD: the address of luatop's channel, and the collector's path. */
#define INJECTION_RING "LUATOP_RING"
#define INJECTION_COLLECTOR "LUATOP_COLLECTOR"

/* Without it, AddressSanitizer aborts a program in which another library is loaded before it. */
#define INJECTION_ASAN_OPTION "verify_asan_link_order=0"

/* What the names of Lua's C API start with. */
#define INJECTION_API_PREFIX "lua"

/* What a run does with each kind of Lua. These bits are the channel's purpose. */
enum injection_plan {
    PLAN_TRACE_PUC = 1 << 0,
    PLAN_TRACE_LUAJIT = 1 << 1,
    PLAN_SAMPLE_LUAJIT = 1 << 2,
};

/*
 * The kinds of request on the channel. The text of the last two says what was missed and why, or is
 * empty for a state that there was no room for.
 */
enum injection_request {
    INJECTION_CLAIM_LINK = 1, /* the reply has the reader's link */
    INJECTION_CLAIM_RING,     /* the reply has a new ring, unless there are too many */
    INJECTION_NOTE_LUAJIT, /* one that is not traced; if it is sampled, the reply has an abort table
                            */
    INJECTION_UNSUPPORTED,
    INJECTION_UNCOVERED,
};

#endif
