/*
 * The gc marks a stack up to its top, and at the end of its marking clears the rest. So from 5.2
 * on, no slot of a reachable thread has an object that has been freed. 5.1 clears only as far as
 * the frames reach.
 */
#include "vm/heap_threads.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/bytecode.h"
#include "vm/code.h"
#include "vm/heap_objects.h"
#include "vm/running.h"

enum {
    FRAME_TOP_IN_ARRAY = 16 /* the offset of a frame's last slot, in 5.1 */
};

/* In every version the address of the last slot comes before that of the stack. */
struct range vm_stack_block(const void *thread)
{
    const size_t offset = vm_facts.layout.thread.stack;
    return (struct range){ vm_word(thread, offset),
                           vm_word(thread, offset - sizeof(void *)) + vm_facts.heap.stack_margin };
}

/* Likewise for the last frame. */
struct range vm_frame_array_block(const void *thread)
{
    const size_t offset = vm_facts.layout.thread.base_frame;
    return (struct range){ vm_word(thread, offset), vm_word(thread, offset - sizeof(void *)) +
                                                        vm_facts.layout.frame.size_in_array };
}

uintptr_t vm_first_open_upvalue(const void *thread)
{
    const struct vm_layout *layout = &vm_facts.layout;
    return layout->heap.upvalue.next ? vm_word(thread, layout->thread.stack + sizeof(void *)) : 0;
}

uintptr_t vm_first_register(const void *frame)
{
    const struct vm_layout *layout = &vm_facts.layout;
    return layout->heap.frames_have_base ? vm_word(frame, layout->frame.registers)
                                         : vm_word(frame, layout->frame.function) + VM_VALUE_SIZE;
}

static uintptr_t base_frame(const lua_State *thread)
{
    const struct vm_layout *layout = &vm_facts.layout;
    return layout->frame.size_in_array ? vm_word(thread, layout->thread.base_frame)
                                       : (uintptr_t)thread + layout->thread.base_frame;
}

static uintptr_t top_frame(const lua_State *thread)
{
    return vm_word(thread, vm_facts.layout.thread.frame);
}

/*
 * A frame that has yielded in a hook points to another slot than its function's before 5.4. Its
 * instruction is then not in the code of whatever that slot has, and it gets no names.
 */
static void read_frame(struct walker_frames *frames)
{
    const struct vm vm = vm_own();
    const size_t kept_in_thread = vm.layout->thread.next_instruction;
    struct vm_frame_copy frame;
    struct vm_closure closure;
    vm_read_frame(vm, frames->frame, &frame);
    if (kept_in_thread && frames->frame == top_frame(frames->thread))
        frame.next_instruction = vm_word(frames->thread, kept_in_thread);
    frames->function = frame.slot;
    frames->is_lua = frame.is_lua && frame.function.tag == VM_TAG_LUA_CLOSURE &&
                     vm_read_closure(vm, frame.function, &closure) &&
                     vm_read_proto(vm, closure.code, &frames->proto);
    if (!frames->is_lua)
        return;
    const size_t next = (frame.next_instruction - frames->proto.code) / sizeof(uint32_t);
    frames->is_lua = next <= (size_t)frames->proto.code_count;
    frames->position = frames->is_lua && next > 0 ? (int)next - 1 : 0;
    frames->registers = vm_first_register((const void *)frames->frame);
}

bool walker_next_frame(struct walker_frames *frames)
{
    if (frames->frame == top_frame(frames->thread))
        return false;
    const size_t size = vm_facts.layout.frame.size_in_array;
    frames->frame =
        size ? frames->frame + size : vm_word((const void *)frames->frame, VM_FRAME_NEXT);
    read_frame(frames);
    return true;
}

/* Gives the name of the local in the next register; 0 after the last. `index` starts as 0. */
static uintptr_t next_active_local(const struct walker_frames *frames, int *index)
{
    const struct vm_local *locals = (const struct vm_local *)frames->proto.locals;
    const int position = frames->position;
    const bool is_past_all =
        vm_facts.layout.heap.ends_locals_early && position == frames->proto.code_count - 1;
    while (*index < frames->proto.local_count && locals[*index].start_pc <= position) {
        const struct vm_local *local = &locals[(*index)++];
        if (position < local->end_pc + is_past_all)
            return local->name;
    }
    return 0;
}

