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
    for (int i = 0; i < proto->constant_count && (!memory || i < MOST_REMOTE_CONSTANTS) &&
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
        instructions[i] =
            (struct instruction){ .key = read_line(&reader, proto, i), .search = (uint16_t)search };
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

static bool is_part_of_previous(const uint32_t *code, int position)
{
    const unsigned opcode = vm_opcode(code[position]);
    const unsigned previous = position > 0 ? vm_opcode(code[position - 1]) : OP_MOVE;
    return (opcode >= OP_MMBIN && opcode <= OP_MMBINK) || opcode == OP_EXTRAARG ||
           (opcode == OP_JMP && previous >= OP_EQ && previous <= OP_TESTSET);
}

static bool leaves_straight_line(unsigned opcode)
{
    return opcode == OP_JMP || (opcode >= OP_TAILCALL && opcode <= OP_FORLOOP) ||
           opcode == OP_TFORPREP || opcode == OP_TFORCALL;
}

/* A line hook slows every instruction, so a line's overhead depends on how many it has. */
static void measure_lines(const struct vm_proto *proto, struct instruction *instructions)
{
    for (int i = proto->code_count - 1; i >= 0; i--) {
        const bool skipped = is_part_of_previous(proto->code, i);
        const bool goes_on = i + 1 < proto->code_count &&
                             instructions[i + 1].key == instructions[i].key &&
                             (skipped || !leaves_straight_line(vm_opcode(proto->code[i])));
        const int length = !skipped + (goes_on ? instructions[i + 1].length : 0);
        instructions[i].length = length < UINT16_MAX ? (uint16_t)length : UINT16_MAX;
    }
}

struct instruction *vm_list_instructions(const struct vm_proto *proto, bool by_line, size_t *count)
{
    *count = (size_t)proto->code_count;
    struct instruction *instructions = calloc(*count, sizeof *instructions);
    if (instructions && by_line) {
        find_lines(proto, instructions);
        measure_lines(proto, instructions);
    }
    for (size_t i = 0; instructions && !by_line && i < *count; i++)
        instructions[i] = (struct instruction){ .key = vm_opcode(proto->code[i]), .length = 1 };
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
