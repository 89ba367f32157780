#include "vm/listing.h"

#include <stdlib.h>
#include <sys/param.h>

#include "vm/bytecode.h"

enum {
    ABSOLUTE_LINE = INT8_MIN
};

struct code_listing {
    const struct vm_layout *layout;
    struct vm_proto proto;
    struct vm_instruction *code;
    int line_count; /* 0 in stripped code */
    /* Lines are read in order, since they may be differences with an absolute one now and then. */
    const struct vm_absolute_line *absolute;
    int line;
};

/* The caller frees `code`, which is NULL when memory runs out. */
static struct code_listing begin_listing(struct vm vm, uintptr_t proto)
{
    struct code_listing listing = { .layout = vm.layout };
    if (!vm_read_proto(vm, proto, &listing.proto))
        return listing;
    listing.code = vm_decode(vm, &listing.proto, 0, listing.proto.code_count);
    listing.line_count = MIN(listing.proto.line_count, listing.proto.code_count);
    listing.absolute = (const struct vm_absolute_line *)listing.proto.absolute_lines;
    listing.line = listing.proto.line;
    return listing;
}

static bool has_whole_line(const struct code_listing *listing, int position)
{
    return !listing->layout->proto.absolute_lines ||
           ((const int8_t *)listing->proto.lines)[position] == ABSOLUTE_LINE;
}

static uint32_t read_line(struct code_listing *listing, int position)
{
    if (vm_is_luajit(listing->layout)) {
        const size_t size = listing->proto.line_size;
        uint32_t distance = 0;
        memcpy(&distance, (const char *)listing->proto.lines + (size_t)position * size, size);
        return (uint32_t)listing->proto.line + distance;
    }
    if (!listing->layout->proto.absolute_lines)
        return (uint32_t)((const int *)listing->proto.lines)[position];
    listing->line = has_whole_line(listing, position)
                        ? listing->absolute++->line
                        : listing->line + ((const int8_t *)listing->proto.lines)[position];
    return (uint32_t)listing->line;
}

static void find_lines(struct code_listing *listing, struct instruction *instructions)
{
    for (int i = 0, search = 0; i < listing->line_count; i++) {
        search = has_whole_line(listing, i) ? 0 : search + 1;
        instructions[i].key = read_line(listing, i);
        instructions[i].search = (uint8_t)search;
    }
}

static bool uses_table(unsigned opcode)
{
    return (opcode >= OP_GETTABUP && opcode <= OP_SELF) || opcode == OP_GETGLOBAL ||
           opcode == OP_SETGLOBAL;
}

/* Since 5.4, arithmetic leaves that to the instruction after it. */
static bool may_call_metamethod(const struct vm_layout *layout, unsigned opcode)
{
    return uses_table(opcode) || (opcode >= OP_MMBIN && opcode <= OP_GEI) || opcode == OP_RETURN ||
           (vm_is_arithmetic(opcode) && layout->version < VM_LUA_5_4);
}

static bool may_allocate(unsigned opcode)
{
    return opcode == OP_NEWTABLE || opcode == OP_SETLIST || opcode == OP_CLOSURE ||
           opcode == OP_VARARG || opcode == OP_VARARGPREP;
}

/* Until the list is made, `line` is UINT32_MAX where calls on several lines share a position. */
static void note_site(struct call_site *site, uint32_t line)
{
    site->line = !site->line || site->line == line ? line : UINT32_MAX;
}

/* Where positions repeat, only real calls are listed, so that few of them share one. */
struct call_site *vm_list_call_sites(struct vm vm, uintptr_t proto, size_t *count)
{
    struct code_listing listing = begin_listing(vm, proto);
    const int length = listing.line_count;
    const size_t tail = (size_t)MIN(length, CALL_SITE_MASK) + 1;
    struct call_site *sites = listing.code ? calloc(tail + 1, sizeof *sites) : NULL;
    for (int i = 0; sites && i < length; i++) {
        const uint32_t line = read_line(&listing, i);
        const unsigned opcode = listing.code[i].opcode;
        if (vm_is_call(opcode) ||
            (length <= CALL_SITE_MASK &&
             (may_call_metamethod(vm.layout, opcode) || may_allocate(opcode))))
            note_site(&sites[(i + 1) & CALL_SITE_MASK], line);
        if (opcode == OP_TAILCALL)
            note_site(&sites[tail], line);
    }
    free(listing.code);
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
    static const uint8_t weights[VM_OPCODE_COUNT] = {
        [OP_CALL] = 20,   [OP_TAILCALL] = 24, [OP_TFORCALL] = 24,
        [OP_RETURN] = 20, [OP_RETURN0] = 8,   [OP_RETURN1] = CALL_WEIGHT - 20,
    };
    return weights[opcode];
}

