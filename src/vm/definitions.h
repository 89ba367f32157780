/*
 * definitions.h - the names that a function's code gives to the functions defined in it.
 *
 * They are read from the bytecode, so they are right whatever has become of the source file.
 */
#ifndef LUATOP_VM_DEFINITIONS_H
#define LUATOP_VM_DEFINITIONS_H

#include "vm/layout.h"

enum {
    VM_NAME_SIZE = 256
};

/* `name` is "" for a function that is not stored under any. */
typedef void vm_definition_visitor(void *context, int child, const char *name);

/* Visits each child once, in time linear in the parent's code. False when memory runs out. */
bool vm_visit_definitions(const struct vm_proto *parent, vm_definition_visitor *visit,
                          void *context);

#endif
