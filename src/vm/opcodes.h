/*
 * opcodes.h - the opcodes of all versions, in one numbering.
 *
 * An opcode is known by the name that `luac -l` gives it, so ADD is the same in every Lua. Saved
 * profiles hold these numbers: they are those of 5.4, and any other opcode is added at the end.
 */
#ifndef LUATOP_VM_OPCODES_H
#define LUATOP_VM_OPCODES_H

/* clang-format off */
#define VM_FOR_EACH_OPCODE(X) \
    X(MOVE) X(LOADI) X(LOADF) X(LOADK) X(LOADKX) X(LOADFALSE) X(LFALSESKIP) X(LOADTRUE) \
    X(LOADNIL) X(GETUPVAL) X(SETUPVAL) X(GETTABUP) X(GETTABLE) X(GETI) X(GETFIELD) X(SETTABUP) \
    X(SETTABLE) X(SETI) X(SETFIELD) X(NEWTABLE) X(SELF) X(ADDI) X(ADDK) X(SUBK) X(MULK) X(MODK) \
    X(POWK) X(DIVK) X(IDIVK) X(BANDK) X(BORK) X(BXORK) X(SHRI) X(SHLI) X(ADD) X(SUB) X(MUL) \
    X(MOD) X(POW) X(DIV) X(IDIV) X(BAND) X(BOR) X(BXOR) X(SHL) X(SHR) X(MMBIN) X(MMBINI) \
    X(MMBINK) X(UNM) X(BNOT) X(NOT) X(LEN) X(CONCAT) X(CLOSE) X(TBC) X(JMP) X(EQ) X(LT) X(LE) \
    X(EQK) X(EQI) X(LTI) X(LEI) X(GTI) X(GEI) X(TEST) X(TESTSET) X(CALL) X(TAILCALL) X(RETURN) \
    X(RETURN0) X(RETURN1) X(FORLOOP) X(FORPREP) X(TFORPREP) X(TFORCALL) X(TFORLOOP) X(SETLIST) \
    X(CLOSURE) X(VARARG) X(VARARGPREP) X(EXTRAARG) X(LOADBOOL) X(GETGLOBAL) X(SETGLOBAL) \
    X(GETVARG) X(ERRNNIL)
/* clang-format on */

#define VM_OPCODE_CONSTANT(name) OP_##name,

enum vm_opcode {
    VM_FOR_EACH_OPCODE(VM_OPCODE_CONSTANT) VM_OPCODE_COUNT
};

#endif
