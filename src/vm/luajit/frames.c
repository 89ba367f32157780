#include "vm/luajit/frames.h"

#include "vm/luajit/bytecode.h"
#include "vm/versions/luajit.h"

/* A link is a return address, or the distance to the caller's base with one of these in its low
 * bits. */
enum {
    LINK_IS_DISTANCE = 3,
    LINK_IS_PROTECTED = 4, /* only with a distance */
    LINK_KIND = 7,
    LINK_FROM_C = 1,
    LINK_CONTINUES = 2, /* a metamethod's or a callback's; two more slots lie beneath the frame */
    LINK_SKIPS_ARGUMENTS =
        3, /* to the first frame of the same call, beneath the variable arguments */
    CONTINUATION_OF_CALLBACK = 1,
};

enum {
    FIRST_VARIABLE_REFERENCE = 0x8000, /* a snapshot's lower references are constants */
    FARTHEST_PROTO = 1 << 18,
};

/* A snapshot's entry has a slot's number in its high byte. A constant's value follows its header.
 */
static bool read_slot(struct memory_cache *memory, const struct luajit_snapshot *snapshot,
                      uintptr_t address, uint64_t *value)
{
    const size_t slot = (address - snapshot->first_slot) / LUAJIT_SLOT_SIZE;
    uint32_t entry;
    /* The trace's own frame always has its link in memory. */
    for (size_t i = 0; slot <= UINT8_MAX && slot != 1 && i < snapshot->entry_count &&
                       vm_item(memory, snapshot->entries, i, &entry);
         i++) {
        const uint16_t reference = (uint16_t)entry;
        if (entry >> 24 != slot)
            continue;
        *value = 0;
        return reference >= FIRST_VARIABLE_REFERENCE ||
               vm_item(memory, snapshot->constants, reference + 1, value);
    }
    return vm_get(memory, address, value);
}

static bool read_beneath(struct memory_cache *memory, const struct luajit_place *place,
                         size_t slots, uint64_t *value)
{
    return read_slot(memory, &place->snapshot, place->base - slots * LUAJIT_SLOT_SIZE, value);
}

bool luajit_follow_link(struct memory_cache *memory, struct luajit_place *place, uint64_t link)
{
    uint64_t distance = link & ~(uint64_t)LINK_KIND;
    uint32_t call;
    place->next_instruction = 0;
    if (!(link & LINK_IS_DISTANCE)) {
        if (!vm_get(memory, link - sizeof call, &call) || !luajit_is_call(call))
            return false;
        distance = (luajit_operand_a(call) + (size_t)2) * LUAJIT_SLOT_SIZE;
        place->next_instruction = link;
    } else if ((link & LINK_KIND) == LINK_CONTINUES &&
               !read_beneath(memory, place, 3, &place->next_instruction)) {
        return false;
    }
    if (distance < 2 * (size_t)LUAJIT_SLOT_SIZE || distance > place->base)
        return false;
    place->base -= distance;
    return true;
}

static bool holds(const struct vm_proto *proto, uintptr_t next_instruction)
{
    return next_instruction - proto->code <= (size_t)proto->code_count * sizeof(uint32_t);
}

/* Code follows its prototype. */
static uintptr_t find_proto(struct vm vm, uintptr_t next_instruction, struct vm_proto *proto)
{
    uintptr_t address =
        next_instruction - next_instruction % sizeof address - vm.layout->proto.size;
    for (uint8_t type; next_instruction - address < FARTHEST_PROTO &&
                       vm_get(vm.memory, address + LUAJIT_OBJECT_TYPE, &type);
         address -= sizeof address)
        if (type == LUAJIT_PROTO && vm_read_proto(vm, address, proto))
            return holds(proto, next_instruction) ? address : 0;
    return 0;
}

/*
 * Compiled code may not know which closure it has called, or may have replaced its own frame by a
 * tail call. The instruction still shows the prototype.
 */
static bool read_function(struct vm vm, const struct lua_thread *thread,
                          const struct luajit_place *place, struct luajit_frame *frame)
{
    uint64_t value;
    uint8_t is_c;
    struct vm_closure closure;
    struct vm_proto proto = { 0 };
    if (!read_beneath(vm.memory, place, 2, &value))
        return false;
    *frame = (struct luajit_frame){ .base = place->base, .closure = luajit_address_of(value) };
    if (frame->closure == thread->address)
        return true;
    const bool is_compiled = place->snapshot.first_slot && place->base > place->snapshot.first_slot;
    if (vm_get(vm.memory, frame->closure + vm.layout->closure.is_c, &is_c) &&
        vm_read_closure(vm, (struct vm_value){ frame->closure, VM_TAG_C_CLOSURE }, &closure)) {
        frame->c_function = is_c ? closure.code : 0;
        frame->first_upvalue = closure.first_upvalue;
        if (is_c)
            return closure.code != 0;
        if (!vm_read_proto(vm, closure.code, &proto))
            return false;
        frame->proto = closure.code;
    }
    if (is_compiled && place->next_instruction && !holds(&proto, place->next_instruction)) {
        frame->closure = 0;
        frame->proto = find_proto(vm, place->next_instruction, &proto);
    }
    frame->has_instruction = frame->proto && holds(&proto, place->next_instruction);
    frame->next_instruction = frame->has_instruction ? place->next_instruction : proto.code;
    /* A function that is being entered is at its first line. */
    if (frame->has_instruction && frame->next_instruction == proto.code)
        frame->next_instruction += sizeof(uint32_t);
    return frame->proto || is_compiled;
}

static enum luajit_caller caller_of(struct memory_cache *memory, const struct luajit_place *place,
                                    uint64_t link)
{
    uint64_t continuation;
    if ((link & LINK_IS_DISTANCE) == LINK_FROM_C)
        return LUAJIT_CALLED_BY_C;
    if ((link & LINK_KIND) != LINK_CONTINUES)
        return link & LINK_IS_DISTANCE ? LUAJIT_CALLED_BY_BUILT_IN : LUAJIT_CALLED_BY_LUA;
    if (!read_beneath(memory, place, 4, &continuation) || continuation > CONTINUATION_OF_CALLBACK)
        return LUAJIT_CALLED_BY_LUA;
    return continuation ? LUAJIT_CALLED_BY_C : LUAJIT_CALLED_BY_BUILT_IN;
}

bool luajit_next_frame(struct vm vm, const struct lua_thread *thread, struct luajit_place *place,
                       struct luajit_frame *frame)
{
    const size_t spare_bytes = (size_t)UINT8_MAX * LUAJIT_SLOT_SIZE; /* for inlined frames */
    uint64_t link;
    if (place->base <= thread->base_frame || place->base > thread->stack_end + spare_bytes ||
        place->base % LUAJIT_SLOT_SIZE != 0 || !read_function(vm, thread, place, frame) ||
        !read_beneath(vm.memory, place, 1, &link))
        return false;
    if ((link & LINK_KIND) == LINK_SKIPS_ARGUMENTS &&
        !(luajit_follow_link(vm.memory, place, link) && read_beneath(vm.memory, place, 1, &link)))
        return false;
    frame->caller = caller_of(vm.memory, place, link);
    frame->is_protected = (link & LINK_IS_DISTANCE) && (link & LINK_IS_PROTECTED);
    if (!luajit_follow_link(vm.memory, place, link))
        return false;
    if (frame->caller != LUAJIT_CALLED_BY_LUA)
        place->next_instruction = 0;
    return place->base >= thread->base_frame;
}
