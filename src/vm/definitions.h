/*
 * definitions.h - the names that a function's bytecode gives to the functions defined in it.
 *
 * Lua does not name functions, but the code of the enclosing function shows where each new closure
 * is stored, or to what it is passed. Such a name is right whatever has become of the source file.
 */
#ifndef LUATOP_VM_DEFINITIONS_H
#define LUATOP_VM_DEFINITIONS_H

#include "vm/memory.h"
#include "vm/roles.h"

struct vm_definition {
    uintptr_t proto;
    uint64_t key;     /* tells it from all other definitions, and is the same after a reload */
    const char *name; /* "" for a function that is neither stored under one nor passed */
};

typedef void vm_definition_visitor(void *context, const struct vm_definition *definition);

/*
 * Visits each function that is defined directly in `parent`, in time linear in the parent's code.
 * Their keys derive from `parent_key`. False when memory runs out.
 */
bool vm_visit_definitions(struct vm vm, uintptr_t parent, uint64_t parent_key,
                          vm_definition_visitor *visit, void *context);

/* The prototype in which this one is defined; 0 if Lua has freed that, or it is not nearby. */
uintptr_t vm_find_parent(struct vm vm, uintptr_t proto);

#endif
