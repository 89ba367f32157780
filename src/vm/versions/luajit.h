/*
 * luajit.h - the description of LuaJIT 2.1 with 64-bit references (GC64), since June 2020.
 *
 * Its structures have little in common with those of PUC Lua, so most offsets are constants here,
 * and the layout has only what the shared logic reads or what differs among builds.
 */
#ifndef LUATOP_VM_VERSIONS_LUAJIT_H
#define LUATOP_VM_VERSIONS_LUAJIT_H

#include "vm/layout.h"

/* clang-format off */
static const struct vm_layout vm_luajit = {
    .version = VM_LUAJIT,
    .registry_index = -10000, .upvalue_index = -10002,
    .thread = { .status = 11, .global = 16, .frame = 32, .stack = 56, .handler = 80 },
    .global = { .heap = 8, .heap_form = VM_HEAP_SECOND, .white = 32, .phase = 33,
                .main_thread = 192, .registry = 272, .metamethod_names = 424 },
    .string = { .length = 20, .bytes = 24 },
    .closure = { .is_c = 10, .upvalue_count = 11, .code = 40 },
    .table = { .nodes = 40, .array_count = 48, .array = 16, .node_size = 24, .key = 8 },
    .proto = { .type = 7, .size = 104, .parameter_count = 10, .line = 72, .constants = 32,
               .upvalues = 88, .lines = 80, .locals = 96, .source = 64 },
    .code = { .argument_gap = 1 },
};
/* clang-format on */

/* An object's type. A value has the complement of that in its high bits. */
enum luajit_type {
    LUAJIT_NIL = 0,
    LUAJIT_LIGHT_USERDATA = 3,
    LUAJIT_STRING = 4,
    LUAJIT_THREAD = 6,
    LUAJIT_PROTO = 7,
    LUAJIT_FUNCTION = 8,
    LUAJIT_TRACE = 9,
    LUAJIT_CDATA = 10,
    LUAJIT_TABLE = 11,
    LUAJIT_USERDATA = 12,
    LUAJIT_NUMBER = 13, /* or more */
};

enum {
    LUAJIT_OBJECT_TYPE = 9,
    LUAJIT_SLOT_SIZE = 8,
    LUAJIT_ADDRESS_BITS = 47,
    LUAJIT_THREAD_STACK_END = 48,
    LUAJIT_THREAD_SIZE = 96, /* OpenResty's is larger */
    LUAJIT_ENVIRONMENT = 16, /* of a function or a userdata */
    LUAJIT_METATABLE = 32,   /* of a table or a userdata */
    LUAJIT_TABLE_NODE_MASK = 52,
    LUAJIT_UPVALUE_SLOT = 32,
    LUAJIT_CDATA_VALUE = 16,
    LUAJIT_CLOSURE_HEADER = 32, /* the address of the instruction that starts a call */
    LUAJIT_PROTO_CODE_COUNT = 12,
    LUAJIT_PROTO_OBJECT_COUNT = 48,
    LUAJIT_PROTO_UPVALUE_COUNT = 60,
    LUAJIT_PROTO_FLAGS = 61,
    LUAJIT_HAS_CHILDREN = 1,
    LUAJIT_C_FUNCTION = 1, /* at `closure.is_c`. Lua's have 0, and each built-in its own number */
};

/* In the global state. All but the first two count from `global.metamethod_names`, which varies. */
enum {
    LUAJIT_HOOK_MASK = 145,
    LUAJIT_STATE = 184,
    LUAJIT_RUNNING_THREAD = -56,
    LUAJIT_TRACE_BASE = -48, /* the frame of compiled code; 0 outside it */
    LUAJIT_C_TYPES = -40,
    LUAJIT_CDATA_METATABLE = 256,
};

/* Bits of the hook mask. */
enum {
    LUAJIT_HOOK_EVENTS = 0x0F,
    LUAJIT_IN_HOOK = 0x10,
    LUAJIT_IN_EVENT = 0x20, /* in a handler of the compiler's events */
    LUAJIT_IN_FINALIZER = 0x40,
};

/* The values of LUAJIT_STATE. One that is not negative is the number of the running trace. */
enum {
    LUAJIT_IN_INTERPRETER = -1,
    LUAJIT_IN_C = -2,
    LUAJIT_IN_GC = -3, /* all below are the compiler's */
};

/* Each entry into the VM has a record on the C stack. `thread.handler` has flags in its low bits.
 */
enum {
    LUAJIT_ENTRY_FLAGS = 3,
    LUAJIT_ENTRY_RESULTS = 8, /* negative if the entry has made no frame */
    LUAJIT_ENTRY_ERROR_FUNCTION = 12,
    LUAJIT_ENTRY_INSTRUCTION = 24,
    LUAJIT_ENTRY_OUTER = 32,
};

static inline enum luajit_type luajit_type_of(uint64_t value)
{
    const uint64_t type = ~value >> LUAJIT_ADDRESS_BITS;
    return type < LUAJIT_NUMBER ? (enum luajit_type)type : LUAJIT_NUMBER;
}

static inline uintptr_t luajit_address_of(uint64_t value)
{
    return value & (((uint64_t)1 << LUAJIT_ADDRESS_BITS) - 1);
}

static inline uintptr_t luajit_late_field(const struct vm_layout *layout, uintptr_t global,
                                          int offset)
{
    return global + (uintptr_t)(layout->global.metamethod_names + offset);
}

/*
 * Built-ins that are written in assembly share their C functions, so each has a number in place of
 * an address. The names of variables are plain text, and no Lua strings. This bit marks both.
 */
#define LUAJIT_NO_OBJECT ((uintptr_t)1 << 63)

#endif
