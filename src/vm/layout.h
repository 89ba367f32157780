/*
 * layout.h - the description of one Lua's private structures, on 64-bit little-endian systems.
 *
 * Each file in versions/ is one description, and holds no logic. identify.h finds out which of them
 * fits a running Lua. Unless a comment says otherwise, a number is the offset of a field, and a
 * field that a version lacks has 0.
 */
#ifndef LUATOP_VM_LAYOUT_H
#define LUATOP_VM_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "vm/version.h"

_Static_assert(sizeof(void *) == 8, "luatop knows Lua's layout on 64-bit systems only");

/* These offsets and sizes are the same in every version. */
enum {
    VM_OBJECT_TYPE = 8, /* after the link to the next object */
    VM_OBJECT_MARKS = 9,
    VM_VALUE_TAG = 8,
    VM_VALUE_SIZE = 16,
    VM_THREAD_TOP = 16,     /* the first free slot of its stack */
    VM_FRAME_PREVIOUS = 16, /* these two where frames are a list */
    VM_FRAME_NEXT = 24,
    VM_STRING_TABLE_SIZE = 12, /* an int, from the start of that table's record */
};

/* An object's type. That of a prototype is in the description. */
enum vm_type {
    VM_SHORT_STRING = 4, /* or any string, in 5.1 */
    VM_LONG_STRING = 20,
    VM_TABLE = 5,
    VM_LUA_CLOSURE = 6, /* or any closure, in 5.1 */
    VM_THREAD = 8,
};

/* A value's tag: its type, with a bit for those that the gc manages. 5.1 has the bare types. */
enum vm_tag {
    VM_TAG_COLLECTABLE = 64,
    VM_TAG_LIGHT_USERDATA = 2,
    VM_TAG_NUMBER = 3,
    VM_TAG_OTHER_NUMBER = 19, /* which of the two is the integer depends on the version */
    VM_TAG_SHORT_STRING = 68,
    VM_TAG_LONG_STRING = 84,
    VM_TAG_LUA_CLOSURE = 70,
    VM_TAG_LIGHT_C_FUNCTION = 22,
    VM_TAG_C_CLOSURE = 102,
    VM_TAG_TABLE = 69,
    VM_TAG_USERDATA = 71,
    VM_TAG_THREAD = 72,
};

/* A long string of 5.5 has its kind in place of the short length. */
enum {
    VM_STRING_WITH_BYTES = 0xFF,
    VM_STRING_EXTERNAL = 0xFD, /* it took its bytes over from C code, and will free them */
    VM_STRING_ALLOCATOR = 32,  /* the offset of what it will free them with */
};

/* The gc's phases, as 5.4 numbers them. Those between the sweep and finalizing sweep too. */
enum vm_gc_phase {
    VM_PHASE_PROPAGATE = 0,
    VM_PHASE_BEFORE_ATOMIC = 1,
    VM_PHASE_ATOMIC = 2,
    VM_PHASE_SWEEP = 3,
    VM_PHASE_FINALIZE = 7,
    VM_PHASE_PAUSE = 8,
    VM_PHASE_COUNT,
};

/* How the two counters at `global.heap` give the heap's size. */
enum vm_heap_form {
    VM_HEAP_SUM,
    VM_HEAP_DIFFERENCE,
    VM_HEAP_SECOND, /* the first is the size at which the gc's next step is due */
};

/* What a hook sees of a tail call of a Lua function. */
enum vm_tail_call_form {
    VM_TAIL_CALL_IN_PLACE,  /* its own event, once the callee has taken over the caller's frame */
    VM_TAIL_CALL_ABOVE,     /* its own event, in a new frame that is moved down afterwards */
    VM_TAIL_CALL_AS_A_CALL, /* likewise, but a plain call's event; the other one is a late return */
};

enum {
    VM_MOST_OPCODES = 128
};

struct vm_layout {
    enum vm_version version;
    int registry_index; /* the API's pseudo-indexes: this one, and the one above the upvalues */
    int upvalue_index;
    enum vm_tail_call_form tail_calls;
    bool has_bare_tags;
    uint8_t integer_tag; /* 0 where all numbers are floats */

