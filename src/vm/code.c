#include "vm/code.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"
#include "vm/opcodes.h"

enum {
    ABSOLUTE_LINE = INT8_MIN,
    MOST_REMOTE_CONSTANTS = 32, /* enough to tell two functions on the same lines apart */
};

uintptr_t vm_string_constant(struct memory_cache *memory, const struct vm_proto *proto,
                             unsigned index)
{
    struct vm_value constant;
    const bool is_read =
        (int)index < proto->constant_count && vm_item(memory, proto->constants, index, &constant);
    return is_read ? (uintptr_t)vm_value_string(&constant) : 0;
}

uintptr_t vm_upvalue_name(struct memory_cache *memory, const struct vm_proto *proto, unsigned index)
{
    struct vm_upvalue_name upvalue;
    const bool is_read =
        (int)index < proto->upvalue_count && vm_item(memory, proto->upvalues, index, &upvalue);
    return is_read ? (uintptr_t)upvalue.name : 0;
}

uint64_t vm_hash_code(struct memory_cache *memory, uint64_t hash, const struct vm_proto *proto)
{
    hash = hash_word(hash_word(hash, (uint64_t)proto->line), (uint64_t)proto->last_line);
    hash = vm_hash_bytes(memory, hash, (uintptr_t)proto->code,
                         (size_t)proto->code_count * sizeof *proto->code);
    hash =
        vm_hash_bytes(memory, hash, (uintptr_t)proto->line_deltas, (size_t)proto->line_delta_count);
    hash = vm_hash_bytes(memory, hash, (uintptr_t)proto->absolute_lines,
                         (size_t)proto->absolute_line_count * sizeof *proto->absolute_lines);
    struct vm_value constant;
    for (int i = 0; i < proto->constant_count &&
                    (!memory || memory->hashes_all || i < MOST_REMOTE_CONSTANTS) &&
                    vm_item(memory, proto->constants, i, &constant);
         i++) {
        hash = hash_word(hash, constant.tag);
        if (vm_value_string(&constant))
            hash = vm_hash_string(memory, hash, constant.bits);
        else if (constant.tag == VM_TAG_INTEGER || constant.tag == VM_TAG_FLOAT)
            hash = hash_word(hash, constant.bits);
    }
    return hash;
}

/* NOLINTNEXTLINE(misc-no-recursion): Lua's compiler nests functions at most 200 deep */
uint64_t vm_digest(uint64_t seed, const struct vm_proto *proto, vm_digest_visitor *visit,
                   void *context)
{
    uint64_t hash = vm_hash_code(NULL, seed, proto);
    for (int i = 0; i < proto->local_count; i++)
        hash = vm_hash_string(NULL, hash, (uintptr_t)proto->locals[i].name);
    for (int i = 0; i < proto->child_count; i++)
        hash = hash_word(hash, vm_digest(seed, proto->children[i], visit, context));
    if (visit)
        visit(context, hash);
    return hash;
}

/*
 * Lines are stored as differences, with an absolute one now and then, so they are read in order.
 * Stripped code has none.
 */
struct line_reader {
    const struct vm_absolute_line *absolute;
    int line;
};

static uint32_t read_line(struct line_reader *reader, const struct vm_proto *proto, int position)
{
    const int8_t delta = proto->line_deltas[position];
    reader->line = delta == ABSOLUTE_LINE ? reader->absolute++->line : reader->line + delta;
    return (uint32_t)reader->line;
}

static void find_lines(const struct vm_proto *proto, struct instruction *instructions)
{
    struct line_reader reader = { proto->absolute_lines, proto->line };
    for (int i = 0, search = 0; i < proto->line_delta_count && i < proto->code_count; i++) {
        search = proto->line_deltas[i] == ABSOLUTE_LINE ? 0 : search + 1;
        instructions[i].key = read_line(&reader, proto, i);
        instructions[i].search = (uint8_t)search;
    }
}

static bool is_call(unsigned opcode)
{
    return opcode == OP_CALL || opcode == OP_TAILCALL || opcode == OP_TFORCALL;
}

static bool may_call_metamethod(unsigned opcode)
{
    return (opcode >= OP_GETTABUP && opcode <= OP_SELF) ||
           (opcode >= OP_MMBIN && opcode <= OP_GEI) || opcode == OP_RETURN;
}

/* Until the list is made, `line` is UINT32_MAX where calls on several lines share a position. */
static void note_site(struct call_site *site, uint32_t line)
{
    site->line = !site->line || site->line == line ? line : UINT32_MAX;
}

