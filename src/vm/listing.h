/* listing.h - lists the steps and the call sites of a function in this process, for the reader. */
#ifndef LUATOP_VM_LISTING_H
#define LUATOP_VM_LISTING_H

#include "vm/instruction.h"
#include "vm/memory.h"

/* One for each instruction, to be freed by the caller. NULL when memory runs out. */
struct instruction *vm_list_instructions(struct vm vm, uintptr_t proto, bool by_line,
                                         size_t *count);

/*
 * The places from which a function can call, in the order of their `position`, each of which comes
 * once. The caller frees the result, which is NULL when memory runs out.
 */
struct call_site *vm_list_call_sites(struct vm vm, uintptr_t proto, size_t *count);

#endif
