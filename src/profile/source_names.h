/*
 * source_names.h - finds the functions in a Lua text, and the names that it gives them.
 *
 * These are the names that vm/definitions.h reads from bytecode. The text is needed where Lua has
 * freed that, as it does with a module's chunk once it has run. Any bytes are safe.
 */
#ifndef LUATOP_PROFILE_SOURCE_NAMES_H
#define LUATOP_PROFILE_SOURCE_NAMES_H

#include "profile/snapshot.h"
#include "vm/naming.h"

struct source_function {
    struct vm_extent extent;
    uint32_t parent;            /* 1 + the index of the function around it; 0 for the chunk */
    uint32_t callee, arguments; /* 1 + the offsets of the call that it is passed to; 0 for none */
    uint32_t targets;  /* 1 + the offset of the variables that its statement sets; 0 for none */
    uint16_t target;   /* which of them gets it */
    bool is_statement; /* as `function f()` is, where a parenthesis follows the name */
};

/* In order of first line, and to be freed by the caller. NULL for none, or without memory. */
struct source_function *source_names_index(const struct source *source, size_t *count);

/* Leaves "" for a function that is neither stored under a name nor passed to one. */
void source_names_spell(const struct source *source, const struct source_function *function,
                        char name[SNAPSHOT_NAME_SIZE]);

#endif
