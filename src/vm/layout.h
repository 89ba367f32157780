/*
 * layout.h - the private structures of PUC Lua 5.4 on 64-bit systems.
 *
 * A structure goes only as far as luatop needs it. Nothing here may be used on a running VM until
 * vm_check has passed. The few offsets that moved within 5.4 are found by vm_check instead.
 */
#ifndef LUATOP_VM_LAYOUT_H
#define LUATOP_VM_LAYOUT_H

#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(void *) == 8, "luatop knows Lua's layout on 64-bit systems only");

enum vm_type {
    VM_SHORT_STRING = 4,
    VM_LONG_STRING = 20,
    VM_LUA_CLOSURE = 6,
    VM_THREAD = 8,
    VM_PROTO = 10,
};

/* A value's tag: its type, with a bit for those that the gc manages. */
enum vm_tag {
    VM_TAG_INTEGER = 3,
    VM_TAG_FLOAT = 19,
    VM_TAG_SHORT_STRING = 68,
    VM_TAG_LONG_STRING = 84,
    VM_TAG_LUA_CLOSURE = 70,
    VM_TAG_LIGHT_C_FUNCTION = 22,
    VM_TAG_C_CLOSURE = 102,
    VM_TAG_TABLE = 69,
    VM_TAG_THREAD = 72,
};

struct vm_object {
    struct vm_object *next;
    uint8_t type, marks;
};

/* In an object's marks. */
enum {
    VM_AGE_BITS = 0x07,
    VM_AGE_NEW = 0,
    VM_AGE_OLD = 4,
    VM_WHITE_BITS = 0x18,
    VM_COLOUR_BITS = 0x38,
};

struct vm_string {
    struct vm_object *next;
    uint8_t type, marks, extra, short_length;
    uint32_t hash;
    size_t long_length;
    char bytes[];
};

struct vm_closure {
    struct vm_object *next;
    uint8_t type;
    void *unused;
    union {
        struct vm_proto *proto;
        lua_CFunction function;
    };
};

struct vm_value {
    union {
        uint64_t bits;
        const struct vm_string *string;
        const struct vm_closure *closure;
        lua_CFunction light_function;
    };
    uint8_t tag;
};

/* A C closure's upvalues follow it. */
struct vm_c_closure {
    struct vm_object *next;
    uint8_t type, marks, upvalue_count;
    void *unused;
    lua_CFunction function;
};

struct vm_table_node {
    uint64_t value;
    uint8_t value_tag, key_tag;
    uint64_t key;
};

struct vm_table {
    struct vm_object *next;
    uint8_t type, marks, flags, log_node_count;
    uint32_t array_count;
    const struct vm_value *array;
    const struct vm_table_node *nodes;
};

struct vm_upvalue_name {
    const struct vm_string *name; /* NULL when stripped */
    uint64_t unused;
};

struct vm_local {
    const struct vm_string *name;
    int start_pc, end_pc;
};

struct vm_absolute_line {
    int position, line;
};

/* A bit of `marks` that Lua clears in a new object and then leaves alone; see marks.h. */
enum {
    VM_SPARE_MARK = 0x80
};

struct vm_proto {
    struct vm_object *next;
    uint8_t type, marks, parameter_count, is_vararg, register_count;
    uint8_t spare_bytes[3];
    int upvalue_count, constant_count, code_count, line_delta_count;
    int child_count, local_count, absolute_line_count;
    int line, last_line;
    uint32_t spare_word;
    const struct vm_value *constants;
    const uint32_t *code;
    struct vm_proto **children;
    const struct vm_upvalue_name *upvalues;
    const int8_t *line_deltas;
    const struct vm_absolute_line *absolute_lines;
    const struct vm_local *locals;
    const struct vm_string *source; /* NULL when stripped */
    void *unused;
};

/* A live frame never moves; a dead one may be reused or freed at any time. */
struct vm_frame {
    const struct vm_value *function;
    void *top;
    const struct vm_frame *previous, *next; /* a thread's base frame has no previous */
    const uint32_t *next_instruction;       /* of a Lua function */
    uint16_t unused[11];
    uint16_t flags;
};

enum {
    VM_FRAME_IS_C = 0x02,
    /* The next two are for a Lua function's frame. They cover the bits of every release. */
    VM_FRAME_IS_TAIL = 0x30,
    VM_FRAME_IS_INTERRUPTED = 0xC8, /* the frame above it is a finalizer or a hook */
};

