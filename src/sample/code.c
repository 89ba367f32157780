#include "sample/code.h"

#include <sys/param.h>

#include "base/map.h"
#include "vm/layout.h"

enum {
    KEY_NAME_BYTES = 256
};

/* What the last frame had, since neighbours often share a function or a source. */
struct memo {
    uintptr_t proto_address, source;
    struct vm_proto proto;
    uint64_t key, source_key;
};

static bool recall_proto(struct memo *memo, struct memory_cache *cache, uintptr_t address)
{
    if (address == memo->proto_address)
        return address != 0;
    struct vm_proto *proto = &memo->proto;
    if (!memory_cache_get(cache, address, proto) || proto->type != VM_PROTO ||
        proto->code_count <= 0 || proto->line < 0 || proto->last_line < 0)
        return false;
    if ((uintptr_t)proto->source != memo->source) {
        char name[KEY_NAME_BYTES];
        memo->source = (uintptr_t)proto->source;
        const size_t length = memory_cache_string(cache, memo->source, name, sizeof name);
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

bool code_stands(struct memory_cache *cache, const struct walk_frame *frame)
{
    struct memo memo = { 0 };
    return recall_proto(&memo, cache, frame->proto) && memo.key == frame->key;
}

static bool recall_code(struct memo *memo, struct memory_cache *cache,
                        const struct walk_frame *frame)
{
    struct vm_closure closure;
    if (frame->is_top)
        return recall_proto(memo, cache, frame->proto);
    return memory_cache_get(cache, frame->value, &closure) && closure.type == VM_LUA_CLOSURE &&
           recall_proto(memo, cache, (uintptr_t)closure.proto);
}

static bool is_within(const struct vm_proto *proto, uintptr_t instruction)
{
    return instruction - (uintptr_t)proto->code <= (size_t)proto->code_count * sizeof *proto->code;
}

bool code_resolve(struct walk *walk, struct memory_cache *cache)
{
    struct memo memo = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        struct walk_frame frame = walk->frames[i];
        if (!frame.c_function && !recall_code(&memo, cache, &frame))
            return false;
        frame.key = frame.c_function ? hash_word(0, frame.c_function) : memo.key;
        frame.proto = frame.c_function ? 0 : memo.proto_address;
        if (frame.c_function || is_within(&memo.proto, frame.next_instruction))
            walk->frames[kept++] = frame;
        else if (!frame.is_top)
            return false;
    }
    walk->depth = kept;
    return !cache->is_cut_off;
}
