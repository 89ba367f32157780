/*
 * running.h - what the collector reads of the states and threads in its own process, once vm_check
 * has passed. Everything here is inline, for the hook's fast path.
 */
#ifndef LUATOP_VM_RUNNING_H
#define LUATOP_VM_RUNNING_H

#include "base/unlikely.h"
#include "vm/facts.h"
#include "vm/marks.h"

/* States. Any of a state's threads stands for it. */

struct vm_global;

enum {
    /* In LuaJIT's global state. */
    VM_LUAJIT_THRESHOLD = 24,
    VM_LUAJIT_OBJECTS = 40,
    VM_LUAJIT_TO_FINALIZE = 80,
    VM_LUAJIT_SECOND_WHITE = 2,   /* a bit */
    VM_LUAJIT_USERDATA_SIZE = 48, /* without its contents */
};

static inline const struct vm_global *vm_state_of(const lua_State *L)
{
    return vm_pointer(L, VM_LAYOUT.thread.global);
}

static inline lua_State *vm_main_thread(const struct vm_global *state)
{
    const size_t offset = vm_facts.layout.global.main_thread;
    return (lua_State *)(VM_LAYOUT.global.holds_main_thread ? (const char *)state + offset
                                                            : vm_pointer(state, offset));
}

/*
 * A pointer in each state that Lua sets to NULL and never uses. In 5.4 it is the continuation of
 * the main thread's base frame. Elsewhere it is the metatable that all tables share, which the gc
 * looks at: so what it points to must have a zero at vm_marks_offset.
 */
static inline void **vm_spare_pointer(const lua_State *L)
{
    return (void **)((const char *)vm_state_of(L) + vm_facts.spare_pointer_offset);
}

static inline uint64_t vm_heap_bytes(const struct vm_global *state)
{
    return vm_heap_size(&VM_LAYOUT, (const char *)state + VM_LAYOUT.global.heap);
}

/* Which of its two whites the gc has now. */
static inline bool vm_white(const struct vm_global *state)
{
    const uint8_t white = vm_byte(state, VM_LAYOUT.global.white);
    return vm_runs_luajit() ? white & VM_LUAJIT_SECOND_WHITE
                            : vm_is_second_white(&VM_LAYOUT, white);
}

/* Whether objects that the gc has found dead may not all be freed yet. Not for LuaJIT. */
static inline bool vm_is_sweeping(const struct vm_global *state)
{
    const uint8_t phase = VM_LAYOUT.gc.phases[vm_byte(state, VM_LAYOUT.global.phase)];
    return phase >= VM_PHASE_ATOMIC && phase < VM_PHASE_FINALIZE;
}

/* A number that changes when the gc finishes a step, and at no other time. */
static inline uint64_t vm_gc_step(const struct vm_global *state)
{
    return vm_word(state, vm_runs_luajit() ? VM_LUAJIT_THRESHOLD : VM_LAYOUT.global.heap) * 2 +
           vm_white(state);
}

/* Whether every finalizer of the cycles so far has been called. */
static inline bool vm_has_finalized(const struct vm_global *state)
{
    return !vm_word(state, vm_runs_luajit() ? VM_LUAJIT_TO_FINALIZE : VM_LAYOUT.global.to_finalize);
}

/* Whether lua_close may have taken all objects with a finalizer, to call those. */
static inline bool vm_may_be_closing(const struct vm_global *state)
{
    return !VM_LAYOUT.global.finalizable || !vm_word(state, VM_LAYOUT.global.finalizable);
}

struct allocator {
    lua_Alloc allocate;
    void *context;
};

static inline struct allocator *vm_allocator(const lua_State *L)
{
    return (struct allocator *)((const char *)vm_state_of(L) + VM_LAYOUT.global.allocator);
}

/* Threads. */

/*
 * Whether a block that Lua is allocating may be for a thread or a prototype. 5.1 and LuaJIT give no
 * type, and LuaJIT's prototypes have no fixed size.
 */
static inline bool vm_may_be_new_thread(size_t old_size, size_t size)
{
    return size == vm_facts.thread_block_size &&
           (old_size == VM_THREAD || VM_LAYOUT.version == VM_LUA_5_1 || vm_runs_luajit());
}

static inline bool vm_may_be_new_proto(size_t old_size, size_t size)
{
    return size == VM_LAYOUT.proto.size && !vm_runs_luajit() &&
           (old_size == VM_LAYOUT.proto.type || VM_LAYOUT.version == VM_LUA_5_1);
}

