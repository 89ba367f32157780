/* code.h - reads a function's prototype: its constants, variables, children and hash. */
#ifndef LUATOP_VM_CODE_H
#define LUATOP_VM_CODE_H

#include "vm/objects.h"

/* Its tag is 0 if there is no such constant. */
struct vm_value vm_constant(struct vm vm, const struct vm_proto *proto, unsigned index);

/* These give the address of a Lua string, or 0. */
uintptr_t vm_string_constant(struct vm vm, const struct vm_proto *proto, unsigned index);
uintptr_t vm_upvalue_name(struct vm vm, const struct vm_proto *proto, unsigned index);

/* Goes through the local variables, in the order in which they begin. It starts as zeros. */
struct vm_locals {
    int count; /* so far */
    size_t offset;
    struct vm_local local; /* the present one */
};

bool vm_next_local(struct vm vm, const struct vm_proto *proto, struct vm_locals *locals);

/* The prototypes that are defined in one, in order of line. The caller frees `items`. */
struct vm_children {
    uintptr_t *items; /* NULL without children, or without memory */
    int count;
};

struct vm_children vm_list_children(struct vm vm, const struct vm_proto *proto);

/* Adds to a running hash the instructions, their lines and the constants. */
uint64_t vm_hash_code(struct vm vm, uint64_t hash, const struct vm_proto *proto);

typedef void vm_digest_visitor(void *context, uint64_t digest);

/*
 * A hash of all that the compiler made of a function of this process, and of those within it.
 * `visit`, unless NULL, is given the digest of each of them.
 */
uint64_t vm_digest(struct vm vm, uint64_t seed, uintptr_t proto, vm_digest_visitor *visit,
                   void *context);

#endif
