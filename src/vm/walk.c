#include "vm/walk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/finalizers.h"
#include "vm/luajit/ffi.h"

enum {
    KEY_NAME_BYTES = 256,
    /*
     * Lua sets a frame up within nanoseconds. If walk after walk finds the top frame incomplete,
     * this Lua has a different layout.
     */
    MOST_INCOMPLETE_WALKS = 16,
};

/* 0 if the value at the address is no thread. */
static uintptr_t thread_at(struct vm vm, uintptr_t address)
{
    struct vm_value value;
    return address && vm_read_value(vm, address, &value) && value.tag == VM_TAG_THREAD ? value.bits
                                                                                       : 0;
}

static bool read_c_frame(struct walk_frame *frame, struct vm vm, const struct vm_frame_copy *raw)
{
    struct vm_closure closure;
    if (raw->function.tag == VM_TAG_LUA_CLOSURE || !vm_read_closure(vm, raw->function, &closure))
        return false;
    frame->c_function = closure.code;
    frame->has_upvalues = closure.first_upvalue;
    frame->resumable[0] = thread_at(vm, closure.first_upvalue);
    frame->resumable[1] = thread_at(vm, raw->slot + VM_VALUE_SIZE);
    return remote_is_plausible(frame->c_function - frame->c_function % sizeof(uintptr_t));
}

static bool read_frame(struct walk_frame *frame, struct vm vm, const struct vm_frame_copy *raw)
{
    frame->value = raw->function.bits;
    if (!raw->is_lua)
        return read_c_frame(frame, vm, raw);
    /*
     * A top frame's closure is read now. If Lua freed and replaced it before walk_resolve, the
     * frame would seem incomplete, and its time would go to its caller.
     */
    struct vm_closure closure = { 0 };
    if (raw->function.tag != VM_TAG_LUA_CLOSURE ||
        (frame->is_top && !vm_read_closure(vm, raw->function, &closure)))
        return false;
    frame->proto = closure.code;
    return true;
}

static void reverse(struct walk_frame *frames, size_t from, size_t to)
{
    for (; from + 1 < to; from++, to--) {
        const struct walk_frame frame = frames[from];
        frames[from] = frames[to - 1];
        frames[to - 1] = frame;
    }
}

/*
 * Appends a thread's frames, innermost first. The top frame may be incomplete, or already have a
 * result in its function's slot; it is then left out, so its caller gets the sample. Every other
 * frame must lie lower in the Lua stack than the one before, so a cycle ends the walk.
 */
static enum walk_result append_frames(struct walk *walk, struct memory_cache *memory,
                                      const struct lua_thread *thread)
{
    const struct vm vm = { thread->layout, memory };
    struct finalizer_search finalizers = finalizers_begin_search(memory, thread);
    uintptr_t ceiling = UINTPTR_MAX;
    bool is_top = true;
    struct vm_frame_copy raw, callee = { 0 };
    const size_t first = walk->depth;
    for (uintptr_t address = thread->frame; address != thread->base_frame; is_top = false) {
        if (walk->depth == WALK_MOST_FRAMES || !vm_read_frame(vm, address, &raw))
            return WALK_TORN;
        if (!array_reserve(walk->frames, walk->capacity, walk->depth + 1))
            return WALK_NO_MEMORY;
        struct walk_frame *frame = &walk->frames[walk->depth];
        if (walk->depth > first) {
            frame[-1].is_finalizer = finalizers_is_next(&finalizers, &raw, &callee);
            frame[-1].has_call_site =
                !frame[-1].is_finalizer && vm_made_call(vm.layout, &raw, &callee);
        }
        callee = raw;
        address = raw.previous;
        if (is_top && vm.layout->thread.next_instruction)
            raw.next_instruction = thread->next_instruction;
        *frame = (struct walk_frame){
            .layout = vm.layout,
            .global = thread->global,
            .next_instruction = raw.is_lua ? raw.next_instruction : 0,
            .is_top = is_top,
        };
        if (is_top)
            walk->depth += read_frame(frame, vm, &raw);
        else if (raw.slot < ceiling && read_frame(frame, vm, &raw))
            walk->depth++;
        else
            return WALK_TORN;
        ceiling = is_top ? ceiling : raw.slot;
    }
    /* The base frame runs the finalizers when the host collects, or closes the state. */
    if (walk->depth > first && !thread->allows_hook && vm_read_frame(vm, thread->base_frame, &raw))
        walk->frames[walk->depth - 1].is_finalizer = finalizers_is_next(&finalizers, &raw, &callee);
    return WALK_WHOLE;
}

static struct walk_frame *append_frame(struct walk *walk, const struct lua_thread *thread)
{
    if (!array_reserve(walk->frames, walk->capacity, walk->depth + 1))
        return NULL;
    walk->frames[walk->depth] =
        (struct walk_frame){ .layout = thread->layout, .global = thread->global };
    return &walk->frames[walk->depth++];
}

