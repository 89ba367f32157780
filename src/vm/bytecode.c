#include "vm/bytecode.h"

#include <stdlib.h>

#include "base/array.h"
#include "vm/luajit/bytecode.h"

static struct vm_operand wide_operand(uint32_t bits)
{
    return (struct vm_operand){ bits & 0xFF, bits >> 8 & 1 };
}

/* The form of 5.1 to 5.3. */
static void decode_wide(struct vm_instruction *instruction, uint32_t word)
{
    instruction->a = word >> 6 & 0xFF;
    instruction->b = wide_operand(word >> 23);
    instruction->c = wide_operand(word >> 14);
    instruction->wide = instruction->opcode == OP_EXTRAARG ? word >> 6 : word >> 14;
    instruction->jump = (int32_t)(word >> 14) - 0x1FFFF;
}

/* Since 5.4 the opcode says which operands are constants, with one more bit for a store's value. */
static void decode_narrow(const struct vm_layout *layout, struct vm_instruction *instruction,
                          uint32_t word)
{
    const enum vm_opcode opcode = instruction->opcode;
    const bool k = word >> 15 & 1;
    const unsigned b_bits =
        opcode == OP_NEWTABLE && layout->code.table_size_bits ? layout->code.table_size_bits : 8;
    const bool has_constant_key = opcode == OP_GETTABUP || opcode == OP_GETFIELD ||
                                  (opcode == OP_SELF && layout->version > VM_LUA_5_4);
    instruction->a = word >> 7 & 0xFF;
    instruction->b = (struct vm_operand){ word >> 16 & ((1U << b_bits) - 1),
                                          opcode == OP_SETTABUP || opcode == OP_SETFIELD };
    instruction->c = (struct vm_operand){ (uint16_t)(word >> (16 + b_bits)),
                                          has_constant_key || (k && opcode != OP_GETTABLE) };
    instruction->wide = opcode == OP_EXTRAARG ? word >> 7 : word >> 15;
    instruction->jump = (int32_t)(word >> 7) - 0xFFFFFF;
}

/* The opcode that does the same job. One that changes no register's meaning is an EXTRAARG. */
static enum vm_opcode translate_luajit(enum luajit_opcode own)
{
    /* clang-format off */
    static const struct {
        uint8_t first, opcode;
    } groups[] = {
        { BC_ISLT, OP_LT }, { BC_ISLE, OP_LE }, { BC_ISEQV, OP_EQ }, { BC_ISTC, OP_TESTSET },
        { BC_IST, OP_TEST }, { BC_ISTYPE, OP_EXTRAARG }, { BC_MOV, OP_MOVE }, { BC_NOT, OP_NOT },
        { BC_UNM, OP_UNM }, { BC_LEN, OP_LEN }, { BC_POW, OP_POW }, { BC_CAT, OP_CONCAT },
        { BC_KSTR, OP_LOADK }, { BC_KCDATA, OP_LOADI }, { BC_UGET, OP_GETUPVAL },
        { BC_USETV, OP_SETUPVAL }, { BC_USETS, OP_EXTRAARG }, { BC_FNEW, OP_CLOSURE },
        { BC_TNEW, OP_NEWTABLE }, { BC_GGET, OP_GETGLOBAL }, { BC_GSET, OP_SETGLOBAL },
        { BC_TGETV, OP_GETTABLE }, { BC_TGETS, OP_GETFIELD }, { BC_TGETB, OP_GETI },
        { BC_TSETV, OP_SETTABLE }, { BC_TSETS, OP_SETFIELD }, { BC_TSETB, OP_SETI },
        { BC_TSETM, OP_EXTRAARG }, { BC_CALLM, OP_CALL }, { BC_CALLMT, OP_TAILCALL },
        { BC_ITERC, OP_TFORCALL }, { BC_VARG, OP_VARARG }, { BC_ISNEXT, OP_EXTRAARG },
        { BC_JMP, OP_JMP }, { BC_BNOT, OP_BNOT },
    };
    /* clang-format on */
    static const uint8_t arithmetic[] = { OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD };
    if (own >= BC_ADDVN && own < BC_POW)
        return arithmetic[(own - BC_ADDVN) % ARRAY_LENGTH(arithmetic)];
    size_t group = ARRAY_LENGTH(groups) - 1;
    while (groups[group].first > own)
        group--;
    return groups[group].opcode;
}

