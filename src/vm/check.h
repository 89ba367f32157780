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
    /*
     * From the global state to a pointer that Lua sets to NULL and never uses: the continuation of
     * the main thread's base frame.
     */
    ptrdiff_t spare_pointer_offset;
    size_t stack_buffer_size; /* LUAL_BUFFERSIZE */
    lua_CFunction yield;      /* coroutine.yield */
};

/* These end every release's lua_State. */
struct vm_hook_fields {
    volatile int base_count, count, mask;
};

static inline struct vm_hook_fields *vm_hook_fields(const struct vm_facts *facts, lua_State *L)
{
    return (struct vm_hook_fields *)((char *)L + facts->hook_mask_offset -
                                     offsetof(struct vm_hook_fields, mask));
}

static inline const struct vm_frame *vm_base_frame(const struct vm_facts *facts, const lua_State *L)
{
    return (const struct vm_frame *)((const char *)L + facts->base_frame_offset);
}

/* The value that xpcall or its like has set to handle errors, or NULL. */
static inline const struct vm_value *vm_message_handler(const struct vm_facts *facts,
                                                        const lua_State *L)
{
    const ptrdiff_t offset =
        *(const ptrdiff_t *)((const char *)L + facts->hook_offset + sizeof(lua_Hook));
    return offset
               ? (const struct vm_value *)((const char *)vm_base_frame(facts, L)->function + offset)
               : NULL;
}

/* Marks a state as luatop's own, for code that watches lua_newstate. */
#define VM_PRIVATE_TAG ((void *)0x6C7561746F70)

/* A state for luatop's own use; NULL when memory runs out. */
lua_State *vm_private_state(void);

/* Runs a small program in a state of its own, on one OS thread at a time. Returns NULL, or what
 * does not match. */
const char *vm_check(struct vm_facts *facts);

#endif
