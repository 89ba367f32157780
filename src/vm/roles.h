/*
 * roles.h - spells the names of functions that are stored under none, and go by their role.
 *
 * Bytecode, source text and machine code each show roles. The spelling stands here, once for all.
 */
#ifndef LUATOP_VM_ROLES_H
#define LUATOP_VM_ROLES_H

#include <stdbool.h>

/* Lua's own name for whatever a `for` loop calls. */
#define VM_LOOP_ITERATOR "for iterator"

enum {
    VM_NAME_SIZE = 256,
    VM_LONGEST_LABEL = 100,
    VM_LABEL_SIZE = VM_LONGEST_LABEL + 2, /* one byte more than is shown tells that it was cut */
};

/*
 * Turns the name of a callee into that of a function passed to it. `label` is the call's first
 * argument if that is a string, as in it("parses dates"); NULL gives table.sort(function).
 */
void vm_role_of_argument(char name[VM_NAME_SIZE], const char *label);

/* Turns the name of a function into that of one that it makes, as in `make_counter closure`. */
void vm_role_of_closure(char name[VM_NAME_SIZE]);

/* Likewise for C, where `string.gmatch iterator` is told from `coroutine.wrap closure`. */
void vm_role_of_c_closure(char name[VM_NAME_SIZE]);

/* Whether the callee makes a coroutine. Its body is then named by the result's variable. */
bool vm_makes_coroutine(const char *callee);

/* These recognise what the functions above have spelled. */
bool vm_is_role(const char *name);
bool vm_is_iterator(const char *name);
bool vm_is_closure_of(const char *name, const char *maker);

#endif
