#include "collector/code.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"

enum {
    INSTRUCTIONS_PER_MESSAGE = 8192,
    ABSOLUTE_LINE = INT8_MIN
};

uint64_t code_hash(uint64_t hash, const struct vm_proto *proto)
{
    hash = hash_word(hash_word(hash, (uint64_t)proto->line), (uint64_t)proto->last_line);
    hash = hash_bytes(hash, proto->code, (size_t)proto->code_count * sizeof *proto->code);
    for (int i = 0; i < proto->constant_count; i++) {
        const struct vm_value *constant = &proto->constants[i];
        const struct vm_string *string = vm_value_string(constant);
        hash = hash_word(hash, constant->tag);
        if (string)
            hash = hash_bytes(hash, string->bytes, vm_string_length(string));
        else if (constant->tag == VM_TAG_INTEGER || constant->tag == VM_TAG_FLOAT)
            hash = hash_word(hash, constant->bits);
    }
    return hash;
}

uint64_t code_hash_lines(uint64_t hash, const struct vm_proto *proto)
{
    hash = hash_bytes(hash, proto->line_deltas, (size_t)proto->line_delta_count);
    return hash_bytes(hash, proto->absolute_lines,
                      (size_t)proto->absolute_line_count * sizeof *proto->absolute_lines);
}

/* Lines are stored as differences, with an absolute one now and then. Stripped code has none. */
static void find_lines(const struct vm_proto *proto, struct instruction *instructions)
{
    const struct vm_absolute_line *absolute = proto->absolute_lines;
    int line = proto->line, search = 0;
    for (int i = 0; i < proto->line_delta_count && i < proto->code_count; i++) {
        line = proto->line_deltas[i] == ABSOLUTE_LINE ? absolute++->line
                                                      : line + proto->line_deltas[i];
        search = proto->line_deltas[i] == ABSOLUTE_LINE ? 0 : search + 1;
        instructions[i] = (struct instruction){ .key = (uint32_t)line, .search = (uint16_t)search };
    }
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

void code_send(struct stream *stream, const struct vm_proto *proto)
{
    const size_t count = (size_t)proto->code_count;
    struct instruction *instructions = calloc(count, sizeof *instructions);
    if (!instructions) {
        stream_out_of_memory(stream);
        return;
    }
    if (stream->extras & EXTRA_LINES) {
        find_lines(proto, instructions);
        measure_lines(proto, instructions);
    } else {
        for (size_t i = 0; i < count; i++)
            instructions[i] = (struct instruction){ .key = vm_opcode(proto->code[i]), .length = 1 };
    }

    const struct code_message message = { MESSAGE_CODE };
    for (size_t sent = 0; sent < count; sent += INSTRUCTIONS_PER_MESSAGE) {
        const size_t some =
            count - sent < INSTRUCTIONS_PER_MESSAGE ? count - sent : INSTRUCTIONS_PER_MESSAGE;
        const struct message_part parts[] = {
            { &message, sizeof message },
            { &instructions[sent], some * sizeof *instructions },
        };
        stream_send(stream, parts, ARRAY_LENGTH(parts));
    }
    free(instructions);
}
