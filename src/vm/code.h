/* code.h - reads a function's prototype: its hash, its names and its instructions. */
#ifndef LUATOP_VM_CODE_H
#define LUATOP_VM_CODE_H

#include "vm/instruction.h"
#include "vm/layout.h"
#include "vm/memory.h"

/* False if no prototype is at the address. */
static inline bool vm_read_proto(struct memory_cache *memory, uintptr_t address,
                                 struct vm_proto *proto)
{
    return vm_get(memory, address, proto) && proto->type == VM_PROTO && proto->code_count > 0 &&
           proto->line >= 0 && proto->last_line >= 0;
}

/* These give the address of a Lua string, or 0. */
uintptr_t vm_string_constant(struct memory_cache *memory, const struct vm_proto *proto,
                             unsigned index);
uintptr_t vm_upvalue_name(struct memory_cache *memory, const struct vm_proto *proto,
                          unsigned index);

/* Adds to a running hash the instructions, their lines and the constants. */
uint64_t vm_hash_code(struct memory_cache *memory, uint64_t hash, const struct vm_proto *proto);

/* The rest is for prototypes of this process. */

typedef void vm_digest_visitor(void *context, uint64_t digest);

/*
 * A hash of all that the compiler made of a function and of those within it. `visit`, unless NULL,
 * is given the digest of each of them.
 */
uint64_t vm_digest(uint64_t seed, const struct vm_proto *proto, vm_digest_visitor *visit,
                   void *context);

/* One for each instruction, to be freed by the caller. NULL when memory runs out. */
struct instruction *vm_list_instructions(const struct vm_proto *proto, bool by_line, size_t *count);

/*
 * The places from which a function can call, in the order of their `position`, each of which comes
 * once. The caller frees the result, which is NULL when memory runs out.
 */
struct call_site *vm_list_call_sites(const struct vm_proto *proto, size_t *count);

/* The line that a Lua function is at; 0 if that is not known. */
uint32_t vm_frame_line(const struct vm_frame *frame);

#endif
