/* instruction.h - what the lines and opcodes modes need to know of an instruction, in any Lua. */
#ifndef LUATOP_VM_INSTRUCTION_H
#define LUATOP_VM_INSTRUCTION_H

#include <stdint.h>

struct instruction {
    uint32_t key;    /* its line, or its opcode, as the mode has it */
    uint16_t length; /* about how many instructions run from here until the next hook event */
    uint16_t search; /* how many entries Lua adds up to find its line */
};

/* One Lua's opcodes, by number. The names are those that `luac -l` prints. */
struct opcode_set {
    const char *const *names;
    uint32_t count;
};

extern const struct opcode_set vm_opcodes;

#endif
