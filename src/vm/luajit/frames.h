/*
 * frames.h - follows the frames of a LuaJIT thread, from the innermost outwards.
 *
 * A frame is known by its base in the Lua stack. The two slots beneath the base hold its function
 * and a link, which leads to the caller's base. Compiled code writes neither slot for a call that
 * it has inlined, but a snapshot says what they would hold.
 */
#ifndef LUATOP_VM_LUAJIT_FRAMES_H
#define LUATOP_VM_LUAJIT_FRAMES_H

#include "vm/states.h"

/* The slots that compiled code has not written yet. Zeroed, there are none. */
struct luajit_snapshot {
    uintptr_t first_slot; /* the address of the one that the entries call 0 */
    uintptr_t entries, constants;
    uint8_t entry_count;
};

struct luajit_place {
    uintptr_t base;
    uintptr_t next_instruction; /* 0 if it is not known */
    struct luajit_snapshot snapshot;
};

enum luajit_caller {
    LUAJIT_CALLED_BY_LUA, /* an instruction of the next frame made the call */
    LUAJIT_CALLED_BY_BUILT_IN,
    LUAJIT_CALLED_BY_C, /* the frame has a record of entry on the C stack */
};

struct luajit_frame {
    uintptr_t base;
    uintptr_t closure; /* 0 if compiled code keeps it in a register */
    /* One of these is set, except in the empty frames that LuaJIT makes for some errors. */
    uintptr_t proto, c_function;
    uintptr_t first_upvalue;    /* of a C function */
    uintptr_t next_instruction; /* within the code of `proto`; at its start if it is not known */
    bool has_instruction;       /* that of the place lies in this function */
    enum luajit_caller caller;
    bool is_protected; /* the caller catches its errors */
};

/* Whether there is a frame at the place, and not just the bottom of the stack. */
static inline bool luajit_has_frame(const struct lua_thread *thread,
                                    const struct luajit_place *place)
{
    return place->base != thread->base_frame;
}

/* Reads the frame at a place, and moves the place to its caller. False if that makes no sense. */
bool luajit_next_frame(struct vm vm, const struct lua_thread *thread, struct luajit_place *place,
                       struct luajit_frame *frame);

/*
 * Moves a place to its caller, given the frame's link, and sets its instruction if the link tells.
 * It does not read the frame's function. False if it is no link.
 */
bool luajit_follow_link(struct memory_cache *memory, struct luajit_place *place, uint64_t link);

#endif