static uint16_t weight_of(const struct vm_instruction *instruction)
{
    enum {
        MULTIPLICATION = 10,
        TEST = 12,
        ALLOCATION = 64,
    };
    /* clang-format off */
    static const uint8_t weights[VM_OPCODE_COUNT] = {
        [OP_GETTABUP] = 16, [OP_GETTABLE] = 11, [OP_GETFIELD] = 16, [OP_SELF] = 28,
        [OP_SETTABUP] = 18, [OP_SETTABLE] = 11, [OP_SETFIELD] = 18, [OP_SETLIST] = 16,
        [OP_POW] = 40, [OP_LEN] = 22, [OP_EQ] = 14, [OP_EQK] = 14, [OP_CONCAT] = 2 * ALLOCATION,
        [OP_MMBIN] = 40, [OP_MMBINI] = 40, [OP_MMBINK] = 40,
        [OP_FORPREP] = 24, [OP_FORLOOP] = 6, [OP_TFORPREP] = 32,
        [OP_CLOSE] = 20, [OP_CLOSURE] = ALLOCATION * 3 / 2, [OP_VARARG] = 14,
        [OP_GETGLOBAL] = 16, [OP_SETGLOBAL] = 18, [OP_GETVARG] = 11,
    };
    /* clang-format on */
    const unsigned opcode = instruction->opcode;
    if (call_weight_of(opcode))
        return 0;
    if (opcode == OP_NEWTABLE) /* the hash part and the array are blocks of their own */
        return ALLOCATION * (1 + (instruction->b.index > 0) + (instruction->c.index > 0));
    if (opcode == OP_GETTABLE && instruction->c.is_constant)
        return weights[OP_GETFIELD];
    if (opcode == OP_SETTABLE && instruction->b.is_constant)
        return weights[OP_SETFIELD];
    if (weights[opcode])
        return weights[opcode];
    if ((opcode >= OP_MULK && opcode <= OP_IDIVK) || (opcode >= OP_MUL && opcode <= OP_IDIV))
        return MULTIPLICATION;
    return is_test(opcode) ? TEST : INSTRUCTION_WEIGHT;
}

static uint8_t traits_of(unsigned opcode)
{
    if (opcode >= OP_TAILCALL && opcode <= OP_RETURN1)
        return STEP_MAY_RETURN;
    const bool may_be_slow = uses_table(opcode) ||
                             (opcode >= OP_LEN && opcode <= OP_EQK && opcode != OP_JMP) ||
                             opcode == OP_MODK || opcode == OP_POWK || opcode == OP_MOD ||
                             opcode == OP_POW || (opcode >= OP_SETLIST && opcode <= OP_VARARGPREP);
    return may_be_slow ? STEP_MAY_BE_SLOW : 0;
}

static uint16_t add_up(unsigned left, unsigned right)
{
    return (uint16_t)MIN(left + right, UINT16_MAX);
}

/* What runs of a step from `position` on: nothing, if Lua gives an event there. */
static struct instruction rest_of_step(const struct code_listing *listing,
                                       const struct instruction *steps, int from, int position)
{
    const bool goes_on = position > from && position < listing->proto.code_count &&
                         steps[position].key == steps[from].key;
    return goes_on ? steps[position] : (struct instruction){ 0 };
}

/* A branch is often one for errors, so it gets no more than the weight of common instructions. */
static unsigned branch_weight(struct instruction branch)
{
    return MIN(branch.weight, branch.length * INSTRUCTION_WEIGHT * 3U / 2);
}

/* What runs of a step after its instruction at `position`. Loops are taken to go round again. */
static struct instruction step_after(const struct code_listing *listing,
                                     const struct instruction *steps, int position)
{
    const unsigned opcode = listing->code[position].opcode;
    if ((opcode >= OP_TAILCALL && opcode <= OP_FORLOOP) || opcode == OP_TFORPREP ||
        opcode == OP_TFORCALL)
        return (struct instruction){ 0 };
    const int jump = position + is_test(opcode);
    if (jump == listing->proto.code_count || listing->code[jump].opcode != OP_JMP)
        return rest_of_step(listing, steps, position, position + 1);
    const struct instruction taken =
        rest_of_step(listing, steps, position, jump + 1 + listing->code[jump].jump);
    if (!is_test(opcode))
        return taken;
    const struct instruction skipped = rest_of_step(listing, steps, position, jump + 1);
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
static void join_lines(const struct code_listing *listing, struct instruction *steps)
{
    for (int i = listing->proto.code_count - 1; i >= 0; i--) {
        const bool is_skipped = is_part_of_previous(listing->code[i].opcode);
        const struct instruction rest = step_after(listing, steps, i);
        steps[i].length = add_up(is_skipped ? 0 : steps[i].length, rest.length);
        steps[i].weight = add_up(is_skipped ? 0 : steps[i].weight, rest.weight);
        steps[i].call_weight = add_up(steps[i].call_weight, rest.call_weight);
        /* The line may also go on after a loop has ended. */
        steps[i].traits |=
            rest.traits | (rest_of_step(listing, steps, i, i + 1).traits & STEP_MAY_BE_SLOW);
    }
}

struct instruction *vm_list_instructions(struct vm vm, uintptr_t proto, bool by_line, size_t *count)
{
    struct code_listing listing = begin_listing(vm, proto);
    *count = (size_t)listing.proto.code_count;
    struct instruction *instructions = listing.code ? calloc(*count, sizeof *instructions) : NULL;
    for (size_t i = 0; instructions && i < *count; i++) {
        const struct vm_instruction *instruction = &listing.code[i];
        instructions[i].key = by_line ? 0 : instruction->listed;
        instructions[i].length = 1;
        instructions[i].weight = weight_of(instruction);
        instructions[i].call_weight = call_weight_of(instruction->opcode);
        instructions[i].traits = traits_of(instruction->opcode);
    }
    if (instructions && by_line) {
        find_lines(&listing, instructions);
        join_lines(&listing, instructions);
    }
    free(listing.code);
    return instructions;
}
