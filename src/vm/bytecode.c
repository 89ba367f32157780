#include "vm/bytecode.h"

#include <stdlib.h>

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
    uint32_t word;
    vm_prefetch(vm.memory, proto->code + (size_t)first * sizeof word, (size_t)count * sizeof word);
    for (int i = 0, operand_words = 0; code && i < count; i++) {
        code[i] = (struct vm_instruction){ OP_EXTRAARG, OP_EXTRAARG, .a = 0 };
        if (operand_words > 0) {
            operand_words--;
            continue;
        }
        if (!vm_item(vm.memory, proto->code, first + i, &word) ||
            vm_listed_opcode(layout, word) >= VM_OPCODE_COUNT)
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
