#include "vm/luajit/traces.h"

#include <stdlib.h>

#include "base/array.h"
#include "vm/luajit/bytecode.h"
#include "vm/luajit/interpreter.h"
#include "vm/versions/luajit.h"

enum {
    MOST_TRACES = 1 << 12, /* that are remembered */
    /* The compiler's state follows the global state, whose size differs among builds. */
    FIRST_LIST_OFFSET = 1112,
    LAST_LIST_OFFSET = 1176,
    /* From that list to the compiler's last field, which says whether it compiles for profiling. */
    FIRST_MODE_OFFSET = 2716,
    LAST_MODE_OFFSET = 2756,
    SAVED_REGISTER_BYTES = 16, /* on the C stack, between the record of entry and a trace's frame */
    /* Of the intermediate representation. Constants lie before the first instruction. */
    FIRST_INSTRUCTION = 0x8000,
    LAST_INSTRUCTION = 0xFFFF,
    SHORT_TRACE = 256, /* instructions */
    IR_PROFILER_CHECK = 21,
    IR_FOREIGN_CALL = 99, /* its right operand is the function, or a pair that starts with that */
    IR_PAIR,
};

/* The layout of a trace. `ir` is where the instruction numbered 0 would be. */
struct trace_copy {
    uintptr_t next;
    uint8_t marks, type;
    uint16_t snapshot_count;
    uint32_t ir_end;
    uintptr_t unused[2], ir;
    uint32_t first_constant, entry_count;
    uintptr_t snapshots, entries, proto, start;
    uint32_t start_instruction, code_size;
    uintptr_t code;
    uint32_t loop_offset;
    uint16_t child_count, frame_size, number;
};

/* The layout of a snapshot. Two more words follow its entries, with the instruction and the base.
 */
struct snapshot_copy {
    uint32_t first_entry;
    uint16_t first_instruction, code_offset;
    uint8_t slot_count, top_slot, entry_count, exits;
};

struct ir_copy {
    uint16_t left, right;
    uint8_t type, opcode;
    uint16_t previous;
};

void luajit_traces_free(struct luajit_traces *traces)
{
    free(traces->items);
}

static bool read_trace(struct memory_cache *memory, uintptr_t address, struct trace_copy *copy)
{
    return remote_is_plausible(address) && vm_get(memory, address, copy) &&
           copy->type == LUAJIT_TRACE && copy->first_constant <= FIRST_INSTRUCTION &&
           copy->ir_end >= FIRST_INSTRUCTION && copy->ir_end <= LAST_INSTRUCTION;
}

static uintptr_t find_in_list(struct memory_cache *memory, uintptr_t list_address, uint32_t number,
                              struct trace_copy *copy)
{
    uintptr_t list, address;
    const bool is_found = vm_get(memory, list_address, &list) && remote_is_plausible(list) &&
                          vm_item(memory, list, number, &address) &&
                          read_trace(memory, address, copy) && copy->number == number;
    return is_found ? address : 0;
}

/* The prototype that a constant stands for; 0 if it is neither that nor a Lua function. */
static uintptr_t proto_of_constant(struct vm vm, uintptr_t constant)
{
    uint8_t header[LUAJIT_OBJECT_TYPE + 2];
    struct vm_closure closure;
    if (!remote_is_plausible(constant) || !vm_get(vm.memory, constant, &header))
        return 0;
    if (header[LUAJIT_OBJECT_TYPE] == LUAJIT_PROTO)
        return constant;
    return !header[vm.layout->closure.is_c] &&
                   vm_read_closure(vm, (struct vm_value){ constant, VM_TAG_LUA_CLOSURE }, &closure)
               ? closure.code
               : 0;
}

static bool has_profiler_checks(struct memory_cache *memory, const struct trace_copy *copy)
{
    struct ir_copy ir;
    for (uint32_t i = FIRST_INSTRUCTION; i < copy->ir_end && vm_item(memory, copy->ir, i, &ir); i++)
        if (ir.opcode == IR_PROFILER_CHECK)
            return true;
    return false;
}

static bool is_profiling(struct memory_cache *memory, uintptr_t list_address)
{
    int32_t mode;
    for (size_t offset = FIRST_MODE_OFFSET; offset <= LAST_MODE_OFFSET; offset += sizeof(void *))
        if (vm_get(memory, list_address + offset, &mode) && (mode == 'f' || mode == 'l'))
            return true;
    return false;
}

/* A trace keeps every function that it has inlined among its constants. */
static bool has_calls(struct vm vm, const struct trace_copy *copy)
{
    uint64_t word;
    for (uint32_t i = copy->first_constant;
         i < FIRST_INSTRUCTION && vm_item(vm.memory, copy->ir, i, &word); i++) {
        const uintptr_t proto = proto_of_constant(vm, word);
        if (proto && proto != copy->proto)
            return true;
    }
    return false;
}