/* The thread that lives in a block of vm_facts.thread_block_size bytes, if it is one. */
static inline lua_State *vm_thread_in(void *block)
{
    return (lua_State *)((char *)block + vm_facts.thread_offset);
}

static inline uint8_t vm_object_type(const void *object)
{
    return vm_byte(object, vm_runs_luajit() ? LUAJIT_OBJECT_TYPE : VM_OBJECT_TYPE);
}

static inline bool vm_is_thread(const void *object)
{
    return vm_object_type(object) == (vm_runs_luajit() ? LUAJIT_THREAD : VM_THREAD);
}

/* False for another block of that size, and for a thread that Lua is still setting up. */
static inline bool vm_is_thread_of(const lua_State *L, const struct vm_global *state)
{
    return vm_is_thread(L) && vm_state_of(L) == state && vm_word(L, VM_LAYOUT.thread.frame);
}

static inline int vm_status(const lua_State *L)
{
    return vm_byte(L, vm_facts.layout.thread.status);
}

/* LuaJIT gives a thread an error's status while its message handler runs, too. */
static inline bool vm_runs_despite_status(const struct vm_layout *layout, const void *thread)
{
    return vm_is_luajit(layout) && vm_word(thread, layout->thread.handler);
}

/* Whether the thread has yielded or failed. */
static inline bool vm_has_stopped(const lua_State *L)
{
    return vm_status(L) != LUA_OK && !vm_runs_despite_status(&VM_LAYOUT, L);
}

/*
 * Of two coroutines that run or wait for a resume to return, whether `L` was resumed later. Each
 * points to a record of its lua_resume on the C stack, which grows downwards.
 */
static inline bool vm_was_resumed_after(const lua_State *L, const lua_State *other)
{
    const size_t handler = vm_facts.layout.thread.handler;
    return vm_word(L, handler) < vm_word(other, handler);
}

/*
 * Lua allows 200 nested C calls, and a finalizer is one. Before 5.4, the error of one too many
 * reaches the script.
 */
static inline bool vm_nears_c_stack_overflow(const lua_State *L)
{
    uint16_t c_calls;
    memcpy(&c_calls, (const char *)L + VM_LAYOUT.thread.c_calls, sizeof c_calls);
    return VM_LAYOUT.thread.c_calls && c_calls >= 190;
}

/*
 * Whether the thread may be on its way to an overflow, where a finalizer would raise an error in
 * the script. 5.2 and 5.3 run the gc even when Lua's own stack has overflowed.
 */
static inline bool vm_may_fail_to_finalize(const lua_State *L)
{
    const size_t deep = (size_t)VM_VALUE_SIZE << 18;
    return vm_nears_c_stack_overflow(L) ||
           ((VM_LAYOUT.version == VM_LUA_5_2 || VM_LAYOUT.version == VM_LUA_5_3) &&
            vm_word(L, VM_THREAD_TOP) - vm_word(L, VM_LAYOUT.thread.stack) > deep);
}

/* A thread's hook and its settings. On LuaJIT, all threads of a state share them. */

static inline char *vm_hook_holder(const lua_State *L)
{
    return (char *)(vm_runs_luajit() ? (uintptr_t)vm_state_of(L) : (uintptr_t)L);
}

static inline volatile lua_Hook *vm_hook(lua_State *L)
{
    return (volatile lua_Hook *)(vm_hook_holder(L) + vm_facts.hook_offset);
}

/* Lua keeps no more bits of a mask than these. LuaJIT has flags of its own in the upper half. */
static inline volatile uint8_t *vm_hook_mask(lua_State *L)
{
    return (uint8_t *)vm_hook_holder(L) + vm_facts.hook_mask_offset;
}

struct vm_hook_counts {
    volatile int period; /* as lua_gethookcount gives it */
    volatile int left;   /* instructions until the next count event; not on LuaJIT */
};

static inline struct vm_hook_counts *vm_hook_counts(lua_State *L)
{
    return (struct vm_hook_counts *)(vm_hook_holder(L) + vm_facts.hook_count_offset);
}

/* Without it, the thread runs as a finalizer does: it is traced, but calls no hook. */
static inline void vm_allow_hook(lua_State *L, bool is_allowed)
{
    ((uint8_t *)L)[vm_facts.layout.thread.allows_hook] = is_allowed;
}

#endif
