/* check_heap.h - the part of vm_check for what only a heap walk reads. */
#ifndef LUATOP_VM_CHECK_HEAP_H
#define LUATOP_VM_CHECK_HEAP_H

#include "vm/common_api.h"
#include "vm/memory.h"

/* The block of the state under test that has this address; empty if there is none. */
typedef struct range vm_block_finder(uintptr_t address);

/*
 * Fills in vm_facts.heap, for a state that has passed the rest of the check. A Lua that fails here
 * can still be profiled, but its heap is not walked.
 */
void vm_check_heap(lua_State *L, struct vm vm, vm_block_finder *block_around);

#endif
