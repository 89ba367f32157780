/*
 * bindings.h - names a function after a variable or field that its caller can reach it through.
 *
 * A tail call leaves no mark in LuaJIT, so a call site may name a function that has been replaced.
 * A variable that holds the function never names another.
 */
#ifndef LUATOP_VM_LUAJIT_BINDINGS_H
#define LUATOP_VM_LUAJIT_BINDINGS_H

#include "vm/memory.h"
#include "vm/roles.h"

struct luajit_caller_frame {
    uintptr_t proto, next_instruction;
    uintptr_t closure, base; /* each 0 if it is not known */
};

/*
 * `code` is the function's prototype, or the C function. `name` comes as the call site's, and stays
 * if a binding bears it out. Otherwise it becomes that of the nearest binding, or "".
 */
void luajit_name_by_binding(struct vm vm, uintptr_t code, const struct luajit_caller_frame *caller,
                            char name[VM_NAME_SIZE]);

#endif