/* None of what it reads is needed again. */
static struct luajit_trace examine(struct vm vm, uintptr_t list_address, uintptr_t address,
                                   const struct trace_copy *copy)
{
    struct luajit_trace trace = { address, .code = { copy->code, copy->code + copy->code_size } };
    const bool is_learning = vm.memory->is_learning;
    vm.memory->is_learning = false;
    vm_prefetch(vm.memory, copy->ir + copy->first_constant * sizeof(struct ir_copy),
                (copy->ir_end - copy->first_constant) * sizeof(struct ir_copy));
    trace.has_calls = has_calls(vm, copy);
    /* While profiling, a trace lacks checks if it stays in one function, or was too long for them.
     */
    trace.hides_calls =
        trace.has_calls && !has_profiler_checks(vm.memory, copy) &&
        !(copy->ir_end < FIRST_INSTRUCTION + SHORT_TRACE && is_profiling(vm.memory, list_address));
    vm.memory->is_learning = is_learning;
    return trace;
}

static bool is_copy_of(const struct trace_copy *copy, const struct luajit_trace *trace)
{
    return copy->code == trace->code.low && copy->code + copy->code_size == trace->code.high;
}

struct luajit_trace *luajit_find_trace(struct luajit_traces *traces, struct vm vm, uintptr_t global,
                                       uint32_t number)
{
    struct trace_copy copy;
    uintptr_t address = find_in_list(vm.memory, global + traces->list_offset, number, &copy);
    for (size_t offset = FIRST_LIST_OFFSET; !address && offset <= LAST_LIST_OFFSET;
         offset += sizeof address) {
        address = find_in_list(vm.memory, global + offset, number, &copy);
        traces->list_offset = offset;
    }
    if (!address)
        return NULL;
    for (size_t i = traces->count; i-- > 0;)
        if (traces->items[i].address == address && is_copy_of(&copy, &traces->items[i]))
            return &traces->items[i];
    if (traces->count == MOST_TRACES)
        traces->count = 0;
    if (!array_reserve(traces->items, traces->capacity, traces->count + 1))
        return NULL;
    traces->items[traces->count] = examine(vm, global + traces->list_offset, address, &copy);
    return &traces->items[traces->count++];
}

/* Before March 2021 a snapshot did not have its offset in the code, and the first one shows that.
 */
static bool find_snapshot(struct memory_cache *memory, const struct trace_copy *copy,
                          uintptr_t address, size_t *index)
{
    struct snapshot_copy snapshot;
    size_t low = 0;
    if (!vm_get(memory, copy->snapshots, &snapshot) || snapshot.code_offset != 0)
        return false;
    for (size_t high = copy->snapshot_count; low + 1 < high;) {
        const size_t middle = (low + high) / 2;
        if (!vm_item(memory, copy->snapshots, middle, &snapshot))
            return false;
        *(snapshot.code_offset <= address - copy->code ? &low : &high) = middle;
    }
    *index = low;
    return true;
}

static bool read_snapshot(struct memory_cache *memory, const struct trace_copy *copy, size_t index,
                          uintptr_t base, struct luajit_place *place)
{
    struct snapshot_copy snapshot;
    uint64_t position; /* the instruction's address, above a byte for the top frame's distance */
    if (index >= copy->snapshot_count || !vm_item(memory, copy->snapshots, index, &snapshot))
        return false;
    const uintptr_t entries = copy->entries + snapshot.first_entry * sizeof(uint32_t);
    if (!vm_get(memory, entries + snapshot.entry_count * sizeof(uint32_t), &position))
        return false;
    *place = (struct luajit_place){
        base + (position & UINT8_MAX) * LUAJIT_SLOT_SIZE,
        (position >> 8) + sizeof(uint32_t),
        { base - 2 * (size_t)LUAJIT_SLOT_SIZE, entries, copy->ir, snapshot.entry_count },
    };
    return true;
}

/* Where the call leads that returns to this address; 0 if that is in a register. */
static uintptr_t call_target(struct memory_cache *memory, uintptr_t return_address)
{
    uint8_t code[12];
    const uint8_t *const end = code + sizeof code;
    uintptr_t target = 0;
    if (!vm_get(memory, return_address - sizeof code, &code))
        return 0;
    const uintptr_t relative = return_address + (uintptr_t)(intptr_t)vm_int(end - 4, 0);
    if ((code[0] & 0xFE) == 0x48 && (code[1] & 0xF8) == 0xB8 && end[-2] == 0xFF)
        return vm_word(code, 2); /* mov register, constant; call register */
    if (end[-6] == 0xFF && end[-5] == 0x15)
        vm_get(memory, relative, &target); /* call [rip + offset] */
    else if (end[-5] == 0xE8 && !(end[-2] == 0xFF && (end[-1] & 0xF8) == 0xD0))
        target = relative;
    return target;
}

