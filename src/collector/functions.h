/*
 * functions.h - gives each function an id in its process, and tells each ring about it once.
 *
 * A function's children are named when it first runs, since Lua may free it before they do.
 */
#ifndef LUATOP_COLLECTOR_FUNCTIONS_H
#define LUATOP_COLLECTOR_FUNCTIONS_H

#include "collector/sources.h"
#include "vm/frames.h"

enum {
    /*
     * A function's budget is the number of short intervals that are still to be timed by stopwatch.
     * That gives a rare function exact figures. A function that has used up its budget runs often
     * enough for the reader's ticks to measure it.
     */
    BUDGET_INTERVALS = 8192,
    /*
     * In a program with hundreds of busy functions, that would cost a quarter of its time. So once
     * all budgets together have given this many intervals, each is cut to the small one.
     */
    BUDGET_SHARED_INTERVALS = 16 * BUDGET_INTERVALS,
    BUDGET_SMALL_INTERVALS = 1024,
};

/* What `budgets` holds. Between the last two, it is BUDGET_SPENT plus the intervals that are left.
 */
enum {
    BUDGET_UNANNOUNCED = 0, /* in this ring */
    BUDGET_SPENT = 1,
    BUDGET_SPECIAL = UINT16_MAX, /* never by stopwatch, and never on the hook's fast path */
};

enum {
    MOST_HIDDEN_FUNCTIONS = 64
};

/* What a parent's code says about a function defined in it. */
struct definition {
    uint64_t key;
    struct source_entry source;
    bool has_name; /* which may be "" */
    uint32_t name; /* an offset into `names` */
};

struct known_function {
    uint64_t key;
    uint32_t definition; /* an index into `definitions`, plus 1; 0 if there is none */
};

/* What all rings of a process share. */
struct function_table {
    lua_CFunction yield;
    _Atomic(lua_CFunction) hidden[MOST_HIDDEN_FUNCTIONS]; /* up to the first NULL */

    pthread_mutex_t lock; /* guards the rest */
    struct map by_key;
    struct known_function *by_id;
    size_t count, capacity;
    struct sources sources;
    struct map definitions_by_key; /* to an index into `definitions`, plus 1 */
    struct definition *definitions;
    size_t definition_count, definition_capacity;
    char *names;
    size_t names_length, names_capacity;
    struct vm_libraries libraries;
};

/* What one ring has announced. */
struct functions {
    struct function_table *table;
    struct map by_c_function;
    uint32_t yield_id;
    uint32_t id_end; /* above all that it has announced */
    struct source_ids sources;
    uint64_t intervals_spent; /* since the budgets were last set */
    uint16_t budgets[FUNCTION_ID_LIMIT];
};

/* Each must be zeroed first, and freed afterwards whatever the result. */
bool function_table_init(struct function_table *table, lua_CFunction yield);
void function_table_free(struct function_table *table);
bool functions_init(struct functions *functions, struct function_table *table);
void functions_free(struct functions *functions);

static inline bool functions_has_budget(const struct functions *functions, uint32_t id)
{
    return functions->budgets[id] > BUDGET_SPENT && functions->budgets[id] != BUDGET_SPECIAL;
}

void functions_cut_budgets(struct functions *functions);

/* Takes one interval from a function that has a budget. */
static inline void functions_spend_budget(struct functions *functions, uint32_t id)
{
    functions->budgets[id]--;
    if (++functions->intervals_spent == BUDGET_SHARED_INTERVALS)
        functions_cut_budgets(functions);
}

/* These two give FUNCTION_ID_NONE for a function that has no id yet, as vm_marked_id does. */
static inline uint32_t functions_known_c(const struct functions *functions,
                                         const struct vm_record *frame)
{
    return map_get(&functions->by_c_function, vm_frame_c_function(frame));
}

static inline uint32_t functions_known(const struct functions *functions,
                                       const struct vm_record *frame)
{
    uintptr_t proto = vm_frame_proto(frame);
    return proto ? vm_marked_id(vm_header(proto)) : functions_known_c(functions, frame);
}

/* Announces a function, with a new id if it has none. `L` is the thread whose hook is running. */
uint32_t functions_define(struct functions *functions, struct stream *stream, lua_State *L,
                          const struct vm_record *frame);

static inline uint32_t functions_identify(struct functions *functions, struct stream *stream,
                                          lua_State *L, const struct vm_record *frame)
{
    const uint32_t id = functions_known(functions, frame);
    return functions->budgets[id] != BUDGET_UNANNOUNCED
               ? id
               : functions_define(functions, stream, L, frame);
}

/* Notes the names that C functions have now, before the script can replace them with wrappers. */
void functions_note_libraries(struct function_table *table, lua_State *L);

/* A hidden function's calls are not recorded, and its caller gets its time. */
void functions_hide(struct function_table *table, lua_CFunction function);
bool functions_is_hidden(const struct functions *functions, const struct vm_record *frame);

/* The id of a named zone that the function in `frame` opens. */
uint32_t functions_zone(struct functions *functions, struct stream *stream,
                        const struct vm_record *frame, const char *name);

/* For a zone that may have been opened in another ring: makes its id known in this one. */
void functions_announce_zone(struct functions *functions, struct stream *stream, uint32_t id);

/* Gives every function this many stopwatch intervals. */
void functions_set_budgets(struct functions *functions, uint16_t intervals);

#endif