static void take_luajit_frame(struct walk *walk, struct vm vm, const struct luajit_frame *raw,
                              struct walk_frame *frame)
{
    const uintptr_t foreign =
        luajit_foreign_function(vm, frame->global, raw, &walk->luajit.ffi_dispatcher);
    frame->value = raw->closure;
    frame->base = raw->base;
    frame->proto = raw->proto;
    frame->c_function = foreign ? foreign : raw->c_function;
    frame->is_foreign = foreign;
    frame->next_instruction = raw->next_instruction;
    frame->has_upvalues = raw->first_upvalue;
    frame->resumable[0] = thread_at(vm, raw->first_upvalue);
    frame->resumable[1] = raw->c_function ? thread_at(vm, raw->base) : 0;
}

/* As append_frames. Each link must lead to an instruction of the function that it returns to. */
static enum walk_result append_luajit_frames(struct walk *walk, struct memory_cache *memory,
                                             const struct lua_thread *thread)
{
    const struct vm vm = { thread->layout, memory };
    struct luajit_position position;
    if (!luajit_locate(&walk->luajit, vm, thread, &position))
        return WALK_TORN;
    if (thread->address == walk->innermost.address)
        walk->work = position.work;
    struct luajit_place *place = &position.at.place;
    struct walk_frame *frame = NULL;
    bool is_called_by_lua = false;
    if (position.at.foreign_function) {
        if (!(frame = append_frame(walk, thread)))
            return WALK_NO_MEMORY;
        frame->c_function = position.at.foreign_function;
        frame->is_foreign = true;
    }
    for (uintptr_t entry = thread->handler; luajit_has_frame(thread, place);) {
        struct luajit_frame raw;
        if (walk->depth == WALK_MOST_FRAMES || !luajit_next_frame(vm, thread, place, &raw) ||
            (is_called_by_lua && raw.proto && !raw.has_instruction))
            return WALK_TORN;
        if (frame && (is_called_by_lua || frame->is_foreign))
            frame->has_call_site = raw.proto;
        is_called_by_lua = raw.caller == LUAJIT_CALLED_BY_LUA;
        const bool is_finalizer = position.is_in_finalizer && raw.caller == LUAJIT_CALLED_BY_C &&
                                  luajit_next_entry_is_finalizer(memory, &entry);
        frame = NULL;
        if (!raw.proto && !raw.c_function)
            continue;
        if (!(frame = append_frame(walk, thread)))
            return WALK_NO_MEMORY;
        take_luajit_frame(walk, vm, &raw, frame);
        frame->is_finalizer = is_finalizer;
    }
    return WALK_WHOLE;
}

/*
 * Whether the thread was entered after all that have been walked. C stacks grow downwards, and a
 * thread that is in no protected call counts as the outermost.
 */
static bool is_innermost(const struct walk *walk, const struct lua_thread *thread)
{
    const uintptr_t innermost = walk->innermost.handler;
    return walk->thread_count == 0 ||
           (thread->handler && (!innermost || thread->handler < innermost));
}

static enum walk_result insert_thread(struct walk *walk, struct memory_cache *memory,
                                      const struct lua_thread *thread, size_t place)
{
    if (walk->thread_count == WALK_MOST_THREADS)
        return WALK_TORN;
    if (is_innermost(walk, thread)) {
        walk->innermost = *thread;
        walk->work = LUAJIT_WORK_OTHER;
    }
    walk->threads[walk->thread_count++] = thread->address;
    const size_t depth = walk->depth;
    const enum walk_result result = vm_is_luajit(thread->layout)
                                        ? append_luajit_frames(walk, memory, thread)
                                        : append_frames(walk, memory, thread);
    reverse(walk->frames, place, depth);
    reverse(walk->frames, place, walk->depth);
    return result;
}

static bool has_walked(const struct walk *walk, uintptr_t thread)
{
    for (size_t i = 0; i < walk->thread_count; i++)
        if (walk->threads[i] == thread)
            return true;
    return false;
}

/*
 * Finds the coroutine that a C frame is resuming. coroutine.resume has it as its first argument,
 * and a function from coroutine.wrap as its first upvalue.
 */
static bool find_resumed(const struct walk *walk, struct memory_cache *memory, struct range stack,
                         const struct walk_frame *frame, struct lua_thread *resumed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(frame->resumable); i++)
        if (frame->resumable[i] && !has_walked(walk, frame->resumable[i]) &&
            vm_read_thread((struct vm){ frame->layout, memory }, frame->resumable[i], resumed) &&
            vm_runs_on(resumed, stack) && resumed->address != resumed->main_thread)
            return true;
    return false;
}

