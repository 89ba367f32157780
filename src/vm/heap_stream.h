/*
 * heap_stream.h - the records in which a heap walk tells what it finds, the same for every Lua.
 *
 * Objects are numbered in the order in which they are first referred to, and described in that
 * order. Object 0 stands for the roots, and has no record. The low bits of a record's first word
 * are its kind, and no record is split between two chunks.
 */
#ifndef LUATOP_VM_HEAP_STREAM_H
#define LUATOP_VM_HEAP_STREAM_H

#include <stdint.h>

/* Beside each kind: what else its first word has, from the low bits up; then its other words. */
enum walk_record {
    WALK_START,     /* whether references follow */
    WALK_OBJECT,    /* type, size; address (2). The next object, with its first block */
    WALK_BLOCK,     /* 0, size; address (2). Another block of that object */
    WALK_LARGE,     /* the bits of the next block's size for which its record has no room */
    WALK_REFERENCE, /* step, slot of its name; target. It is from the latest object or source */
    WALK_SOURCE,    /* nothing; an object that has been described, or 0 */
    WALK_NAME,      /* length, slot; the bytes, up to a whole word. It replaces the slot's name */
    WALK_END,
};

enum {
    WALK_KIND_BITS = 3,
    WALK_TYPE_BITS = 3,
    WALK_SIZE_SHIFT = WALK_KIND_BITS + WALK_TYPE_BITS,
    WALK_SIZE_BITS = 32 - WALK_SIZE_SHIFT,
    WALK_SLOT_SHIFT = 16,
    WALK_SLOT_BITS = 12,
    WALK_SLOTS = 1 << WALK_SLOT_BITS,
    WALK_LONGEST_NAME = 40, /* a length of one more says that the name was cut to this */
    WALK_ROOT = 0,
};

enum walk_type {
    WALK_STRING,
    WALK_TABLE,
    WALK_FUNCTION,
    WALK_USERDATA,
    WALK_THREAD,
    WALK_PROTO,
    WALK_UPVALUE,
    WALK_STRING_TABLE,
    WALK_TYPE_COUNT,
};

/* How one object refers to another. */
enum walk_step {
    /* These have a name. */
    STEP_FIELD,
    STEP_GLOBAL,
    STEP_MODULE,
    STEP_LOCAL, /* of the main thread */
    STEP_COROUTINE_LOCAL,
    STEP_UPVALUE, /* from a function to the variable, which has its value as STEP_CONTENT */

    STEP_ELEMENT, /* a value whose key is no string */
    STEP_KEY,     /* a key that is no string */
    STEP_STRING_KEY,
    STEP_WEAK_ENTRY, /* from the weak part of a table's entry to what lives as long as that */
    STEP_METATABLE,
    STEP_ENVIRONMENT,
    STEP_USER_VALUE,
    STEP_UNNAMED_UPVALUE,
    STEP_CONTENT,
    STEP_TEMPORARY,
    STEP_PART, /* a function's code, a constant, or the function that a frame runs */

    /* These are from the roots. */
    STEP_GLOBALS,
    STEP_MODULES,
    STEP_REGISTRY,
    STEP_MAIN_THREAD,
    STEP_RUNNING_THREAD,
    STEP_TYPE_METATABLE,
    STEP_STRING_TABLE,
    STEP_FINALIZING,
    STEP_OWN, /* to what luatop keeps in the state */

    /* The reader makes these of the globals or modules that it folds. */
    STEP_ANY_GLOBAL,
    STEP_ANY_MODULE,
    STEP_COUNT,
    STEP_FIRST_UNNAMED = STEP_ELEMENT,
};

#endif