/* Where positions repeat, only real calls are listed, so that few of them share one. */
struct call_site *vm_list_call_sites(const struct vm_proto *proto, size_t *count)
{
    const int length = MIN(proto->line_delta_count, proto->code_count);
    const size_t tail = (size_t)MIN(length, CALL_SITE_MASK) + 1;
    struct call_site *sites = calloc(tail + 1, sizeof *sites);
    struct line_reader reader = { proto->absolute_lines, proto->line };
    for (int i = 0; sites && i < length; i++) {
        const uint32_t line = read_line(&reader, proto, i);
        const unsigned opcode = vm_opcode(proto->code[i]);
        if (is_call(opcode) || (length <= CALL_SITE_MASK && may_call_metamethod(opcode)))
            note_site(&sites[(i + 1) & CALL_SITE_MASK], line);
        if (opcode == OP_TAILCALL)
            note_site(&sites[tail], line);
    }
    *count = 0;
    for (size_t i = 1; sites && i <= tail; i++)
        if (sites[i].line && sites[i].line != UINT32_MAX)
            sites[(*count)++] =
                (struct call_site){ i == tail ? CALL_SITE_TAIL : (uint32_t)i, sites[i].line };
    return sites;
}

static bool is_test(unsigned opcode)
{
    return opcode >= OP_EQ && opcode <= OP_TESTSET;
}

/* Such an instruction is usually skipped by the one before. */
static bool is_part_of_previous(unsigned opcode)
{
    return (opcode >= OP_MMBIN && opcode <= OP_MMBINK) || opcode == OP_EXTRAARG;
}

/*
 * A weight is an instruction's time in common use, without the gc and without any callee. These
 * proportions were measured on x86-64; calibration gives their units.
 */

/* 0 for an instruction that neither calls nor returns. */
static uint16_t call_weight_of(unsigned opcode)
{
    static const uint8_t weights[OP_EXTRAARG + 1] = {
        [OP_CALL] = 20,   [OP_TAILCALL] = 24, [OP_TFORCALL] = 24,
        [OP_RETURN] = 20, [OP_RETURN0] = 8,   [OP_RETURN1] = CALL_WEIGHT - 20,
    };
    return opcode <= OP_EXTRAARG ? weights[opcode] : 0;
}

static uint16_t weight_of(uint32_t instruction)
{
    enum {
        MULTIPLICATION = 10,
        TEST = 12,
        ALLOCATION = 64,
    };
    /* clang-format off */
    static const uint8_t weights[OP_EXTRAARG + 1] = {
        [OP_GETTABUP] = 16, [OP_GETTABLE] = 11, [OP_GETFIELD] = 16, [OP_SELF] = 28,
        [OP_SETTABUP] = 18, [OP_SETTABLE] = 11, [OP_SETFIELD] = 18, [OP_SETLIST] = 16,
        [OP_POW] = 40, [OP_LEN] = 22, [OP_EQ] = 14, [OP_EQK] = 14, [OP_CONCAT] = 2 * ALLOCATION,
        [OP_MMBIN] = 40, [OP_MMBINI] = 40, [OP_MMBINK] = 40,
        [OP_FORPREP] = 24, [OP_FORLOOP] = 6, [OP_TFORPREP] = 32,
        [OP_CLOSE] = 20, [OP_CLOSURE] = ALLOCATION * 3 / 2, [OP_VARARG] = 14,
    };
    /* clang-format on */
    const unsigned opcode = vm_opcode(instruction);
    if (call_weight_of(opcode))
        return 0;
    if (opcode == OP_NEWTABLE) /* the hash part and the array are blocks of their own */
        return ALLOCATION * (1 + (vm_operand_b(instruction) > 0) + (vm_operand_c(instruction) > 0));
    if (opcode <= OP_EXTRAARG && weights[opcode])
        return weights[opcode];
    if ((opcode >= OP_MULK && opcode <= OP_IDIVK) || (opcode >= OP_MUL && opcode <= OP_IDIV))
        return MULTIPLICATION;
    return is_test(opcode) ? TEST : INSTRUCTION_WEIGHT;
}

