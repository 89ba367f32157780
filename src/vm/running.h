/*
 * running.h - what the collector reads of the Lua in its own process, once vm_check has passed.
 *
 * To the collector a frame is only an address. Everything here is inline, for the hook's fast path.
 */
#ifndef LUATOP_VM_RUNNING_H
#define LUATOP_VM_RUNNING_H

#include "base/unlikely.h"
#include "vm/layout.h"
#include "vm/opcodes.h"

/* What differs among releases and builds of 5.4. Offsets count from the start of a lua_State. */
struct vm_facts {
    size_t thread_block_size;
    size_t thread_offset; /* from the start of that block to the lua_State */
    size_t base_frame_offset;
    size_t hook_offset;
    size_t hook_mask_offset;
    ptrdiff_t spare_pointer_offset; /* this one counts from the global state */
    size_t stack_buffer_size;       /* LUAL_BUFFERSIZE */
    bool traces_by_address;         /* 5.4.0; see vm_forget_traced_instruction */
    struct vm_finalizer_signs finalizer_signs;
    char release[24];    /* such as "Lua 5.4.4" */
    lua_CFunction yield; /* coroutine.yield */
};

/* Filled in by vm_check. */
extern struct vm_facts vm_facts __attribute__((visibility("hidden")));

enum {
    VM_STATUS_OFFSET = offsetof(struct vm_thread, status),
    VM_FRAME_OFFSET = offsetof(struct vm_thread, frame),
};

/* States. Any of a state's threads stands for it. */

static inline const struct vm_global *vm_state_of(const lua_State *L)
{
    return vm_thread(L)->global;
}

/*
 * A pointer in each state that Lua sets to NULL and never uses: the continuation of the main
 * thread's base frame.
 */
static inline void **vm_spare_pointer(const lua_State *L)
{
    return (void **)((const char *)vm_state_of(L) + vm_facts.spare_pointer_offset);
}

/* The address of two signed 64-bit counters whose sum is vm_heap_bytes. */
static inline uintptr_t vm_heap_counters(const struct vm_global *state)
{
    return (uintptr_t)state->heap_counters;
}

/* The thread after `L`, or NULL. Start with the main thread. Listing all walks the whole heap. */
static inline lua_State *vm_next_thread(const lua_State *main_thread, const lua_State *L)
{
    const struct vm_object *object =
        L == main_thread ? vm_state_of(L)->objects : vm_thread(L)->next;
    while (object && (object->type != VM_THREAD || (const void *)object == main_thread))
        object = object->next;
    return (lua_State *)object;
}

/*
 * Gives the userdata at `index` the finalizer of the metatable on top of the stack, which is
 * popped. The next cycle will find it dead, whatever its age was, so nothing else may refer to it.
 * It must have no user values.
 */
static inline void vm_finalize_in_next_cycle(lua_State *L, int index)
{
    const struct vm_global *state = vm_state_of(L);
    const struct vm_object *earlier = state->finalizable;
    lua_setmetatable(L, index);
    struct vm_object *object = (struct vm_object *)state->finalizable;
    if (object != earlier) /* a state that is closing may refuse */
        object->marks = (uint8_t)((object->marks & ~(VM_COLOUR_BITS | VM_AGE_BITS)) |
                                  (state->white & VM_WHITE_BITS));
}

/* Whether every finalizer of the cycles so far has been called. */
static inline bool vm_has_finalized(const struct vm_global *state)
{
    return !state->to_finalize;
}

/* Whether lua_close may have taken all objects with a finalizer, to call those. */
static inline bool vm_may_be_closing(const struct vm_global *state)
{
    return !state->finalizable;
}

/* Threads. */

/* For the type of a new object, which Lua gives its allocator. */
static inline bool vm_is_thread_or_proto(size_t type)
{
    return type == VM_THREAD || type == VM_PROTO;
}

/* The thread that lives in a block of vm_facts.thread_block_size bytes, if it is one. */
static inline lua_State *vm_thread_in(void *block)
{
    return (lua_State *)((char *)block + vm_facts.thread_offset);
}

/*
 * In a hook this is the event's frame. The collector takes it from here and not from lua_Debug,
 * whose layout depends on LUA_IDSIZE.
 */
static inline const struct vm_frame *vm_top_frame(const lua_State *L)
{
    return vm_thread(L)->frame;
}

/* The base frame lies beneath the thread's first call, and has no caller. */
static inline const struct vm_frame *vm_base_frame(const lua_State *L)
{
    return (const struct vm_frame *)((const char *)L + vm_facts.base_frame_offset);
}

/* Whether the thread has yielded or failed. */
static inline bool vm_has_stopped(const lua_State *L)
{
    return vm_thread(L)->status != LUA_OK;
}

/*
 * Of two coroutines that run or wait for a resume to return, whether `L` was resumed later. Each
 * points to a record of its lua_resume on the C stack, which grows downwards.
 */
static inline bool vm_was_resumed_after(const lua_State *L, const lua_State *other)
{
    return ((const uintptr_t *)vm_base_frame(L))[-1] <
           ((const uintptr_t *)vm_base_frame(other))[-1];
}

