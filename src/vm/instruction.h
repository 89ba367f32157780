/* instruction.h - what a profile needs to know of an instruction, in any Lua. */
#ifndef LUATOP_VM_INSTRUCTION_H
#define LUATOP_VM_INSTRUCTION_H

#include <stdint.h>

struct instruction {
    uint32_t key;    /* its line, or its opcode, as the mode has it */
    uint16_t length; /* about how many instructions run from here until the next hook event */
    uint16_t search; /* how many entries Lua adds up to find its line */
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

/* One Lua's opcodes, by number. The names are those that `luac -l` prints. */
struct opcode_set {
    const char *const *names;
    uint32_t count;
};

extern const struct opcode_set vm_opcodes;

#endif
