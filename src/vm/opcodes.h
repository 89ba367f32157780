/* opcodes.h - Lua 5.4's instructions. */
#ifndef LUATOP_VM_OPCODES_H
#define LUATOP_VM_OPCODES_H

#include <stdbool.h>
#include <stdint.h>

enum vm_opcode {
    OP_MOVE = 0,
    OP_LOADK = 3,
    OP_LOADKX = 4,
    OP_GETUPVAL = 9,
    OP_SETUPVAL = 10,
    OP_GETTABUP = 11,
    OP_GETTABLE = 12,
    OP_GETFIELD = 14,
    OP_SETTABUP = 15,
    OP_SETTABLE = 16,
    OP_SETI = 17,
    OP_SETFIELD = 18,
    OP_NEWTABLE = 19,
    OP_SELF = 20,
    OP_MULK = 24,
    OP_MODK = 25,
    OP_POWK = 26,
    OP_IDIVK = 28,
    OP_MUL = 36,
    OP_MOD = 37,
    OP_POW = 38,
    OP_IDIV = 40,
    OP_MMBIN = 46,
    OP_MMBINI = 47,
    OP_MMBINK = 48,
    OP_UNM = 49,
    OP_BNOT = 50,
    OP_LEN = 52,
    OP_CONCAT = 53,
    OP_CLOSE = 54,
    OP_JMP = 56,
    OP_EQ = 57,
    OP_LT = 58,
    OP_LE = 59,
    OP_EQK = 60,
    OP_LTI = 62,
    OP_LEI = 63,
    OP_GTI = 64,
    OP_GEI = 65,
    OP_TEST = 66,
    OP_TESTSET = 67,
    OP_CALL = 68,
    OP_TAILCALL = 69,
    OP_RETURN = 70,
    OP_RETURN0 = 71,
    OP_RETURN1 = 72,
    OP_FORLOOP = 73,
    OP_FORPREP = 74,
    OP_TFORPREP = 75,
    OP_TFORCALL = 76,
    OP_SETLIST = 78,
    OP_CLOSURE = 79,
    OP_VARARG = 80,
    OP_EXTRAARG = 82,
};

static inline unsigned vm_opcode(uint32_t instruction)
{
    return instruction & 0x7F;
}

static inline unsigned vm_operand_a(uint32_t instruction)
{
    return instruction >> 7 & 0xFF;
}

/* In a store: operand C is a constant, not a register. */
static inline bool vm_operand_k(uint32_t instruction)
{
    return instruction >> 15 & 1;
}

static inline unsigned vm_operand_b(uint32_t instruction)
{
    return instruction >> 16 & 0xFF;
}

static inline unsigned vm_operand_c(uint32_t instruction)
{
    return instruction >> 24;
}

static inline unsigned vm_operand_bx(uint32_t instruction)
{
    return instruction >> 15;
}

static inline unsigned vm_operand_ax(uint32_t instruction)
{
    return instruction >> 7;
}

/* How far a jump goes, from the instruction after it. */
static inline int vm_operand_sj(uint32_t instruction)
{
    return (int)vm_operand_ax(instruction) - 0xFFFFFF;
}

#endif
