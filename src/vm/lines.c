/*
 * Lua keeps each instruction's line as a difference from that of the one before, and an absolute
 * line for some instructions, so that few differences need adding up.
 */
#include "vm/lines.h"

#include "vm/code.h"

enum {
    MOST_DELTAS = 256 /* Lua puts fewer between two absolute lines */
};

/* Finds the last absolute line at or before the position, or else the function's own line. */
static bool find_base(struct memory_cache *memory, const struct vm_proto *proto, int position,
                      struct vm_absolute_line *base)
{
    *base = (struct vm_absolute_line){ .position = -1, .line = proto->line };
    for (int low = 0, high = proto->absolute_line_count; low < high;) {
        const int middle = low + (high - low) / 2;
        struct vm_absolute_line absolute;
        if (!vm_item(memory, proto->absolute_lines, middle, &absolute) || absolute.position < 0)
            return false;
        if (absolute.position <= position) {
            *base = absolute;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}

uint32_t vm_line_before(struct memory_cache *memory, uintptr_t proto_address,
                        uintptr_t next_instruction)
{
    struct vm_proto proto;
    if (!vm_read_proto(memory, proto_address, &proto) || proto.line_delta_count <= 0)
        return 0;
    const size_t position = (next_instruction - (uintptr_t)proto.code) / sizeof *proto.code - 1;
    struct vm_absolute_line base;
    if (position >= (size_t)proto.line_delta_count ||
        !find_base(memory, &proto, (int)position, &base))
        return 0;
    int8_t deltas[MOST_DELTAS];
    const size_t first = (size_t)base.position + 1, count = position + 1 - first;
    if (count > MOST_DELTAS ||
        (count > 0 && !vm_read(memory, (uintptr_t)proto.line_deltas + first, deltas, count)))
        return 0;
    int64_t line = base.line;
    for (size_t i = 0; i < count; i++)
        line += deltas[i];
    const int last_line = proto.line == 0 ? INT_MAX : proto.last_line; /* a chunk has none */
    return line >= proto.line && line <= last_line ? (uint32_t)line : 0;
}
