/*
 * allocation_place.h - finds the instruction for which Lua is calling the allocator. Not for
 * LuaJIT.
 *
 * Lua 5.2 and 5.3 keep a frame's position in the frame. The others keep it in a variable of the
 * interpreter, and store it before each instruction that may raise an error, but not before they
 * make a table, or in 5.1 a closure. That variable is then in a register that some callee has
 * saved, so it lies on the C stack. It is found there as a word that points just past such an
 * instruction of the running function. Lua always comes by the same calls, so the word's offset
 * stays the same; offsets at which a stale copy has once fitted are dropped when it no longer does.
 */
#ifndef LUATOP_VM_ALLOCATION_PLACE_H
#define LUATOP_VM_ALLOCATION_PLACE_H

#include "vm/frames.h"

/* The allocator's arguments. For a new object, all versions but 5.1 give its type as `old_size`. */
struct allocation {
    const void *block;
    size_t old_size, size;
};

enum {
    PC_MOST_OFFSETS = 7
};

struct pc_offsets {
    uint8_t count;
    uint8_t words[PC_MOST_OFFSETS]; /* up the C stack */
};

/* Zeroed, it knows no offsets. */
struct pc_search {
    struct pc_offsets of_tables, of_closures;

    /* The latest object that was found. Its parts or upvalues are allocated next. */
    const uint32_t *stored, *found;
    size_t parts_left, part_size; /* a size of 0 stands for any */
};

/* As in struct call_site: a position where the function is short enough, and otherwise a line. */
struct allocation_place {
    uint32_t number;
    bool is_line;
};

/* While Lua resizes a thread's stack, its frames may hold offsets in place of addresses. */
static inline bool vm_is_running_lua(const lua_State *L, const void *resized_block)
{
    const struct vm_record *frame = vm_top_record(L);
    return resized_block != vm_pointer(L, vm_facts.layout.thread.stack) && vm_is_lua_frame(frame) &&
           !vm_has_stopped(L) && vm_runs_lua(frame);
}

/* For a thread that vm_is_running_lua. */
struct allocation_place vm_find_allocating_place(const lua_State *L, struct allocation allocation,
                                                 struct pc_search *search);

#endif
