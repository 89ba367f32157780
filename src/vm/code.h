/* code.h - reads a function's prototype: its names and its hash. */
#ifndef LUATOP_VM_CODE_H
#define LUATOP_VM_CODE_H

#include "vm/objects.h"

/* Its tag is 0 if there is no such constant. */
struct vm_value vm_constant(struct vm vm, const struct vm_proto *proto, unsigned index);

/* These give the address of a Lua string, or 0. */
uintptr_t vm_string_constant(struct vm vm, const struct vm_proto *proto, unsigned index);
uintptr_t vm_upvalue_name(struct vm vm, const struct vm_proto *proto, unsigned index);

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