static size_t count_active_locals(const struct walker_frames *frames)
{
    size_t count = 0;
    for (int index = 0; next_active_local(frames, &index);)
        count++;
    return count;
}

/*
 * The end of the slots in use, for a Lua function in which a hook has stopped. Lua's own top
 * may lie beyond registers that are dead, and in a return event before 5.3 beneath the locals. The
 * truth is known at a function's start and at its end; elsewhere any register may be a temporary.
 */
static uintptr_t top_in_hook(struct walker *walker, const struct walker_frames *frames)
{
    struct vm_instruction *instruction = vm_decode(vm_own(), &frames->proto, frames->position, 1);
    if (!instruction) {
        walker_run_out_of_memory(walker);
        return frames->top;
    }
    const uint8_t opcode = instruction->opcode;
    const bool is_open = opcode == OP_RETURN && instruction->b.index == 0;
    const size_t results =
        opcode == OP_RETURN && !is_open ? instruction->b.index - 1U : opcode == OP_RETURN1;
    const size_t after_results = results ? instruction->a + results : 0;
    free(instruction);
    if (opcode != OP_RETURN && opcode != OP_RETURN0 && opcode != OP_RETURN1) {
        const uintptr_t after_parameters =
            frames->registers + (frames->proto.parameter_count + 1U) * (size_t)VM_VALUE_SIZE;
        return frames->position == 0 && opcode != OP_VARARGPREP ? MIN(frames->top, after_parameters)
                                                                : frames->top;
    }
    const void *closure = vm_pointer((const void *)frames->function, 0);
    const size_t locals = frames->proto.line_count > 0
                              ? count_active_locals(frames)
                              : vm_byte(vm_pointer(closure, walker->layout->closure.code),
                                        walker->layout->heap.register_count);
    const uintptr_t top = frames->registers + MAX(locals, after_results) * VM_VALUE_SIZE;
    return MIN(is_open ? MAX(top, frames->top) : top, vm_stack_block(frames->thread).high);
}

struct suspects {
    struct map addresses; /* each with its value's tag */
    uint8_t dead_white;
};

static void acquit_list(struct suspects *suspects, uintptr_t first)
{
    for (const struct vm_object *object = (const struct vm_object *)first;
         object && suspects->addresses.count > 0; object = (const struct vm_object *)object->next)
        if (map_get(&suspects->addresses, (uintptr_t)object) == object->type &&
            !(object->marks & suspects->dead_white))
            map_remove(&suspects->addresses, (uintptr_t)object);
}

/* Whether the slots have only objects that are in the gc's lists, and not about to be swept. */
static bool has_only_live_objects(struct walker *walker, struct range slots)
{
    const struct vm_layout *layout = walker->layout;
    const char *global = (const char *)vm_state_of(walker->running);
    struct suspects suspects = { .dead_white = (uint8_t)~vm_byte(global, layout->global.white) &
                                               layout->gc.white_bits };
    bool has_strings = false, has_memory = map_init(&suspects.addresses);
    for (uintptr_t slot = slots.low; has_memory && slot < slots.high; slot += VM_VALUE_SIZE) {
        const walk_object value = walker_value(walker, (const void *)slot);
        has_strings |= value && walker_type(value) == WALK_STRING;
        has_memory = !value || map_put(&suspects.addresses, (uintptr_t)walker_fields(value),
                                       vm_byte((const void *)slot, VM_VALUE_TAG));
    }
    const struct range strings = vm_string_table_block(global + layout->heap.strings);
    if (has_memory)
        acquit_list(&suspects, vm_word(global, layout->global.objects));
    else
        walker_run_out_of_memory(walker);
    for (uintptr_t list = strings.low; has_memory && has_strings && list < strings.high;
         list += sizeof list)
        acquit_list(&suspects, vm_word((const void *)list, 0));
    const bool are_live = has_memory && suspects.addresses.count == 0;
    map_free(&suspects.addresses);
    return are_live;
}

