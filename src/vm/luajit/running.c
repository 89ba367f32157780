#include "vm/luajit/running.h"

#include "vm/luajit/interpreter.h"
#include "vm/versions/luajit.h"

enum {
    MOST_NESTED = 256,
    ENTRY_THREAD = 16,
    /* From a coroutine's record of entry to its resumer's. Builds that cannot unwind have the
     * larger. */
    SMALLER_ENTRY = 80,
    LARGER_ENTRY = 96,
    NO_ERROR_FUNCTION = -1, /* only finalizers are called that way */
};

struct global_copy {
    int32_t state;
    uint8_t hook_mask;
    uintptr_t thread, trace_base;
};

static bool read_global(struct vm vm, uintptr_t global, struct global_copy *copy)
{
    return vm_get(vm.memory, global + LUAJIT_STATE, &copy->state) &&
           vm_get(vm.memory, global + LUAJIT_HOOK_MASK, &copy->hook_mask) &&
           vm_get(vm.memory, luajit_late_field(vm.layout, global, LUAJIT_RUNNING_THREAD),
                  &copy->thread) &&
           vm_get(vm.memory, luajit_late_field(vm.layout, global, LUAJIT_TRACE_BASE),
                  &copy->trace_base);
}

/* The interpreter calls a coroutine's entry directly, so the resumer's record lies just above it.
 */
static bool find_resumer(struct vm vm, struct lua_thread *thread)
{
    const uintptr_t entry = vm_thread_entry(vm.memory, thread);
    for (size_t size = SMALLER_ENTRY; size <= LARGER_ENTRY; size += LARGER_ENTRY - SMALLER_ENTRY) {
        uintptr_t address;
        struct lua_thread resumer;
        if (vm_get(vm.memory, entry + size + ENTRY_THREAD, &address) &&
            vm_read_thread(vm, address, &resumer) && resumer.handler == entry + size) {
            *thread = resumer;
            return true;
        }
    }
    return false;
}

void luajit_latest_threads(struct vm vm, uintptr_t global, uintptr_t threads[2])
{
    struct global_copy copy;
    struct lua_thread thread;
    threads[0] = threads[1] = 0;
    if (!read_global(vm, global, &copy) || !vm_read_thread(vm, copy.thread, &thread))
        return;
    threads[0] = thread.address;
    for (int i = 0; i < MOST_NESTED && thread.handler && thread.address != thread.main_thread &&
                    find_resumer(vm, &thread);
         i++)
        threads[1] = thread.address;
}

/* A hook that has called Lua leaves the state at C while the interpreter goes on. */
static bool may_be_interpreting(const struct global_copy *copy)
{
    return copy->state == LUAJIT_IN_INTERPRETER ||
           (copy->state == LUAJIT_IN_C && (copy->hook_mask & LUAJIT_HOOK_EVENTS) &&
            !(copy->hook_mask & LUAJIT_IN_HOOK));
}

bool luajit_needs_stop(struct luajit_reader *reader, struct vm vm, const struct lua_thread *thread,
                       bool is_moving)
{
    struct global_copy copy;
    if (!read_global(vm, thread->global, &copy) || copy.thread != thread->address)
        return false;
    if (copy.state < 0)
        return may_be_interpreting(&copy) || (is_moving && copy.state <= LUAJIT_IN_GC);
    const struct luajit_trace *trace =
        luajit_find_trace(&reader->traces, vm, thread->global, (uint32_t)copy.state);
    return !trace || !trace->has_blocked;
}

bool luajit_has_switched(struct vm vm, uintptr_t global)
{
    struct global_copy copy;
    uintptr_t thread;
    return read_global(vm, global, &copy) && copy.state >= LUAJIT_IN_INTERPRETER &&
           memory_cache_read_afresh(vm.memory,
                                    luajit_late_field(vm.layout, global, LUAJIT_RUNNING_THREAD),
                                    &thread, sizeof thread) &&
           thread != copy.thread;
}

