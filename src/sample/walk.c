#include "sample/walk.h"

#include <stdlib.h>

#include "base/array.h"
#include "vm/layout.h"

/* 0 if the value at the address is no thread. */
static uintptr_t thread_at(struct memory_cache *cache, uintptr_t address)
{
    struct vm_value value;
    return memory_cache_get(cache, address, &value) && value.tag == VM_TAG_THREAD ? value.bits : 0;
}

static bool read_c_frame(struct walk_frame *frame, struct memory_cache *cache,
                         const struct vm_frame *raw, uint8_t tag)
{
    struct vm_c_closure closure = { .function = (lua_CFunction)frame->value };
    if (tag != VM_TAG_LIGHT_C_FUNCTION &&
        (tag != VM_TAG_C_CLOSURE || !memory_cache_get(cache, frame->value, &closure)))
        return false;
    frame->c_function = (uintptr_t)closure.function;
    if (closure.upvalue_count > 0)
        frame->suspects[0] = thread_at(cache, frame->value + sizeof closure);
    frame->suspects[1] = thread_at(cache, (uintptr_t)raw->function + sizeof *raw->function);
    return remote_is_plausible(frame->c_function - frame->c_function % sizeof(uintptr_t));
}

static bool read_frame(struct walk_frame *frame, struct memory_cache *cache,
                       const struct vm_frame *raw)
{
    struct vm_value function;
    if (!memory_cache_get(cache, raw->function, &function))
        return false;
    frame->value = function.bits;
    if (raw->flags & VM_FRAME_IS_C)
        return read_c_frame(frame, cache, raw, function.tag);
    /* If a top frame's closure were freed and replaced later, the frame would pass for half made.
     */
    struct vm_closure closure = { 0 };
    if (function.tag != VM_TAG_LUA_CLOSURE ||
        (frame->is_top && !memory_cache_get(cache, frame->value, &closure)))
        return false;
    frame->proto = (uintptr_t)closure.proto;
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
 * Appends a thread's frames, innermost first. The top one may be half made, or have a result in its
 * function's place already; that moment belongs to the caller. Each of the others lies lower in the
 * Lua stack than the last, so a cycle cannot hold the walk.
 */
static enum walk_result append_frames(struct walk *walk, struct memory_cache *cache,
                                      const struct lua_thread *thread)
{
    uintptr_t ceiling = UINTPTR_MAX;
    bool is_top = true;
    for (uintptr_t address = thread->frame; address != thread->base_frame; is_top = false) {
        struct vm_frame raw;
        if (walk->depth == WALK_MOST_FRAMES || !memory_cache_get(cache, address, &raw))
            return WALK_TORN;
        if (!array_reserve(walk->frames, walk->capacity, walk->depth + 1))
            return WALK_NO_MEMORY;
        struct walk_frame *frame = &walk->frames[walk->depth];
        const bool is_c = raw.flags & VM_FRAME_IS_C;
        address = (uintptr_t)raw.previous;
        *frame = (struct walk_frame){
            .global = thread->global,
            .next_instruction = is_c ? 0 : (uintptr_t)raw.next_instruction,
            .has_call_site =
                address != thread->base_frame && (is_c || !(raw.flags & VM_FRAME_IS_TAIL)),
            .is_top = is_top,
        };
        if (is_top)
            walk->depth += read_frame(frame, cache, &raw);
        else if ((uintptr_t)raw.function < ceiling && read_frame(frame, cache, &raw))
            walk->depth++;
        else
            return WALK_TORN;
        ceiling = is_top ? ceiling : (uintptr_t)raw.function;
    }
    return WALK_WHOLE;
}

/* C stacks grow downwards, and a thread without a catcher is outside all others. */
static bool is_innermost(const struct walk *walk, const struct lua_thread *thread)
{
    const uintptr_t rival = walk->innermost.catcher;
    return walk->thread_count == 0 || (thread->catcher && (!rival || thread->catcher < rival));
}

static enum walk_result insert_thread(struct walk *walk, struct memory_cache *cache,
                                      const struct lua_thread *thread, size_t place)
{
    if (walk->thread_count == WALK_MOST_THREADS)
        return WALK_TORN;
    if (is_innermost(walk, thread))
        walk->innermost = *thread;
    walk->threads[walk->thread_count++] = thread->address;
    const size_t depth = walk->depth;
    const enum walk_result result = append_frames(walk, cache, thread);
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

/* This is how coroutine.resume and the functions of coroutine.wrap hold their coroutines. */
static bool find_resumed(const struct walk *walk, struct memory_cache *cache, struct range stack,
                         const struct walk_frame *frame, struct lua_thread *resumed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(frame->suspects); i++)
        if (frame->suspects[i] && !has_walked(walk, frame->suspects[i]) &&
            states_read_thread(cache, frame->suspects[i], resumed) &&
            states_runs_on(resumed, stack) && resumed->address != resumed->main_thread)
            return true;
    return false;
}

enum walk_result walk_stack(struct walk *walk, const struct finder *finder,
                            struct memory_cache *cache)
{
    struct lua_thread found[FINDER_MOST_FOUND];
    const size_t count = finder_look(finder, cache, found);
    walk->depth = walk->thread_count = 0;
    enum walk_result result = WALK_WHOLE;
    for (size_t i = 0, next = 0; result == WALK_WHOLE && i < count; i++) {
        if (is_innermost(walk, &found[i]))
            result = insert_thread(walk, cache, &found[i], walk->depth);
        for (struct lua_thread resumed; result == WALK_WHOLE && next < walk->depth; next++)
            if (find_resumed(walk, cache, finder->stack, &walk->frames[next], &resumed))
                result = insert_thread(walk, cache, &resumed, next + 1);
    }
    return result == WALK_WHOLE && cache->is_cut_off ? WALK_TORN : result;
}

void walk_free(struct walk *walk)
{
    free(walk->frames);
}