    struct {
        uint8_t status, allows_hook, global, frame, stack;
        uint8_t handler;    /* the innermost protected call's record on the C stack */
        uint8_t base_frame; /* the frame itself, or the address of the array that starts with it */
        uint8_t next_instruction; /* of the top frame, where that does not keep its own */
        uint8_t c_calls;          /* 16 bits; 0 where a finalizer's error never reaches a script */
    } thread;

    struct {
        uint8_t size_in_array; /* 0 where frames are a list, and never move */
        uint8_t function, next_instruction;
        uint8_t registers, top; /* of a Lua function, where the gc's steps show in the top */
        uint8_t tail_calls;     /* how many frames this one has replaced */
        uint8_t flags; /* 32 bits; before 5.5 the low 16 are the number of results wanted */
        /* Bits of the flags. Those of 5.4 cover all its releases. */
        uint32_t is_lua, is_c; /* 5.1 has neither */
        uint32_t is_tail;
        uint32_t is_interrupted;  /* the frame above it is a hook's or a finalizer's */
        uint32_t calls_finalizer; /* 0 where no release-proof bit tells */
        uint32_t may_call_finalizer,
            is_called_from_c; /* together they tell too; see finalizers.c */
    } frame;

    struct {
        uint8_t allocator; /* its context follows it */
        uint8_t heap;
        enum vm_heap_form heap_form;
        uint16_t registry;
        uint8_t white, phase, kind, in_step;
        uint8_t settings, settings_size; /* bytes, among which one changes in a finalizer */
        uint8_t last_major_work, unpaid_debt;
        uint8_t objects, sweep_position, finalizable, gray, to_finalize;
        uint8_t swept_strings;          /* an int, where strings are swept apart */
        uint8_t multiplier_before_main; /* how far before `main_thread` the step multiplier is */
        uint8_t first_survivor, first_newly_old;
        bool holds_main_thread; /* the thread itself lies at `main_thread`, not its address */
        uint16_t main_thread, metamethod_names, metatables;
    } global;

    /* These are values and bits, not offsets. */
    struct {
        uint8_t phases[VM_PHASE_COUNT]; /* enum vm_gc_phase, by Lua's own number */
        uint8_t generational_kind;      /* 0 without such a mode */
        uint8_t white_bits, black_bit, age_bits;
        uint8_t finalized_bit; /* where it keeps a finalizer from being called again */
        bool flag_suffices;    /* every release has `in_step`, and it is off only for moments */
        /* The rest is for versions without `in_step`. */
        uint16_t sweep_credit; /* the most that a sweeping step leaves, at the usual multiplier */
        bool checks_on_entry;  /* a step may run before a Lua function's first instruction */
        bool checks_after_pushing; /* the API runs a step after it allocates, and not before */
    } gc;

    struct {
        uint8_t short_length, length, bytes;
        bool long_is_apart; /* a long string has the address of its bytes in their place */
    } string;

    struct {
        uint8_t is_c, upvalue_count;
        uint8_t code; /* the prototype or the C function; a C closure's upvalues follow it */
    } closure;

    struct {
        uint8_t log_node_count, nodes, array_count, array;
        bool array_is_split; /* values lie before the array's address, and tags after a word */
        uint8_t node_size, key, key_tag;
    } table;

    struct {
        uint8_t type, size; /* a value; bytes */
        uint8_t parameter_count;
        uint8_t counts; /* ints for the upvalues, constants, code, lines, children and locals */
        uint8_t line;   /* the last line follows it */
        uint8_t constants, code, children, upvalues, lines, locals, source;
        uint8_t absolute_line_count, absolute_lines; /* where lines are kept as differences */
        uint8_t upvalue_size;
    } proto;

