/*
 * functions.h - gives each function an id, and tells the reader about it once.
 *
 * A function's children are named when it first runs, since Lua may free it before they do.
 */
#ifndef LUATOP_COLLECTOR_FUNCTIONS_H
#define LUATOP_COLLECTOR_FUNCTIONS_H

#include "collector/sources.h"
#include "vm/marks.h"

enum {
    /*
     * A function's budget is the number of short intervals that are still to be timed by stopwatch.
     * That gives a rare function exact figures. A function that has used up its budget runs often
     * enough for the reader's ticks to measure it.
     */
    BUDGET_INTERVALS = 8192,
    BUDGET_SPECIAL = 0x8000, /* never by stopwatch, and never on the hook's fast path */
};

/* What a parent's code says about a function defined in it. */
struct definition {
    uint64_t key;
    struct source_entry source;
    uint32_t name; /* an offset into `names` */
};

struct functions {
    struct map by_c_function;
    struct map by_key;
    uint32_t count;
    lua_CFunction yield;
    uint32_t yield_id;

    struct sources sources;
    struct map definitions_by_key; /* to an index into `definitions`, plus 1 */
    struct definition *definitions;
    size_t definition_count, definition_capacity;
    char *names;
    size_t names_length, names_capacity;
    struct vm_libraries libraries;

    uint16_t budgets[FUNCTION_ID_LIMIT];
};

/* `functions` must be zeroed. Call functions_free afterwards, whatever the result. */
bool functions_init(struct functions *functions, lua_CFunction yield);
void functions_free(struct functions *functions);

/* These two give FUNCTION_ID_NONE for a function that has no id yet, as vm_marked_id does. */
static inline uint32_t functions_known_c(const struct functions *functions,
                                         const struct vm_frame *frame)
{
    return map_get(&functions->by_c_function, (uintptr_t)vm_frame_c_function(frame));
}

static inline uint32_t functions_known(const struct functions *functions,
                                       const struct vm_frame *frame)
{
    const struct vm_proto *proto = vm_frame_proto(frame);
    return proto ? vm_marked_id(proto) : functions_known_c(functions, frame);
}

/* Gives an id to a function that has none. `L` is the thread whose hook is running. */
uint32_t functions_define(struct functions *functions, struct stream *stream, lua_State *L,
                          const struct vm_frame *frame);

static inline uint32_t functions_identify(struct functions *functions, struct stream *stream,
                                          lua_State *L, const struct vm_frame *frame)
{
    const uint32_t id = functions_known(functions, frame);
    return id != FUNCTION_ID_NONE ? id : functions_define(functions, stream, L, frame);
}

/* Notes the names that C functions have now, before the script can replace them with wrappers. */
void functions_note_libraries(struct functions *functions, lua_State *L);

/*
 * A hidden function's calls are not recorded, and its caller gets its time. False without memory.
 */
bool functions_hide(struct functions *functions, lua_CFunction function);

static inline bool functions_is_hidden(const struct functions *functions,
                                       const struct vm_frame *frame)
{
    return !vm_frame_proto(frame) && functions_known_c(functions, frame) == FUNCTION_ID_HIDDEN;
}

/* The id of a named zone that the function in `frame` opens. */
uint32_t functions_zone(struct functions *functions, struct stream *stream,
                        const struct vm_frame *frame, const char *name);

/* Gives every function this many stopwatch intervals. */
void functions_set_budgets(struct functions *functions, uint16_t intervals);

#endif