/* In 5.1, a step of the gc within a return event may have freed locals without clearing them. */
static uintptr_t top_of_running(struct walker *walker, struct walker_frames frames)
{
    frames.frame = top_frame(frames.thread);
    read_frame(&frames);
    if (!frames.is_lua || vm_status(frames.thread) != LUA_OK)
        return frames.top;
    const uintptr_t top = top_in_hook(walker, &frames);
    if (!walker->layout->heap.has_stale_slots)
        return top;
    const uintptr_t cleared = vm_word((const void *)frames.frame, FRAME_TOP_IN_ARRAY);
    return top <= cleared || has_only_live_objects(walker, (struct range){ cleared, top })
               ? top
               : cleared;
}

struct walker_frames walker_frames_of(struct walker *walker, const lua_State *thread)
{
    struct walker_frames frames = { .thread = thread,
                                    .top = vm_word(thread, VM_THREAD_TOP),
                                    .frame = base_frame(thread) };
    if (thread == walker->running && !walker->running_top)
        walker->running_top = top_of_running(walker, frames);
    if (thread == walker->running)
        frames.top = walker->running_top;
    return frames;
}

/* The compiler's own variables have names such as "(for state)". */
void walker_refer_to_locals(struct walker *walker, const struct walker_frames *frames,
                            enum walk_step step)
{
    if (frames->function < frames->top)
        walker_refer(walker, walker_value(walker, (const void *)frames->function), STEP_PART);
    if (!frames->is_lua)
        return;
    int index = 0;
    for (uintptr_t slot = frames->registers, name;
         slot < frames->top && (name = next_active_local(frames, &index)); slot += VM_VALUE_SIZE) {
        const walk_object value = walker_value(walker, (const void *)slot);
        if (value && *(const char *)vm_string_bytes(vm_own(), name).low != '(')
            walker_add_reference(walker, value, step, name);
    }
}

void walker_refer_to_slots(struct walker *walker, const struct walker_frames *frames)
{
    for (uintptr_t slot = vm_stack_block(frames->thread).low; slot < frames->top;
         slot += VM_VALUE_SIZE)
        walker_refer(walker, walker_value(walker, (const void *)slot), STEP_TEMPORARY);
    for (uintptr_t upvalue = vm_first_open_upvalue(frames->thread); upvalue;
         upvalue = vm_word((const void *)upvalue, walker->layout->heap.upvalue.next))
        walker_refer(walker, walker_object(upvalue, WALK_UPVALUE), STEP_PART);
}

/* Frames that have returned stay in the list, to be used again. */
static void add_frames(struct walker *walker, const lua_State *thread)
{
    if (walker->layout->frame.size_in_array) {
        const struct range frames = vm_frame_array_block(thread);
        walker_add_block(walker, frames.low, frames.high - frames.low);
        return;
    }
    for (uintptr_t frame = base_frame(thread);
         (frame = vm_word((const void *)frame, VM_FRAME_NEXT));)
        walker_add_block(walker, frame, vm_facts.heap.frame_size);
}

/* The main thread is part of the state's own block, which is no object's. */
void walker_visit_thread(struct walker *walker, const lua_State *thread)
{
    const bool is_main = thread == vm_main_thread(vm_state_of(thread));
    const struct range stack = vm_stack_block(thread);
    walker_describe(walker, WALK_THREAD, (const void *)stack.low, stack.high - stack.low);
    if (!is_main)
        walker_add_block(walker, (uintptr_t)thread - vm_facts.thread_offset,
                         vm_facts.thread_block_size);
    add_frames(walker, thread);
    if (walker->layout->heap.globals)
        walker_refer(walker,
                     walker_value(walker, (const char *)thread + walker->layout->heap.globals),
                     STEP_ENVIRONMENT);
    if (is_main)
        return;
    if (vm_status(thread) == LUA_OK && top_frame(thread) != base_frame(thread)) {
        if (array_reserve(walker->active, walker->active_capacity, walker->active_count + 1))
            walker->active[walker->active_count++] =
                (struct walker_thread){ thread, walker->visited };
        else
            walker_run_out_of_memory(walker);
        return;
    }
    struct walker_frames frames = walker_frames_of(walker, thread);
    while (walker->request.wants_references && walker_next_frame(&frames))
        walker_refer_to_locals(walker, &frames, STEP_COROUTINE_LOCAL);
    walker_refer_to_slots(walker, &frames);
}
