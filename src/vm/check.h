/* check.h - compares layout.h with the Lua in this process. */
#ifndef LUATOP_VM_CHECK_H
#define LUATOP_VM_CHECK_H

#include "vm/layout.h"

/* What differs between releases of 5.4. Offsets count from the start of a lua_State. */
struct vm_facts {
    size_t thread_block_size;
    size_t thread_lead; /* from the start of that block to the lua_State */
    size_t base_frame_offset;
    size_t hook_offset;
    size_t hook_mask_offset;
};

/* Runs a small program in a state of its own. Returns NULL, or what does not match. */
const char *vm_check(struct vm_facts *facts);

#endif