/* The stretch of a snapshot has at most one FFI call. 0 without one, or if its function varies. */
static uintptr_t find_foreign_function(struct memory_cache *memory, const struct trace_copy *copy,
                                       size_t index)
{
    struct snapshot_copy snapshot, next = { .first_instruction = (uint16_t)copy->ir_end };
    struct ir_copy ir = { 0 };
    if (!vm_item(memory, copy->snapshots, index, &snapshot) ||
        (index + 1 < copy->snapshot_count && !vm_item(memory, copy->snapshots, index + 1, &next)))
        return 0;
    for (uint32_t i = snapshot.first_instruction; ir.opcode != IR_FOREIGN_CALL; i++)
        if (i >= next.first_instruction || !vm_item(memory, copy->ir, i, &ir))
            return 0;
    uint16_t reference = ir.right;
    if (reference >= FIRST_INSTRUCTION && vm_item(memory, copy->ir, reference, &ir) &&
        ir.opcode == IR_PAIR)
        reference = ir.left;
    uintptr_t function;
    return reference < FIRST_INSTRUCTION && vm_item(memory, copy->ir, reference + 1, &function)
               ? function
               : 0;
}

/* LuaJIT takes a snapshot just after an FFI call, unless it can merge that with the next. */
static void move_to_call(struct memory_cache *memory, const struct trace_copy *copy, size_t index,
                         uintptr_t base, struct luajit_place *place)
{
    struct luajit_place next;
    uint32_t word;
    if (read_snapshot(memory, copy, index + 1, base, &next) && next.base == place->base &&
        vm_get(memory, next.next_instruction - 2 * sizeof word, &word) && luajit_is_call(word))
        place->next_instruction = next.next_instruction - sizeof word;
}

/* A trace says that it is running only a few instructions after another has jumped to it. */
static const struct luajit_trace *trace_at(const struct luajit_traces *traces,
                                           struct memory_cache *memory, uintptr_t address,
                                           struct trace_copy *copy)
{
    for (size_t i = traces->count; i-- > 0;) {
        const struct luajit_trace *trace = &traces->items[i];
        if (range_holds(trace->code, address) && read_trace(memory, trace->address, copy) &&
            is_copy_of(copy, trace))
            return trace;
    }
    return NULL;
}

/* The address to which a call from the trace returns, if it can be in one; else 0. */
static uintptr_t find_return_address(struct memory_cache *memory, const struct lua_thread *thread,
                                     const struct luajit_trace *trace,
                                     const struct registers *registers)
{
    struct trace_copy copy;
    uintptr_t address;
    if (!read_trace(memory, trace->address, &copy))
        return 0;
    const uintptr_t slot =
        thread->handler - SAVED_REGISTER_BYTES - copy.frame_size - sizeof address;
    return (!registers || registers->rsp <= slot) && vm_get(memory, slot, &address) &&
                   range_holds(trace->code, address - 1)
               ? address
               : 0;
}

/* The place of the trace's own frame, with the instruction that leads to the inlined ones. */
static struct luajit_place leave_inlined_frames(struct vm vm, const struct lua_thread *thread,
                                                struct luajit_place place, uintptr_t base)
{
    struct luajit_frame frame;
    while (place.base > base && luajit_next_frame(vm, thread, &place, &frame))
        continue;
    return (struct luajit_place){ base, .next_instruction = place.next_instruction };
}

struct luajit_trace_place luajit_trace_place(const struct luajit_traces *traces, struct vm vm,
                                             const struct lua_thread *thread,
                                             const struct luajit_trace *trace, uintptr_t base,
                                             const struct registers *registers, bool is_in_call)
{
    struct luajit_trace_place found = { .place.base = base,
                                        .hides_calls = trace && trace->hides_calls };
    struct trace_copy copy;
    uintptr_t return_address = 0;
    if (!registers && !is_in_call) {
        found.hides_calls = trace && trace->has_calls;
        return found;
    }
    const struct luajit_trace *holder =
        registers ? trace_at(traces, vm.memory, registers->rip, &copy) : NULL;
    if (!holder && trace &&
        (return_address = find_return_address(vm.memory, thread, trace, registers)))
        holder = read_trace(vm.memory, trace->address, &copy) ? trace : NULL;
    if (!holder) {
        /* The interpreter's own code leads into a trace and out of it. */
        if (registers)
            luajit_place_in_registers(vm, thread, registers, &found.place);
        return found;
    }
    size_t index;
    found.hides_calls = holder->hides_calls;
    if (!find_snapshot(vm.memory, &copy, return_address ? return_address - 1 : registers->rip,
                       &index) ||
        !read_snapshot(vm.memory, &copy, index, base, &found.place)) {
        found.hides_calls = true;
        return found;
    }
    /* The stretch may also call LuaJIT's own helpers, but never through a register. */
    const uintptr_t function = return_address ? find_foreign_function(vm.memory, &copy, index) : 0;
    const uintptr_t target = function ? call_target(vm.memory, return_address) : 0;
    if (function && (!target || target == function)) {
        found.foreign_function = function;
        move_to_call(vm.memory, &copy, index, base, &found.place);
    }
    if (found.hides_calls)
        found.place = leave_inlined_frames(vm, thread, found.place, base);
    return found;
}
