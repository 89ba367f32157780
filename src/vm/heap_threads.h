/* heap_threads.h - the blocks of a thread and the references on its stack, for a heap walk. */
#ifndef LUATOP_VM_HEAP_THREADS_H
#define LUATOP_VM_HEAP_THREADS_H

#include "vm/heap_walker.h"
#include "vm/objects.h"

/* These read only the thread's own fields. */
struct range vm_stack_block(const void *thread);
struct range vm_frame_array_block(const void *thread); /* where frames are an array */
uintptr_t vm_first_open_upvalue(const void *thread);

/* The address of the first register of a Lua function's frame. */
uintptr_t vm_first_register(const void *frame);

/* Goes through a thread's frames, from the outermost. */
struct walker_frames {
    const lua_State *thread;
    uintptr_t top; /* of the slots that hold anything */
    uintptr_t frame;
    /* These are of the present frame. */
    uintptr_t function, registers;
    struct vm_proto proto;
    int position; /* of its instruction */
    bool is_lua;  /* without it, only `function` is valid */
};

struct walker_frames walker_frames_of(struct walker *walker, const lua_State *thread);
bool walker_next_frame(struct walker_frames *frames);

/* Refers to the present frame's function, and to its locals by name. */
void walker_refer_to_locals(struct walker *walker, const struct walker_frames *frames,
                            enum walk_step step);

/* Refers to everything on the stack, as temporaries, and to the open upvalues. */
void walker_refer_to_slots(struct walker *walker, const struct walker_frames *frames);

/* It leaves out the stack of the main thread, and of a coroutine that it adds to `walker->active`.
 */
void walker_visit_thread(struct walker *walker, const lua_State *thread);

#endif