static uint8_t traits_of(unsigned opcode)
{
    if (opcode >= OP_TAILCALL && opcode <= OP_RETURN1)
        return STEP_MAY_RETURN;
    const bool may_be_slow = (opcode >= OP_GETTABUP && opcode <= OP_SELF) ||
                             (opcode >= OP_LEN && opcode <= OP_EQK && opcode != OP_JMP) ||
                             opcode == OP_MODK || opcode == OP_POWK || opcode == OP_MOD ||
                             opcode == OP_POW || opcode >= OP_SETLIST;
    return may_be_slow && opcode != OP_EXTRAARG ? STEP_MAY_BE_SLOW : 0;
}

static uint16_t add_up(unsigned left, unsigned right)
{
    return (uint16_t)MIN(left + right, UINT16_MAX);
}

/* What runs of a step from `position` on: nothing, if Lua gives an event there. */
static struct instruction rest_of_step(const struct vm_proto *proto,
                                       const struct instruction *steps, int from, int position)
{
    const bool goes_on =
        position > from && position < proto->code_count && steps[position].key == steps[from].key;
    return goes_on ? steps[position] : (struct instruction){ 0 };
}

/* A branch is often one for errors, so it gets no more than the weight of common instructions. */
static unsigned branch_weight(struct instruction branch)
{
    return MIN(branch.weight, branch.length * INSTRUCTION_WEIGHT * 3U / 2);
}

/* What runs of a step after its instruction at `position`. Loops are taken to go round again. */
static struct instruction step_after(const struct vm_proto *proto, const struct instruction *steps,
                                     int position)
{
    const unsigned opcode = vm_opcode(proto->code[position]);
    if ((opcode >= OP_TAILCALL && opcode <= OP_FORLOOP) || opcode == OP_TFORPREP ||
        opcode == OP_TFORCALL)
        return (struct instruction){ 0 };
    const int jump = position + is_test(opcode);
    if (jump == proto->code_count || vm_opcode(proto->code[jump]) != OP_JMP)
        return rest_of_step(proto, steps, position, position + 1);
    const struct instruction taken =
        rest_of_step(proto, steps, position, jump + 1 + vm_operand_sj(proto->code[jump]));
    if (!is_test(opcode))
        return taken;
    const struct instruction skipped = rest_of_step(proto, steps, position, jump + 1);
    return (struct instruction){
        .length = MAX(taken.length, skipped.length),
        .weight = (uint16_t)((branch_weight(taken) + branch_weight(skipped)) / 2),
        .call_weight = (uint16_t)((MIN(taken.call_weight, CALL_WEIGHT) +
                                   MIN(skipped.call_weight, CALL_WEIGHT)) /
                                  2),
        .traits = taken.traits | skipped.traits,
    };
}

/* Extends each instruction's step to the end of its line. */
static void join_lines(const struct vm_proto *proto, struct instruction *steps)
{
    for (int i = proto->code_count - 1; i >= 0; i--) {
        const bool is_skipped = is_part_of_previous(vm_opcode(proto->code[i]));
        const struct instruction rest = step_after(proto, steps, i);
        steps[i].length = add_up(is_skipped ? 0 : steps[i].length, rest.length);
        steps[i].weight = add_up(is_skipped ? 0 : steps[i].weight, rest.weight);
        steps[i].call_weight = add_up(steps[i].call_weight, rest.call_weight);
        /* The line may also go on after a loop has ended. */
        steps[i].traits |=
            rest.traits | (rest_of_step(proto, steps, i, i + 1).traits & STEP_MAY_BE_SLOW);
    }
}

struct instruction *vm_list_instructions(const struct vm_proto *proto, bool by_line, size_t *count)
{
    *count = (size_t)proto->code_count;
    struct instruction *instructions = calloc(*count, sizeof *instructions);
    if (!instructions)
        return NULL;
    for (size_t i = 0; i < *count; i++) {
        const unsigned opcode = vm_opcode(proto->code[i]);
        instructions[i].key = by_line ? 0 : opcode;
        instructions[i].length = 1;
        instructions[i].weight = weight_of(proto->code[i]);
        instructions[i].call_weight = call_weight_of(opcode);
        instructions[i].traits = traits_of(opcode);
    }
    if (by_line) {
        find_lines(proto, instructions);
        join_lines(proto, instructions);
    }
    return instructions;
}

uint32_t vm_frame_line(const struct vm_frame *frame)
{
    const struct vm_proto *proto = vm_frame_proto(frame);
    size_t count;
    struct instruction *instructions = vm_list_instructions(proto, true, &count);
    const size_t pc = (size_t)(frame->next_instruction - proto->code) - 1;
    const uint32_t line = instructions && pc < count ? instructions[pc].key : 0;
    free(instructions);
    return line;
}
