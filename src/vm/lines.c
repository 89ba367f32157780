/*
 * Since 5.4, Lua keeps each instruction's line as a difference from that of the one before, and an
 * absolute line for some instructions, so that few differences need adding up.
 */
#include "vm/lines.h"

#include <limits.h>

#include "vm/objects.h"

enum {
    MOST_DELTAS = 256 /* Lua puts fewer between two absolute lines */
};

/* Finds the last absolute line at or before the position, or else the function's own line. */
static bool find_base(struct vm vm, const struct vm_proto *proto, int position,
                      struct vm_absolute_line *base)
{
    *base = (struct vm_absolute_line){ .position = -1, .line = proto->line };
    for (int low = 0, high = proto->absolute_line_count; low < high;) {
        const int middle = low + (high - low) / 2;
        struct vm_absolute_line absolute;
        if (!vm_item(vm.memory, proto->absolute_lines, middle, &absolute) || absolute.position < 0)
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

/* -1 if it cannot be read. */
static int64_t line_at(struct vm vm, const struct vm_proto *proto, size_t position)
{
    int whole;
    uint32_t offset = 0;
    if (vm_is_luajit(vm.layout))
        return vm_read(vm.memory, proto->lines + position * proto->line_size, &offset,
                       proto->line_size)
                   ? (int64_t)proto->line + offset
                   : -1;
    if (!vm.layout->proto.absolute_lines)
        return vm_item(vm.memory, proto->lines, position, &whole) ? whole : -1;
    struct vm_absolute_line base;
    if (!find_base(vm, proto, (int)position, &base))
        return -1;
    int8_t deltas[MOST_DELTAS];
    const size_t first = (size_t)base.position + 1, count = position + 1 - first;
    if (count > MOST_DELTAS ||
        (count > 0 && !vm_read(vm.memory, proto->lines + first, deltas, count)))
        return -1;
    int64_t line = base.line;
    for (size_t i = 0; i < count; i++)
        line += deltas[i];
    return line;
}

uint32_t vm_line_before(struct vm vm, uintptr_t proto_address, uintptr_t next_instruction)
{
    struct vm_proto proto;
    if (!vm_read_proto(vm, proto_address, &proto) || proto.line_count <= 0)
        return 0;
    const size_t position = (next_instruction - proto.code) / sizeof(uint32_t) - 1;
    const int64_t line = position < (size_t)proto.line_count ? line_at(vm, &proto, position) : -1;
    const int last_line = proto.line == 0 ? INT_MAX : proto.last_line; /* a chunk has none */
    return line >= proto.line && line <= last_line ? (uint32_t)line : 0;
}
