/* bytecode.h - decodes the instructions of any version into one form. */
#ifndef LUATOP_VM_BYTECODE_H
#define LUATOP_VM_BYTECODE_H

#include "vm/objects.h"
#include "vm/opcodes.h"

/* A register, or the index of a constant. */
struct vm_operand {
    uint16_t index;
    bool is_constant;
};

/*
 * A word that is only an operand of the instruction before it has the opcode EXTRAARG. The operands
 * are those of 5.4 for that opcode, but any key or value may be a constant.
 */
struct vm_instruction {
    uint8_t listed; /* the enum vm_opcode that has its name */
    uint8_t opcode; /* the one that does its job: 5.1's TFORLOOP is a TFORCALL */
    uint8_t a;
    struct vm_operand b, c;
    uint32_t wide; /* Bx, or the Ax of EXTRAARG */
    int32_t jump;  /* of JMP, from the instruction after it */
};

static inline enum vm_opcode vm_listed_opcode(const struct vm_layout *layout, uint32_t word)
{
    const uint8_t own = word & (layout->code.has_wide_operands ? 0x3F : 0x7F);
    return layout->code.opcodes[own] ? layout->code.opcodes[own] : own;
}

/* Whether the instruction calls a function of its own accord, and not as a metamethod. */
static inline bool vm_is_call(enum vm_opcode opcode)
{
    return opcode == OP_CALL || opcode == OP_TAILCALL || opcode == OP_TFORCALL ||
           opcode == OP_TFORLOOP;
}

static inline bool vm_is_arithmetic(enum vm_opcode opcode)
{
    return opcode >= OP_ADD && opcode <= OP_SHR;
}

/*
 * Decodes `count` instructions from position `first`, which must all lie within the code. The
 * caller frees the result, which is NULL when memory runs out. What cannot be read is EXTRAARG.
 * On LuaJIT, a CLOSURE has its child's index only if `first` is 0.
 */
struct vm_instruction *vm_decode(struct vm vm, const struct vm_proto *proto, int first, int count);

#endif