enum walk_result walk_stack(struct walk *walk, struct memory_cache *memory, struct range c_stack,
                            const struct lua_thread *running, size_t running_count)
{
    walk->depth = walk->thread_count = 0;
    walk->luajit.may_be_blocked = false;
    walk->work = LUAJIT_WORK_OTHER;
    enum walk_result result = WALK_WHOLE;
    for (size_t i = 0, next = 0; result == WALK_WHOLE && i < running_count; i++) {
        if (is_innermost(walk, &running[i]))
            result = insert_thread(walk, memory, &running[i], walk->depth);
        for (struct lua_thread resumed; result == WALK_WHOLE && next < walk->depth; next++)
            if (find_resumed(walk, memory, c_stack, &walk->frames[next], &resumed))
                result = insert_thread(walk, memory, &resumed, next + 1);
    }
    return result == WALK_WHOLE && memory->is_cut_off ? WALK_TORN : result;
}

void walk_free(struct walk *walk)
{
    free(walk->frames);
    luajit_traces_free(&walk->luajit.traces);
}

/* The prototype and source that were read last. Neighbouring frames often share them. */
struct memo {
    uintptr_t proto_address, source;
    struct vm_proto proto;
    uint64_t key, source_key;
};

static bool load_proto(struct memo *memo, struct vm vm, uintptr_t address)
{
    if (address == memo->proto_address)
        return address != 0;
    struct vm_proto *proto = &memo->proto;
    if (!vm_read_proto(vm, address, proto))
        return false;
    if (proto->source != memo->source) {
        char name[KEY_NAME_BYTES];
        memo->source = proto->source;
        const size_t length = vm_read_string(vm, memo->source, name, sizeof name);
        memo->source_key = hash_bytes(length, name, MIN(length, sizeof name - 1));
    }
    memo->proto_address = address;
    const uint64_t traits[] = {
        address,
        proto->code,
        (uint64_t)proto->code_count << 32 | (uint32_t)proto->constant_count,
        (uint64_t)proto->line << 32 | (uint32_t)proto->last_line,
    };
    memo->key = hash_bytes(memo->source ? memo->source_key : 0, traits, sizeof traits);
    return true;
}

static bool load_frame_proto(struct memo *memo, struct memory_cache *memory,
                             const struct walk_frame *frame)
{
    const struct vm vm = { frame->layout, memory };
    struct vm_closure closure;
    if (frame->proto)
        return load_proto(memo, vm, frame->proto);
    return vm_read_closure(vm, (struct vm_value){ frame->value, VM_TAG_LUA_CLOSURE }, &closure) &&
           load_proto(memo, vm, closure.code);
}

static bool is_within(const struct vm_proto *proto, uintptr_t instruction)
{
    return instruction - proto->code <= (size_t)proto->code_count * sizeof(uint32_t);
}

bool walk_resolve(struct walk *walk, struct memory_cache *memory)
{
    struct memo memo = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        struct walk_frame frame = walk->frames[i];
        if (!frame.c_function && !load_frame_proto(&memo, memory, &frame))
            return false;
        frame.key = frame.c_function ? hash_word(0, frame.c_function) : memo.key;
        frame.proto = frame.c_function ? 0 : memo.proto_address;
        if (frame.c_function || is_within(&memo.proto, frame.next_instruction))
            walk->frames[kept++] = frame;
        else if (!frame.is_top)
            return false;
    }
    walk->incomplete_walks = kept < walk->depth ? walk->incomplete_walks + 1 : 0;
    walk->depth = kept;
    return !memory->is_cut_off && walk->incomplete_walks <= MOST_INCOMPLETE_WALKS;
}

struct vm_call walk_call(const struct walk_frame *frame)
{
    return (struct vm_call){
        .global = frame->global,
        .function = frame->c_function ? frame->c_function : frame->value,
        .proto = frame->proto,
        .caller_proto = frame->has_call_site ? frame[-1].proto : 0,
        .caller_instruction = frame->has_call_site ? frame[-1].next_instruction : 0,
        .caller_closure = frame->has_call_site ? frame[-1].value : 0,
        .caller_base = frame->has_call_site ? frame[-1].base : 0,
        .has_upvalues = frame->has_upvalues,
        .is_foreign = frame->is_foreign,
    };
}

static bool has_same_code(struct memory_cache *memory, const struct walk_frame *frame)
{
    struct memo memo = { 0 };
    return !frame->proto ||
           (load_proto(&memo, (struct vm){ frame->layout, memory }, frame->proto) &&
            memo.key == frame->key);
}

bool walk_code_has_lasted(struct memory_cache *memory, const struct walk_frame *frame)
{
    memory_cache_forget(memory);
    return has_same_code(memory, frame) &&
           (!frame->has_call_site || has_same_code(memory, frame - 1));
}
