#include "vm/walk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "vm/code.h"

enum {
    KEY_NAME_BYTES = 256,
    /*
     * Lua sets a frame up within nanoseconds. If walk after walk finds the top frame incomplete,
     * this Lua has a different layout.
     */
    MOST_INCOMPLETE_WALKS = 16,
    /* Among a frame's flags. */
    RUNS_FINALIZER_UNTIL_5_4_1 = 0x40,
    RUNS_FINALIZER = 0x80,
    IS_CALLED_FROM_C = 0x04, /* since 5.4.2 */
};

/* 0 if the value at the address is no thread. */
static uintptr_t thread_at(struct memory_cache *memory, uintptr_t address)
{
    struct vm_value value;
    return vm_get(memory, address, &value) && value.tag == VM_TAG_THREAD ? value.bits : 0;
}

static bool read_c_frame(struct walk_frame *frame, struct memory_cache *memory,
                         const struct vm_frame *raw, uint8_t tag)
{
    struct vm_c_closure closure = { .function = (lua_CFunction)frame->value };
    if (tag != VM_TAG_LIGHT_C_FUNCTION &&
        (tag != VM_TAG_C_CLOSURE || !vm_get(memory, frame->value, &closure)))
        return false;
    frame->c_function = (uintptr_t)closure.function;
    if (closure.upvalue_count > 0)
        frame->resumable[0] = thread_at(memory, frame->value + sizeof closure);
    frame->resumable[1] = thread_at(memory, (uintptr_t)raw->function + sizeof *raw->function);
    return remote_is_plausible(frame->c_function - frame->c_function % sizeof(uintptr_t));
}

static bool read_frame(struct walk_frame *frame, struct memory_cache *memory,
                       const struct vm_frame *raw)
{
    struct vm_value function;
    if (!vm_get(memory, raw->function, &function))
        return false;
    frame->value = function.bits;
    if (raw->flags & VM_FRAME_IS_C)
        return read_c_frame(frame, memory, raw, function.tag);
    /*
     * A top frame's closure is read now. If Lua freed and replaced it before walk_resolve, the
     * frame would seem incomplete, and its time would go to its caller.
     */
    struct vm_closure closure = { 0 };
    if (function.tag != VM_TAG_LUA_CLOSURE ||
        (frame->is_top && !vm_get(memory, frame->value, &closure)))
        return false;
    frame->proto = (uintptr_t)closure.proto;
    return true;
}

/*
 * Before 5.4.2, RUNS_FINALIZER marks a frame that runs a call hook instead. The Lua function of
 * such a hook never has the bit IS_CALLED_FROM_C, which a finalizer has in later releases.
 */
static bool is_finalizer(const struct vm_frame *caller, const struct vm_frame *frame)
{
    return caller->flags & RUNS_FINALIZER_UNTIL_5_4_1 ||
           (caller->flags & RUNS_FINALIZER && frame->flags & (IS_CALLED_FROM_C | VM_FRAME_IS_C));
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
    uintptr_t ceiling = UINTPTR_MAX;
    bool is_top = true;
    struct vm_frame callee = { 0 };
    const size_t first = walk->depth;
    for (uintptr_t address = thread->frame; address != thread->base_frame; is_top = false) {
        struct vm_frame raw;
        if (walk->depth == WALK_MOST_FRAMES || !vm_get(memory, address, &raw))
            return WALK_TORN;
        if (!array_reserve(walk->frames, walk->capacity, walk->depth + 1))
            return WALK_NO_MEMORY;
        struct walk_frame *frame = &walk->frames[walk->depth];
        if (walk->depth > first) {
            frame[-1].has_call_site = vm_is_call_site(&raw, &callee);
            frame[-1].is_finalizer = is_finalizer(&raw, &callee);
        }
        callee = raw;
        const bool is_c = raw.flags & VM_FRAME_IS_C;
        address = (uintptr_t)raw.previous;
        *frame = (struct walk_frame){
            .global = thread->global,
            .next_instruction = is_c ? 0 : (uintptr_t)raw.next_instruction,
            .is_top = is_top,
        };
        if (is_top)
            walk->depth += read_frame(frame, memory, &raw);
        else if ((uintptr_t)raw.function < ceiling && read_frame(frame, memory, &raw))
            walk->depth++;
        else
            return WALK_TORN;
        ceiling = is_top ? ceiling : (uintptr_t)raw.function;
    }
    /* The base frame runs the finalizers when the host collects, or closes the state. */
    struct vm_frame base;
    if (walk->depth > first && vm_get(memory, thread->base_frame, &base))
        walk->frames[walk->depth - 1].is_finalizer = is_finalizer(&base, &callee);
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
    if (is_innermost(walk, thread))
        walk->innermost = *thread;
    walk->threads[walk->thread_count++] = thread->address;
    const size_t depth = walk->depth;
    const enum walk_result result = append_frames(walk, memory, thread);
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
            vm_read_thread(memory, frame->resumable[i], resumed) && vm_runs_on(resumed, stack) &&
            resumed->address != resumed->main_thread)
            return true;
    return false;
}

enum walk_result walk_stack(struct walk *walk, struct memory_cache *memory, struct range c_stack,
                            const struct lua_thread *running, size_t running_count)
{
    walk->depth = walk->thread_count = 0;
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
}

/* The prototype and source that were read last. Neighbouring frames often share them. */
struct memo {
    uintptr_t proto_address, source;
    struct vm_proto proto;
    uint64_t key, source_key;
};

static bool load_proto(struct memo *memo, struct memory_cache *memory, uintptr_t address)
{
    if (address == memo->proto_address)
        return address != 0;
    struct vm_proto *proto = &memo->proto;
    if (!vm_read_proto(memory, address, proto))
        return false;
    if ((uintptr_t)proto->source != memo->source) {
        char name[KEY_NAME_BYTES];
        memo->source = (uintptr_t)proto->source;
        const size_t length = vm_read_string(memory, memo->source, name, sizeof name);
        memo->source_key = hash_bytes(length, name, MIN(length, sizeof name - 1));
    }
    memo->proto_address = address;
    const uint64_t traits[] = {
        address,
        (uintptr_t)proto->code,
        (uint64_t)proto->code_count << 32 | (uint32_t)proto->constant_count,
        (uint64_t)proto->line << 32 | (uint32_t)proto->last_line,
    };
    memo->key = hash_bytes(memo->source ? memo->source_key : 0, traits, sizeof traits);
    return true;
}

static bool load_frame_proto(struct memo *memo, struct memory_cache *memory,
                             const struct walk_frame *frame)
{
    struct vm_closure closure;
    if (frame->is_top)
        return load_proto(memo, memory, frame->proto);
    return vm_get(memory, frame->value, &closure) && closure.type == VM_LUA_CLOSURE &&
           load_proto(memo, memory, (uintptr_t)closure.proto);
}

static bool is_within(const struct vm_proto *proto, uintptr_t instruction)
{
    return instruction - (uintptr_t)proto->code <= (size_t)proto->code_count * sizeof *proto->code;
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
    };
}

static bool has_same_code(struct memory_cache *memory, const struct walk_frame *frame)
{
    struct memo memo = { 0 };
    return !frame->proto || (load_proto(&memo, memory, frame->proto) && memo.key == frame->key);
}

bool walk_code_has_lasted(struct memory_cache *memory, const struct walk_frame *frame)
{
    memory_cache_forget(memory);
    return has_same_code(memory, frame) &&
           (!frame->has_call_site || has_same_code(memory, frame - 1));
}
