#include "sampler/walk.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/array.h"
#include "util/map.h"
#include "vm/layout.h"

enum {
    KEY_NAME_BYTES = 256,
    TRUST_PARTS = 16,
    MOST_TRUSTED_ROUNDS = 512,
};

/* What the frame above had, since neighbours often share a function or a source. */
struct memo {
    uintptr_t closure, proto_address, source;
    struct vm_proto proto;
    uint64_t key, source_key;
};

static bool recall_closure(struct memo *memo, struct mirror *mirror, uintptr_t address)
{
    if (address == memo->closure)
        return address != 0;
    struct vm_closure closure;
    struct vm_proto *proto = &memo->proto;
    memo->closure = 0;
    if (!mirror_get(mirror, address, &closure) || !mirror_get(mirror, closure.proto, proto) ||
        proto->type != VM_PROTO || proto->code_count <= 0 || proto->line < 0 ||
        proto->last_line < 0)
        return false;
    if ((uintptr_t)proto->source != memo->source) {
        char name[KEY_NAME_BYTES];
        memo->source = (uintptr_t)proto->source;
        const size_t length = mirror_string(mirror, memo->source, name, sizeof name);
        memo->source_key = hash_bytes(length, name, MIN(length, sizeof name - 1));
    }
    memo->closure = address;
    memo->proto_address = (uintptr_t)closure.proto;
    const uint64_t traits[] = {
        memo->proto_address,
        (uintptr_t)proto->code,
        (uint64_t)proto->code_count << 32 | (uint32_t)proto->constant_count,
        (uint64_t)proto->line << 32 | (uint32_t)proto->last_line,
    };
    memo->key = hash_bytes(memo->source ? memo->source_key : 0, traits, sizeof traits);
    return true;
}

static bool read_lua_frame(struct walk_frame *frame, struct mirror *mirror, struct memo *memo)
{
    if (!recall_closure(memo, mirror, frame->value))
        return false;
    frame->key = memo->key;
    frame->proto = memo->proto_address;
    return frame->next_instruction - (uintptr_t)memo->proto.code <=
           (size_t)memo->proto.code_count * sizeof *memo->proto.code;
}

/* 0 if the value at the address is no thread. */
static uintptr_t thread_at(struct mirror *mirror, uintptr_t address)
{
    struct vm_value value;
    return mirror_get(mirror, address, &value) && value.tag == VM_TAG_THREAD ? value.bits : 0;
}

static bool read_c_frame(struct walk_frame *frame, struct mirror *mirror,
                         const struct vm_frame *raw, uint8_t tag)
{
    struct vm_c_closure closure = { .function = (lua_CFunction)frame->value };
    if (tag != VM_TAG_LIGHT_C_FUNCTION &&
        (tag != VM_TAG_C_CLOSURE || !mirror_get(mirror, frame->value, &closure)))
        return false;
    frame->key = hash_word(0, (uintptr_t)closure.function);
    frame->c_function = (uintptr_t)closure.function;
    if (closure.upvalue_count > 0)
        frame->suspects[0] = thread_at(mirror, frame->value + sizeof closure);
    frame->suspects[1] = thread_at(mirror, (uintptr_t)raw->function + sizeof *raw->function);
    return remote_is_plausible(frame->c_function - frame->c_function % sizeof(uintptr_t));
}

static bool read_frame(struct walk_frame *frame, struct mirror *mirror, const struct vm_frame *raw,
                       struct memo *memo)
{
    struct vm_value function;
    if (!mirror_get(mirror, raw->function, &function))
        return false;
    frame->value = function.bits;
    if (raw->flags & VM_FRAME_IS_C)
        return read_c_frame(frame, mirror, raw, function.tag);
    return function.tag == VM_TAG_LUA_CLOSURE && read_lua_frame(frame, mirror, memo);
}

