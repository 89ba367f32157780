/*
 * objects.h - copies Lua's values and objects into forms that are the same for every version.
 *
 * Each pointer in a copy is an address in the Lua's process. A function that returns a bool gives
 * false if nothing of that kind can be read at the address.
 */
#ifndef LUATOP_VM_OBJECTS_H
#define LUATOP_VM_OBJECTS_H

#include "vm/memory.h"

struct vm_object {
    uintptr_t next; /* in the list of all objects, from the newest to the oldest */
    uint8_t type, marks;
};

struct vm_value {
    uint64_t bits;
    uint8_t tag; /* enum vm_tag */
};

static inline size_t vm_value_size(const struct vm_layout *layout)
{
    return vm_is_luajit(layout) ? sizeof(uint64_t) : VM_VALUE_SIZE;
}

/* A value with these bits and this tag, as Lua stores it. */
struct vm_value vm_make_value(struct vm vm, uint64_t bits, uint8_t stored_tag);
bool vm_read_value(struct vm vm, uintptr_t address, struct vm_value *value);

/* The address of the string; 0 if the value is none. */
static inline uintptr_t vm_value_string(struct vm_value value)
{
    return value.tag == VM_TAG_SHORT_STRING || value.tag == VM_TAG_LONG_STRING ? value.bits : 0;
}

/*
 * Copies as much of a Lua string as fits before a terminator, and returns its whole length. What is
 * no string reads as empty.
 */
size_t vm_read_string(struct vm vm, uintptr_t string, char *out, size_t size);

/* Where a string's bytes are; empty if it is no string. */
struct range vm_string_bytes(struct vm vm, uintptr_t string);

size_t vm_string_length(struct vm vm, uintptr_t string);

/* As vm_hash_bytes. */
uint64_t vm_hash_string(struct vm vm, uint64_t hash, uintptr_t string);

struct vm_closure {
    uintptr_t code;          /* a prototype, or a C function */
    uintptr_t first_upvalue; /* of a C closure: the address of that value; 0 if it has none */
};

/* For any value that is a function. */
bool vm_read_closure(struct vm vm, struct vm_value function, struct vm_closure *closure);

struct vm_local {
    uintptr_t name;
    int start_pc, end_pc;
};

struct vm_absolute_line {
    int position, line;
};

/*
 * On LuaJIT, the code leaves out the header that precedes it, and the constants are those that are
 * objects. `child_count` is 1 for any number, and `local_count` is 0; code.h lists both.
 */
struct vm_proto {
    int upvalue_count, constant_count, code_count, line_count, child_count, local_count;
    int absolute_line_count;
    int line, last_line;
    uint8_t parameter_count;
    uint8_t line_size; /* of an item of `lines` */
    bool is_built_in;  /* one of LuaJIT's standard functions, which are partly written in Lua */
    uintptr_t constants, code, children, upvalues, locals;
    /*
     * For each instruction its line; or a difference, from the instruction before if the layout has
     * `absolute_lines`, and on LuaJIT from `line`.
     */
    uintptr_t lines;
    uintptr_t absolute_lines;
    uintptr_t source; /* may be 0 when stripped */
    uint64_t header;  /* the word with its marks; see marks.h */
};

bool vm_read_proto(struct vm vm, uintptr_t address, struct vm_proto *proto);

/* A frame as it was when it was read. */
struct vm_frame_copy {
    uintptr_t slot; /* of its function, in the Lua stack */
    uintptr_t previous;
    uintptr_t next_instruction; /* of a Lua function, but see the layout's thread */
    struct vm_value function;   /* its tag is 0 if the slot cannot be read */
    uint32_t flags;
    bool is_lua, is_tail;
};

bool vm_read_frame(struct vm vm, uintptr_t address, struct vm_frame_copy *frame);

/* Whether the Lua function in `caller` made the call of `frame`, at its present instruction. */
static inline bool vm_made_call(const struct vm_layout *layout, const struct vm_frame_copy *caller,
                                const struct vm_frame_copy *frame)
{
    return caller->is_lua && !(caller->flags & layout->frame.is_interrupted) && !frame->is_tail;
}

#endif
