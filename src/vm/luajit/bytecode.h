/* bytecode.h - LuaJIT's instructions: an opcode, and the operands A, C and B, or A and D. */
#ifndef LUATOP_VM_LUAJIT_BYTECODE_H
#define LUATOP_VM_LUAJIT_BYTECODE_H

#include <stdbool.h>
#include <stdint.h>

/* The opcodes that luatop tells apart. Each also stands for those up to the next. */
enum luajit_opcode {
    BC_ISLT = 0,
    BC_ISLE = 2,
    BC_ISEQV = 4,
    BC_ISTC = 12,
    BC_IST = 14,
    BC_ISTYPE = 16,
    BC_MOV = 18,
    BC_NOT,
    BC_UNM,
    BC_LEN,
    BC_ADDVN, /* three groups of add, subtract, multiply, divide and modulo */
    BC_POW = 37,
    BC_CAT,
    BC_KSTR,
    BC_KCDATA,
    BC_UGET = 45,
    BC_USETV,
    BC_USETS,
    BC_UCLO = 50,
    BC_FNEW,
    BC_TNEW,
    BC_GGET = 54,
    BC_GSET,
    BC_TGETV,
    BC_TGETS,
    BC_TGETB,
    BC_TSETV = 60,
    BC_TSETS,
    BC_TSETB,
    BC_TSETM,
    BC_CALLM = 65,
    BC_CALL,
    BC_CALLMT,
    BC_CALLT,
    BC_ITERC,
    BC_VARG = 71,
    BC_ISNEXT,
    BC_FORI = 77,
    BC_FORL = 79,
    BC_JMP = 88,
    BC_BNOT, /* only in builds that have bit operators */
};

static inline enum luajit_opcode luajit_opcode_of(uint32_t word)
{
    return word & 0xFF;
}

static inline uint8_t luajit_operand_a(uint32_t word)
{
    return word >> 8 & 0xFF;
}

/* Whether the instruction makes a frame, two registers above its operand A. */
static inline bool luajit_is_call(uint32_t word)
{
    const enum luajit_opcode opcode = luajit_opcode_of(word);
    return opcode == BC_CALLM || opcode == BC_CALL || (opcode >= BC_ITERC && opcode < BC_VARG);
}

/* Loops and returns are rewritten when they start a trace, or have failed to. */
static inline bool luajit_may_rewrite(uint32_t word)
{
    return luajit_opcode_of(word) >= BC_ITERC && luajit_opcode_of(word) <= BC_JMP;
}

#endif