/*
 * Most reading is saved by knowing a caller by its place in the code. Code can be freed and its
 * memory reused, so that is believed only for a fraction of the time for which it has held, and
 * only within one round where it has ever changed.
 */
static bool read_caller(struct walk *walk, struct walk_frame *frame, struct mirror *mirror,
                        const struct vm_frame *raw, struct memo *memo)
{
    if (!frame->next_instruction)
        return read_frame(frame, mirror, raw, memo);
    const size_t slot = frame->next_instruction * MAP_MULTIPLIER >> (64 - WALK_RETURN_ADDRESS_BITS);
    struct return_address *known = &walk->return_addresses[slot];
    const bool is_known = known->address == frame->next_instruction;
    if (is_known && mirror->round <= known->trusted_until) {
        frame->key = known->key;
        frame->proto = known->proto;
        return true;
    }
    if (!read_frame(frame, mirror, raw, memo))
        return false;
    const uint64_t first_round = !is_known                  ? mirror->round
                                 : known->key == frame->key ? known->first_round
                                                            : UINT64_MAX;
    const uint64_t age = mirror->round - MIN(first_round, mirror->round);
    *known = (struct return_address){
        .address = frame->next_instruction,
        .proto = frame->proto,
        .key = frame->key,
        .first_round = first_round,
        .trusted_until = mirror->round + MIN(age / TRUST_PARTS, MOST_TRUSTED_ROUNDS),
    };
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
static enum walk_result append_frames(struct walk *walk, struct mirror *mirror,
                                      const struct lua_thread *thread)
{
    struct memo memo = { 0 };
    uintptr_t ceiling = UINTPTR_MAX;
    bool is_top = true;
    for (uintptr_t address = thread->frame; address != thread->base_frame; is_top = false) {
        struct vm_frame raw;
        if (walk->depth == WALK_MOST_FRAMES || !mirror_get(mirror, address, &raw))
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
        };
        if (is_top)
            walk->depth += read_frame(frame, mirror, &raw, &memo);
        else if ((uintptr_t)raw.function < ceiling && read_caller(walk, frame, mirror, &raw, &memo))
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

static enum walk_result insert_thread(struct walk *walk, struct mirror *mirror,
                                      const struct lua_thread *thread, size_t place)
{
    if (walk->thread_count == WALK_MOST_THREADS)
        return WALK_TORN;
    if (is_innermost(walk, thread))
        walk->innermost = *thread;
    walk->threads[walk->thread_count++] = thread->address;
    const size_t depth = walk->depth;
    const enum walk_result result = append_frames(walk, mirror, thread);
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
static bool find_resumed(const struct walk *walk, struct mirror *mirror, struct range stack,
                         const struct walk_frame *frame, struct lua_thread *resumed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(frame->suspects); i++)
        if (frame->suspects[i] && !has_walked(walk, frame->suspects[i]) &&
            states_read_thread(mirror, frame->suspects[i], resumed) &&
            states_runs_on(resumed, stack) && resumed->address != resumed->main_thread)
            return true;
    return false;
}

enum walk_result walk_stack(struct walk *walk, const struct finder *finder, struct mirror *mirror)
{
    struct lua_thread found[FINDER_MOST_FOUND];
    const size_t count = finder_look(finder, mirror, found);
    walk->depth = walk->thread_count = 0;
    enum walk_result result = WALK_WHOLE;
    for (size_t i = 0, next = 0; result == WALK_WHOLE && i < count; i++) {
        if (is_innermost(walk, &found[i]))
            result = insert_thread(walk, mirror, &found[i], walk->depth);
        for (struct lua_thread resumed; result == WALK_WHOLE && next < walk->depth; next++)
            if (find_resumed(walk, mirror, finder->stack, &walk->frames[next], &resumed))
                result = insert_thread(walk, mirror, &resumed, next + 1);
    }
    return result == WALK_WHOLE && mirror->is_cut_off ? WALK_TORN : result;
}

void walk_free(struct walk *walk)
{
    free(walk->frames);
}
