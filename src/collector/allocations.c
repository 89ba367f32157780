#include "collector/allocations.h"

#include <errno.h>

#include "base/unlikely.h"
#include "collector/collector.h"

/* The allocator is no place to pause or calibrate, so that is left to the next event. */
__attribute__((noinline)) static void make_room(struct collector *collector)
{
    const int script_errno = errno;
    struct stream *stream = &collector->stream;
    const enum timing timing = stream->timing;
    collector_answer_requests(collector);
    stream_close(stream, timing);
    collector->attention_due = true;
    if (!stacks_is_empty(&collector->stacks))
        *collector->stacks.position.top |= RING_FRAME_MARK;
    if (stream->broken)
        collector_stop(collector);
    errno = script_errno;
}

static inline void put_block(struct stream *stream, enum record_kind kind, uintptr_t address,
                             size_t size)
{
    record_put_block(ring_at(stream->ring, stream->head), kind, (struct block){ address, size });
    stream->head += RECORD_BLOCK_WORDS;
}

/*
 * A luaL_Buffer that outgrows the C stack calls the allocator itself, and Lua does not count it.
 * That shows only afterwards, when Lua's own count has not moved.
 */
static void judge_suspect(struct collector *collector)
{
    if (vm_heap_bytes(collector->global) == collector->allocations.heap_before_suspect)
        stream_put(&collector->stream, RECORD_RETRACT, 0);
    collector->allocations.heap_before_suspect = 0;
}

void *allocations_allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    struct allocations *allocations = &collector->allocations;
    const uintptr_t old_address = (uintptr_t)block;
    void *result = allocations->allocate(allocations->context, block, old_size, size);
    if (unlikely((size > 0 ? !result : !old_address) || collector->state <= COLLECTOR_STARTING ||
                 !collector_owns_caller(collector)))
        return result;

    struct stream *stream = &collector->stream;
    stream_continue(stream);
    if (unlikely(stream->head >= atomic_load_explicit(&stream->ring->limit, memory_order_relaxed)))
        make_room(collector);
    if (unlikely(allocations->heap_before_suspect))
        judge_suspect(collector);
    if (old_address)
        put_block(stream, RECORD_FREE, old_address, old_size);
    if (size > 0 && (old_address || collector->state == COLLECTOR_COLLECTING)) {
        put_block(stream, old_address ? RECORD_RESIZE : RECORD_ALLOCATE, (uintptr_t)result, size);
        if (unlikely(size > collector->facts.stack_buffer_size) && size != old_size)
            allocations->heap_before_suspect = vm_heap_bytes(collector->global);
    }
    stream_publish(stream);
    return result;
}

void allocations_watch(struct collector *collector)
{
    struct allocations *allocations = &collector->allocations;
    allocations->allocate = lua_getallocf(collector->main_thread, &allocations->context);
    lua_setallocf(collector->main_thread, allocations_allocate, collector);
}

bool allocations_unwatch(struct collector *collector)
{
    struct allocations *allocations = &collector->allocations;
    if (allocations->allocate &&
        lua_getallocf(collector->main_thread, NULL) == allocations_allocate) {
        lua_setallocf(collector->main_thread, allocations->allocate, allocations->context);
        allocations->allocate = NULL;
    }
    return !allocations->allocate;
}