    /* What only a heap walk reads. facts.h has what is measured instead. */
    struct {
        bool has_ephemerons;
        bool has_array_hint;   /* a table's array may be larger than `array_count` says */
        uint8_t before_nodes;  /* bytes in the block of eight nodes or more */
        uint8_t strings;       /* the global state's table of them; its size is an int further on */
        uint8_t environment;   /* of a closure */
        uint8_t globals;       /* of a thread: a value */
        bool frames_have_base; /* at `frame.registers`; otherwise registers follow the function */
        bool has_stale_slots;  /* the gc clears a stack only as far as its frames reach */
        bool ends_locals_early; /* before a function's last instruction, and not after it */
        uint8_t register_count; /* of a prototype */
        uint8_t fixed_code_bit; /* in the byte before that: its code and lines are not Lua's own */
        /* `next` is given where a thread keeps its open upvalues alive. */
        struct {
            uint8_t value, next;
        } upvalue;
        /* One user value is a table, or has its tag apart. Or there are `value_count` whole ones.
         */
        struct {
            uint8_t metatable, length, value, value_tag, value_count;
        } userdata;
    } heap;

    struct {
        bool has_wide_operands;  /* nine bits, of which the highest marks a constant */
        bool lists_upvalues;     /* a word for each of its upvalues follows CLOSURE */
        uint8_t table_size_bits; /* of the operand B of NEWTABLE, where it is narrower than usual */
        uint8_t argument_gap;    /* registers between a function and its first argument */
        /* enum vm_opcode, by Lua's own number; 0 where the two are the same. */
        uint8_t opcodes[VM_MOST_OPCODES];
    } code;
};

static inline bool vm_is_luajit(const struct vm_layout *layout)
{
    return layout->version == VM_LUAJIT;
}

/* These read a field of a structure in this process, or of a copy. */

static inline uintptr_t vm_word(const void *structure, size_t offset)
{
    uintptr_t word;
    memcpy(&word, (const char *)structure + offset, sizeof word);
    return word;
}

static inline int32_t vm_int(const void *structure, size_t offset)
{
    int32_t number;
    memcpy(&number, (const char *)structure + offset, sizeof number);
    return number;
}

static inline uint8_t vm_byte(const void *structure, size_t offset)
{
    return ((const uint8_t *)structure)[offset];
}

static inline const void *vm_pointer(const void *structure, size_t offset)
{
    return (const void *)vm_word(structure, offset);
}

static inline uintptr_t vm_heap_counters(const struct vm_layout *layout, uintptr_t global)
{
    return global + layout->global.heap;
}

/* The heap's size, given the two counters at `global.heap`. */
static inline uint64_t vm_heap_size(const struct vm_layout *layout, const void *counters)
{
    const uint64_t first = vm_word(counters, 0), second = vm_word(counters, sizeof first);
    return layout->global.heap_form == VM_HEAP_SUM          ? first + second
           : layout->global.heap_form == VM_HEAP_DIFFERENCE ? first - second
                                                            : second;
}

/* The gc swaps its two whites once in each cycle, when it has finished marking. */
static inline bool vm_is_second_white(const struct vm_layout *layout, uint8_t white)
{
    return white & layout->gc.white_bits & layout->gc.white_bits << 1;
}

/*
 * The collector knows a frame by a number that stays the same while the frame lives, differs among
 * threads, and is even. Where frames never move, that is the address. Otherwise it is made of the
 * thread's address, which has 48 bits and is aligned, and the frame's index.
 */
enum {
    VM_FRAME_THREAD_SHIFT = 16,
    VM_MOST_FRAMES_IN_ARRAY = 1 << 18,
};

static inline uintptr_t vm_frame_in_array(uintptr_t thread, size_t index)
{
    return thread << VM_FRAME_THREAD_SHIFT | index << 1;
}

/* That number for a thread's top frame. `fields` is the thread at `address`, or a copy. */
static inline uintptr_t vm_top_frame_of(const struct vm_layout *layout, uintptr_t address,
                                        const void *fields)
{
    const uintptr_t frame = vm_word(fields, layout->thread.frame);
    if (!layout->frame.size_in_array)
        return frame;
    const uint32_t offset = (uint32_t)(frame - vm_word(fields, layout->thread.base_frame));
    return vm_frame_in_array(address, offset / layout->frame.size_in_array);
}

#endif
