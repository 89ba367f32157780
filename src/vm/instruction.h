/* instruction.h - what a profile needs to know of an instruction, in any Lua. */
#ifndef LUATOP_VM_INSTRUCTION_H
#define LUATOP_VM_INSTRUCTION_H

#include <stdint.h>

/* A step is what runs from one hook event of a line or an instruction to the next. */
struct instruction {
    uint32_t key; /* its line, or its opcode, as the mode has it */
    /* Of the step that begins here. */
    uint16_t length;      /* the most instructions that it can have */
    uint16_t weight;      /* the usual time of those without a hook, but for calls and returns */
    uint16_t call_weight; /* that of its calls and returns */
    uint8_t search;       /* how many entries Lua adds up to find its line */
    uint8_t traits;       /* enum step_trait */
};

enum step_trait {
    STEP_MAY_RETURN = 1 << 0,
    STEP_MAY_BE_SLOW = 1 << 1, /* its time depends on its data, as a table's or a string's does */
};

/* Processors differ in how these two compare, so calibration gives each its own unit. */
enum {
    INSTRUCTION_WEIGHT = 8, /* of a simple instruction, such as a move */
    CALL_WEIGHT = 32,       /* of a call and its return */
};

/* A call's position is the index of the next instruction, of which a record holds these bits. */
enum {
    CALL_SITE_BITS = 13,
    CALL_SITE_MASK = (1 << CALL_SITE_BITS) - 1,
    CALL_SITE_TAIL = 1 << CALL_SITE_BITS, /* Lua keeps no position for a tail call */
};

struct call_site {
    uint32_t position; /* its low bits, or CALL_SITE_TAIL */
    uint32_t line;
};

/* The opcodes of all Luas, by number. The names are those that `luac -l` prints. */
struct opcode_set {
    const char *const *names;
    uint32_t count;
};

extern const struct opcode_set vm_opcodes;

#endif