/* The value that xpcall or its like has set to handle errors, or NULL. */
static inline const struct vm_value *vm_message_handler(const lua_State *L)
{
    const ptrdiff_t offset =
        *(const ptrdiff_t *)((const char *)L + vm_facts.hook_offset + sizeof(lua_Hook));
    return offset ? (const struct vm_value *)((const char *)vm_base_frame(L)->function + offset)
                  : NULL;
}

/* A thread's hook and its settings, for changes that lua_sethook cannot make. */

static inline volatile lua_Hook *vm_hook(lua_State *L)
{
    return (volatile lua_Hook *)((char *)L + vm_facts.hook_offset);
}

struct vm_hook_fields {
    volatile int base_count; /* as lua_gethookcount gives it */
    volatile int count;      /* instructions until the next count event */
    volatile int mask;
};

static inline struct vm_hook_fields *vm_hook_fields(lua_State *L)
{
    return (struct vm_hook_fields *)((char *)L + vm_facts.hook_mask_offset -
                                     offsetof(struct vm_hook_fields, mask));
}

/* Frames. */

static inline const struct vm_frame *vm_caller(const struct vm_frame *frame)
{
    return frame->previous;
}

/* Only for a frame beneath the top one. */
static inline const struct vm_frame *vm_callee(const struct vm_frame *frame)
{
    return frame->next;
}

static inline bool vm_runs_lua(const struct vm_frame *frame)
{
    return frame->function->tag == VM_TAG_LUA_CLOSURE;
}

/* Only for a frame that runs a Lua function. */
static inline const struct vm_proto *vm_lua_proto(const struct vm_frame *frame)
{
    return frame->function->closure->proto;
}

/* Likewise. "" for stripped code. */
static inline const char *vm_chunk_name(const struct vm_frame *frame)
{
    return vm_lua_proto(frame)->source ? vm_lua_proto(frame)->source->bytes : "";
}

static inline bool vm_runs_message_handler(const lua_State *L)
{
    const struct vm_value *handler = vm_message_handler(L);
    return handler && handler->bits == vm_top_frame(L)->function->bits;
}

/* The index of the instruction that a Lua function is at. */
static inline uint32_t vm_position(const struct vm_frame *frame)
{
    return (uint32_t)(frame->next_instruction - vm_lua_proto(frame)->code - 1);
}

/* The index of the instruction after the one that called this frame; 0 if C code did. */
static inline uint32_t vm_call_position(const struct vm_frame *frame)
{
    const struct vm_frame *caller = vm_caller(frame);
    return __builtin_expect(vm_runs_lua(caller), 1) ? vm_position(caller) + 1 : 0;
}

/*
 * Whether the caller is a Lua function at an instruction other than a call, so that the callee is a
 * metamethod or the like. This tests the frame's flag, not its function: before 5.4.4, lua_close
 * runs __close handlers on top of frames whose functions it has overwritten.
 */
static inline bool vm_calls_implicitly(const struct vm_frame *caller)
{
    if (caller->flags & VM_FRAME_IS_C)
        return false;
    const unsigned opcode = vm_opcode(caller->next_instruction[-1]);
    return opcode != OP_CALL && opcode != OP_TAILCALL && opcode != OP_TFORCALL;
}

/*
 * Before 5.4.4, a suspended coroutine keeps its status while it is being closed. After a line or
 * count event Lua takes that status for a yield by the hook, and abandons the __close handler. This
 * gives the thread the status that later releases do. Call it from the hook.
 */
static inline void vm_allow_steps_while_closing(lua_State *L)
{
    if (unlikely(vm_thread(L)->status == LUA_YIELD) && !lua_isyieldable(L) &&
        lua_gethookmask(L) & (LUA_MASKLINE | LUA_MASKCOUNT))
        ((struct vm_thread *)L)->status = LUA_OK;
}

/* Without it, the thread runs as a finalizer does: it is traced, but calls no hook. */
static inline void vm_allow_hook(lua_State *L, bool is_allowed)
{
    ((struct vm_thread *)L)->allows_hook = is_allowed;
}

/*
 * To find line events, 5.4.0 keeps the address of the instruction that it traced last. If that is
 * in another function, as after a finalizer has failed, it reads out of bounds. This makes the next
 * instruction count as the start of a line instead. It is async-signal-safe.
 */
static inline void vm_forget_traced_instruction(lua_State *L)
{
    if (vm_facts.traces_by_address)
        ((struct vm_thread *)L)->stack_end = (const void *)UINTPTR_MAX; /* its place in 5.4.0 */
}

/*
 * Only for 5.4.0, in a count event: whether Lua can safely look for a line event. The instruction
 * that it traced last must be in the running function, and that function must not be stripped.
 */
static inline bool vm_can_find_line(const lua_State *L)
{
    const struct vm_proto *proto = vm_lua_proto(vm_top_frame(L));
    return proto->line_deltas && (uintptr_t)vm_thread(L)->stack_end - (uintptr_t)(proto->code + 1) <
                                     (size_t)proto->code_count * sizeof *proto->code;
}

#endif