static bool locate_in_trace(struct luajit_reader *reader, struct vm vm,
                            const struct lua_thread *thread, const struct global_copy *copy,
                            struct luajit_position *position)
{
    const bool is_innermost = thread->address == reader->innermost;
    struct luajit_trace *trace = NULL;
    if (copy->state >= 0) {
        trace = luajit_find_trace(&reader->traces, vm, thread->global, (uint32_t)copy->state);
        if (!trace)
            return false;
        trace->has_blocked |= is_innermost && reader->is_asleep;
        reader->may_be_blocked |= is_innermost && trace->has_blocked;
        reader->has_marked_calls = trace->has_calls && !trace->hides_calls;
    }
    position->at = luajit_trace_place(&reader->traces, vm, thread, trace, copy->trace_base,
                                      is_innermost ? reader->registers : NULL,
                                      !is_innermost || reader->is_asleep);
    position->work = position->at.hides_calls ? LUAJIT_WORK_WITH_INLINED : LUAJIT_WORK_COMPILED;
    return true;
}

/* A handler that is written in C, as luatop's own is, counts as the compiler. */
static bool leave_handler(struct vm vm, const struct lua_thread *thread, struct luajit_place *place)
{
    struct luajit_place caller = *place;
    struct luajit_frame frame;
    if (!luajit_next_frame(vm, thread, &caller, &frame) || !frame.c_function ||
        frame.caller != LUAJIT_CALLED_BY_C)
        return false;
    *place = caller;
    return true;
}

bool luajit_locate(struct luajit_reader *reader, struct vm vm, const struct lua_thread *thread,
                   struct luajit_position *position)
{
    struct global_copy copy;
    struct luajit_place *place = &position->at.place;
    if (!read_global(vm, thread->global, &copy))
        return false;
    *position = (struct luajit_position){ .at.place = luajit_stored_place(vm.memory, thread),
                                          .is_in_finalizer = copy.hook_mask & LUAJIT_IN_FINALIZER };
    if (copy.thread != thread->address)
        return true;
    if (copy.state <= LUAJIT_IN_GC) {
        position->work = copy.state == LUAJIT_IN_GC ? LUAJIT_WORK_GC : LUAJIT_WORK_COMPILER;
        *place = copy.trace_base ? (struct luajit_place){ .base = copy.trace_base } : *place;
        return true;
    }
    if (copy.state == LUAJIT_IN_C && (copy.hook_mask & LUAJIT_IN_EVENT) &&
        leave_handler(vm, thread, place)) {
        position->work = LUAJIT_WORK_COMPILER;
        return true;
    }
    if (copy.trace_base)
        return locate_in_trace(reader, vm, thread, &copy, position);
    if (thread->address != reader->innermost || reader->is_asleep ||
        !(copy.state >= 0 || may_be_interpreting(&copy)))
        return true;
    position->work = reader->registers ? LUAJIT_WORK_INTERPRETED : LUAJIT_WORK_UNSEEN;
    place->base = thread->base_frame;
    return !reader->registers || luajit_interpreter_place(vm, thread, reader->registers, place);
}

bool luajit_next_entry_is_finalizer(struct memory_cache *memory, uintptr_t *entry)
{
    int32_t results = -1, error_function = 0;
    for (int i = 0; results < 0 && i < MOST_NESTED; i++) {
        if (!vm_get(memory, *entry + LUAJIT_ENTRY_RESULTS, &results) ||
            !vm_get(memory, *entry + LUAJIT_ENTRY_ERROR_FUNCTION, &error_function) ||
            !vm_get(memory, *entry + LUAJIT_ENTRY_OUTER, entry))
            return false;
        *entry &= ~(uintptr_t)LUAJIT_ENTRY_FLAGS;
    }
    return error_function == NO_ERROR_FUNCTION;
}
