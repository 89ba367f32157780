/*
 * libraries.h - names a function after its place in package.loaded, such as string.rep, in a
 * metatable of the registry, such as file:write, or in a global table, such as redis.call.
 *
 * A function may be in several places. The choice among them depends neither on the order of Lua's
 * tables nor, as far as can be, on when the search is made.
 */
#ifndef LUATOP_VM_LIBRARIES_H
#define LUATOP_VM_LIBRARIES_H

#include "base/map.h"
#include "vm/definitions.h"

/* The standard functions' names, kept because scripts often replace them with wrappers. */
struct vm_libraries {
    struct map by_function; /* to an index into `names`, plus 1 */
    char (*names)[sizeof "coroutine.isyieldable"];
    size_t count, capacity;
};

/* Call vm_libraries_free afterwards, whatever the result. */
bool vm_libraries_init(struct vm_libraries *libraries);
void vm_libraries_free(struct vm_libraries *libraries);
void vm_libraries_clear(struct vm_libraries *libraries);

/* Notes the names that the standard functions have now. `global` is the global state's address. */
void vm_libraries_note(struct vm_libraries *libraries, struct vm vm, uintptr_t global);

bool vm_is_standard(const struct vm_libraries *libraries, uintptr_t function);

/*
 * The best name that any of `functions` has, or "". Each is the address of a C function or of a Lua
 * closure.
 */
void vm_name_by_library(const struct vm_libraries *libraries, struct vm vm, uintptr_t global,
                        const uintptr_t *functions, size_t count, char name[VM_NAME_SIZE]);

/*
 * Names a C function after the library closure that has it as its first upvalue, or gives "". A
 * wrapper calls the function that does its work that way, and no call site names that one.
 */
void vm_name_by_holder(struct vm vm, uintptr_t global, uintptr_t function, char name[VM_NAME_SIZE]);

#endif