enum vm_gc_phase {
    VM_PHASE_PROPAGATE = 0,
    VM_PHASE_ATOMIC = 2,
    VM_PHASE_SWEEP = 3,
    VM_PHASE_FINALIZE = 7,
    VM_PHASE_PAUSE = 8,
};

struct vm_global {
    uint64_t unused_allocator[2];
    int64_t heap_counters[2]; /* their sum is the heap's size */
    uint64_t unused_estimate;
    uint64_t last_major_work; /* nonzero while generational mode makes only major collections */
    uint64_t unused[2];
    struct vm_value registry, nil;
    uint32_t seed;
    uint8_t white, phase, is_generational;
    uint8_t in_step;                 /* 1 during a single step of the gc, since 5.4.3 */
    uint64_t settings;               /* a byte each, in an order that differs among releases */
    const struct vm_object *objects; /* all without a finalizer, but for the main thread */
    const void *sweep_position;
    const struct vm_object *finalizable, *gray;
    const void *unused_lists[4];
    const struct vm_object *to_finalize, *unused_fixed;
    const struct vm_object *first_survivor, *unused_ages[2];
    const struct vm_object *first_newly_old; /* since 5.4.1 */
    const void *unused_tail[4];
    const struct vm_thread *main_thread[2]; /* the first in 5.4.0, the second since */
};

/* How this release shows that a finalizer is running. */
struct vm_finalizer_signs {
    /*
     * The bit of `settings` that changes, and its usual value. Before 5.4.4 it is usually set, and
     * a script that stops the gc clears it too.
     */
    uint64_t setting, usual_setting;
    uint16_t frame_flag; /* of the frame beneath the finalizer's */
};

struct vm_thread {
    struct vm_object *next;
    uint8_t type, marks, status, allows_hook;
    void *top;
    const struct vm_global *global;
    const struct vm_frame *frame;
    const void *stack_end, *stack; /* since 5.4.1 */
    const void *unused[3];
    /*
     * Holds the address of the innermost protected call's record on the C stack, and then the base
     * frame, whose first word equals `stack`. Those two are words 0 and 1 in 5.4.1 and 5.4.2, and
     * words 1 and 2 in other releases.
     */
    const void *tail[3];
};

static inline const struct vm_thread *vm_thread(const lua_State *L)
{
    return (const struct vm_thread *)L;
}

/* NULL for a C function. */
static inline struct vm_proto *vm_frame_proto(const struct vm_frame *frame)
{
    return frame->function->tag == VM_TAG_LUA_CLOSURE ? frame->function->closure->proto : NULL;
}

/* `closure` is what lua_topointer gives for a Lua function. */
static inline const struct vm_proto *vm_closure_proto(const void *closure)
{
    return ((const struct vm_closure *)closure)->proto;
}

static inline lua_CFunction vm_frame_c_function(const struct vm_frame *frame)
{
    const struct vm_value *value = frame->function;
    return value->tag == VM_TAG_C_CLOSURE ? value->closure->function : value->light_function;
}

/* Whether the Lua function in `caller` made the call of `frame`, at its present instruction. */
static inline bool vm_is_call_site(const struct vm_frame *caller, const struct vm_frame *frame)
{
    return !(caller->flags & (VM_FRAME_IS_C | VM_FRAME_IS_INTERRUPTED)) &&
           (frame->flags & VM_FRAME_IS_C || !(frame->flags & VM_FRAME_IS_TAIL));
}

static inline size_t vm_string_length(const struct vm_string *string)
{
    return string->type == VM_SHORT_STRING ? string->short_length : string->long_length;
}

/* NULL if the value is no string. */
static inline const struct vm_string *vm_value_string(const struct vm_value *value)
{
    const bool is_string = value->tag == VM_TAG_SHORT_STRING || value->tag == VM_TAG_LONG_STRING;
    return is_string ? value->string : NULL;
}

/* The gc swaps its two whites once in each cycle, when it has finished marking. */
static inline bool vm_white(const struct vm_global *global)
{
    return global->white >> 4 & 1;
}

/* A number that changes when the gc finishes a step, and at no other time. */
static inline uint64_t vm_gc_step(const struct vm_global *global)
{
    return (uint64_t)global->heap_counters[0] * 2 + vm_white(global);
}

static inline uint64_t vm_heap_bytes(const struct vm_global *global)
{
    return (uint64_t)(global->heap_counters[0] + global->heap_counters[1]);
}

#endif