/* A store has its value in A. A method's call copies the object, and then looks the method up. */
static struct vm_instruction decode_luajit(uint32_t word, const struct vm_instruction *previous,
                                           uint32_t *closures)
{
    const enum luajit_opcode own = luajit_opcode_of(word);
    const uint8_t opcode = (uint8_t)translate_luajit(own), a = luajit_operand_a(word),
                  b = word >> 24;
    const struct vm_operand c = { word >> 16 & 0xFF, own == BC_TGETS || own == BC_TSETS };
    const uint16_t d = word >> 16;
    struct vm_instruction decoded = { opcode, opcode, a, { d, false }, c, d, d - 0x8000 };
    if (opcode == OP_GETTABLE || opcode == OP_GETFIELD) {
        decoded.b.index = b;
        if (previous && previous->opcode == OP_MOVE && previous->a == a + 2 &&
            previous->b.index == b)
            decoded.opcode = OP_SELF;
    } else if (opcode >= OP_SETTABLE && opcode <= OP_SETFIELD) {
        decoded = (struct vm_instruction){ opcode, opcode, b, c, .c.index = a };
    } else if (opcode == OP_SETUPVAL || opcode == OP_TEST) {
        decoded = (struct vm_instruction){ opcode, opcode, (uint8_t)d, .b.index = a };
    } else if (opcode == OP_CALL || opcode == OP_TAILCALL) {
        decoded.b.index = own == BC_CALL || own == BC_CALLT ? c.index : 0;
    } else if (opcode == OP_CLOSURE) {
        decoded.wide = (*closures)++;
    }
    return decoded;
}

/* How many of the words after an instruction are its operands, though they have other opcodes. */
static int count_operand_words(struct vm vm, const struct vm_proto *proto,
                               const struct vm_instruction *instruction)
{
    if (!vm.layout->code.lists_upvalues)
        return 0;
    if (instruction->opcode == OP_SETLIST)
        return instruction->c.index == 0 && !instruction->c.is_constant;
    /* The count of names is 0 in stripped code. That of upvalues precedes that of parameters. */
    uintptr_t child;
    uint8_t upvalues;
    const bool is_closure =
        instruction->opcode == OP_CLOSURE && instruction->wide < (uint32_t)proto->child_count &&
        vm_item(vm.memory, proto->children, instruction->wide, &child) &&
        vm_get(vm.memory, child + vm.layout->proto.parameter_count - 1, &upvalues);
    return is_closure ? upvalues : 0;
}

struct vm_instruction *vm_decode(struct vm vm, const struct vm_proto *proto, int first, int count)
{
    const struct vm_layout *layout = vm.layout;
    struct vm_instruction *code = malloc((size_t)count * sizeof *code);
    uint32_t word, closures = 0;
    vm_prefetch(vm.memory, proto->code + (size_t)first * sizeof word, (size_t)count * sizeof word);
    for (int i = 0, operand_words = 0; code && i < count; i++) {
        code[i] = (struct vm_instruction){ OP_EXTRAARG, OP_EXTRAARG, .a = 0 };
        if (operand_words > 0) {
            operand_words--;
            continue;
        }
        if (!vm_item(vm.memory, proto->code, first + i, &word))
            continue;
        if (vm_is_luajit(layout)) {
            code[i] = decode_luajit(word, i > 0 ? &code[i - 1] : NULL, &closures);
            continue;
        }
        if (vm_listed_opcode(layout, word) >= VM_OPCODE_COUNT)
            continue;
        code[i].listed = code[i].opcode = (uint8_t)vm_listed_opcode(layout, word);
        if (layout->version == VM_LUA_5_1 && code[i].listed == OP_TFORLOOP)
            code[i].opcode = OP_TFORCALL;
        if (layout->code.has_wide_operands)
            decode_wide(&code[i], word);
        else
            decode_narrow(layout, &code[i], word);
        operand_words = count_operand_words(vm, proto, &code[i]);
    }
    return code;
}
