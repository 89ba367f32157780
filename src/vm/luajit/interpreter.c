/*
 * The interpreter keeps the frame's base in rdx and the next instruction in rbx, and its stack
 * pointer at the thread's record of entry. Before it calls a helper in C, it stores the base in the
 * thread. For the few helpers that never look at Lua's stack, it keeps the base in rbp instead.
 */
#include "vm/luajit/interpreter.h"

#include <sys/param.h>

#include "vm/luajit/bytecode.h"
#include "vm/versions/luajit.h"

enum {
    RESTORE_DISTANCE = 12, /* bytes from a call within which rdx is restored */
    MOST_SAVED_WORDS = 64, /* of helpers' frames, among which one of them has saved rbp or rbx */
};

struct luajit_place luajit_stored_place(struct memory_cache *memory,
                                        const struct lua_thread *thread)
{
    struct luajit_place place = { .base = thread->frame };
    vm_get(memory, thread->handler + LUAJIT_ENTRY_INSTRUCTION, &place.next_instruction);
    return place;
}

/* Whether there is a frame at the place, whose link leads to an instruction of its caller. */
static bool is_linked(struct vm vm, const struct lua_thread *thread, struct luajit_place place,
                      struct luajit_frame *frame)
{
    struct luajit_frame caller;
    if (!luajit_next_frame(vm, thread, &place, frame))
        return false;
    if (!luajit_has_frame(thread, &place))
        return frame->caller == LUAJIT_CALLED_BY_C;
    return luajit_next_frame(vm, thread, &place, &caller) &&
           (frame->caller != LUAJIT_CALLED_BY_LUA || caller.has_instruction);
}

/* A built-in has no instructions, so any value may be in their register. */
static bool is_running(struct vm vm, const struct lua_thread *thread, struct luajit_place place)
{
    struct luajit_frame frame;
    return is_linked(vm, thread, place, &frame) && (frame.has_instruction || frame.c_function);
}

bool luajit_place_in_registers(struct vm vm, const struct lua_thread *thread,
                               const struct registers *registers, struct luajit_place *place)
{
    const struct luajit_place found = { registers->rdx, .next_instruction = registers->rbx };
    if (!is_running(vm, thread, found))
        return false;
    *place = found;
    return true;
}

/*
 * A call moves the base before it stores the link, and a return overwrites the function before it
 * moves the base back. Meanwhile the instruction's register holds the link.
 */
static bool is_between_frames(struct vm vm, const struct lua_thread *thread,
                              struct luajit_place *place)
{
    struct luajit_place caller = *place;
    if (!luajit_follow_link(vm.memory, &caller, place->next_instruction))
        return false;
    struct luajit_frame frame;
    const bool is_found =
        !luajit_has_frame(thread, &caller) || (is_linked(vm, thread, caller, &frame) &&
                                               (frame.has_instruction || !caller.next_instruction));
    if (is_found)
        *place = caller;
    return is_found;
}

static bool place_in_assembly(struct vm vm, const struct lua_thread *thread,
                              const struct registers *registers, struct luajit_place *place)
{
    struct luajit_frame frame;
    /* Around a call of a helper, rdx is an argument or has not been restored yet. */
    const uintptr_t bases[] = { registers->rdx, registers->rbp, thread->frame };
    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        *place = (struct luajit_place){ bases[i], .next_instruction = registers->rbx };
        if (is_running(vm, thread, *place) || (i == 0 && is_between_frames(vm, thread, place)))
            return true;
    }
    /* A tail call or a return uses the instruction's register for other things. */
    *place = (struct luajit_place){ .base = registers->rdx };
    if (is_linked(vm, thread, *place, &frame))
        return true;
    *place = (struct luajit_place){ .base = thread->frame };
    return !luajit_has_frame(thread, place) ||
           (is_linked(vm, thread, *place, &frame) && frame.c_function);
}

static bool keeps_base_in_rbp(struct memory_cache *memory, const struct lua_thread *thread)
{
    static const uint8_t move_rbp_to_rdx[] = { 0x48, 0x89, 0xEA };
    uintptr_t return_address;
    uint8_t code[RESTORE_DISTANCE];
    return vm_get(memory, thread->handler - sizeof return_address, &return_address) &&
           vm_get(memory, return_address, &code) &&
           memmem(code, sizeof code, move_rbp_to_rdx, sizeof move_rbp_to_rdx);
}

/*
 * The value that rbp or rbx had at the call of a helper. It is still in the register, or among the
 * first words that a helper has pushed. Returns false once there are no more candidates.
 */
static bool saved_value(struct memory_cache *memory, const struct lua_thread *thread,
                        const struct registers *registers, size_t index, uintptr_t *value)
{
    const uintptr_t address = thread->handler - (index + 1) * sizeof *value;
    return index == 0 || (index < MOST_SAVED_WORDS && address >= registers->rsp &&
                          vm_get(memory, address, value));
}

static bool find_saved_base(struct vm vm, const struct lua_thread *thread,
                            const struct registers *registers, struct luajit_place *place)
{
    struct luajit_frame frame;
    *place = (struct luajit_place){ .base = registers->rbp };
    for (size_t i = 0; saved_value(vm.memory, thread, registers, i, &place->base); i++)
        if (is_linked(vm, thread, *place, &frame))
            return true;
    return false;
}

/* Not every helper is given the instruction, so the stored one may be an earlier one. */
static void find_saved_instruction(struct vm vm, const struct lua_thread *thread,
                                   const struct registers *registers, struct luajit_place *place)
{
    struct luajit_place caller = *place;
    struct luajit_frame frame;
    struct vm_proto proto;
    if (!luajit_next_frame(vm, thread, &caller, &frame) || !vm_read_proto(vm, frame.proto, &proto))
        return;
    uintptr_t value = registers->rbx;
    for (size_t i = 0; saved_value(vm.memory, thread, registers, i, &value); i++) {
        if (value - proto.code <= (size_t)proto.code_count * sizeof(uint32_t)) {
            place->next_instruction = value;
            return;
        }
    }
}

bool luajit_interpreter_place(struct vm vm, const struct lua_thread *thread,
                              const struct registers *registers, struct luajit_place *place)
{
    if (registers->rsp >= thread->handler)
        return place_in_assembly(vm, thread, registers, place);
    if (keeps_base_in_rbp(vm.memory, thread)) {
        if (!find_saved_base(vm, thread, registers, place))
            return false;
    } else {
        /* The interpreter's own subroutines, such as that for modulo, leave the registers alone. */
        if (registers->rsp == thread->handler - sizeof(void *) &&
            luajit_place_in_registers(vm, thread, registers, place))
            return true;
        *place = luajit_stored_place(vm.memory, thread);
    }
    find_saved_instruction(vm, thread, registers, place);
    return true;
}
