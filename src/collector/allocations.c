#include "collector/allocations.h"

#include <errno.h>

#include "collector/heap_requests.h"
#include "collector/switches.h"

/* The allocator is no place to pause or calibrate, so that is left to the next event. */
__attribute__((noinline)) static void make_room(struct collector *collector)
{
    const int script_errno = errno;
    struct stream *stream = collector_stream(collector);
    const enum timing timing = stream->timing;
    collector_answer_requests(collector);
    stream_close(stream, timing);
    collector->checkpoint_due = true;
    heap_requests_notice(collector);
    if (!stacks_is_empty(&collector->stacks))
        *collector->stacks.position.top |= RING_FRAME_MARK;
    if (stream->broken)
        collector_stop(collector);
    errno = script_errno;
}

static inline void put_block(struct stream *stream, enum record_kind kind, struct block block)
{
    record_put_block(ring_at(stream->ring, stream->head), kind, block);
    stream->head += RECORD_BLOCK_WORDS;
}

/*
 * A luaL_Buffer that outgrows the C stack calls the allocator directly, and Lua does not count that
 * block in its heap. So the heap's size is noted after each block that is large enough to be such a
 * buffer. If the size is unchanged at the allocator's next call, the block was a buffer.
 */
static void retract_if_buffer(struct collector *collector)
{
    if (vm_heap_bytes(collector->global) == collector->heap_before_large_block)
        stream_put(collector_stream(collector), RECORD_RETRACT, 0);
    collector->heap_before_large_block = 0;
}

static inline struct stream *begin_records(struct collector *collector)
{
    struct stream *stream = collector_stream(collector);
    stream_continue(stream);
    if (unlikely(stream->head >= atomic_load_explicit(&stream->ring->limit, memory_order_relaxed)))
        make_room(collector);
    return stream;
}

void allocations_put_record(struct collector *collector, enum record_kind kind, uint32_t operand)
{
    struct stream *stream = begin_records(collector);
    stream_put(stream, kind, operand);
    stream_publish(stream);
}

/* The heap's size does not yet have the change that the allocator may be making. */
__attribute__((noinline)) static void put_swept(struct collector *collector)
{
    if (vm_is_sweeping(collector->global))
        return;
    collector->swept_white = vm_white(collector->global);
    put_block(collector_stream(collector), RECORD_SWEPT,
              (struct block){ collector->swept_white, vm_heap_bytes(collector->global) });
}

void allocations_check_sweep(struct collector *collector)
{
    if (!(collector->extras & EXTRA_MEMORY) || collector->state <= COLLECTOR_STARTING ||
        collector->busy || !collector_is_current(collector) ||
        vm_white(collector->global) == collector->swept_white)
        return;
    struct stream *stream = begin_records(collector);
    if (collector->heap_before_large_block)
        retract_if_buffer(collector);
    put_swept(collector);
    stream_publish(stream);
}

/*
 * The place in the top function, for an origin. Lua code that runs above that function, as a
 * finalizer or a hook does, has none.
 */
static inline uint32_t find_place(struct collector *collector, struct allocation allocation)
{
    const lua_State *L = collector->stacks.position.thread;
    if (!L || !stacks_has_on_top(&collector->stacks, vm_top_frame(L)) ||
        !vm_is_running_lua(L, allocation.block))
        return 0;
    const struct allocation_place place =
        vm_find_allocating_place(L, allocation, &collector->pc_search);
    return place.number | (place.is_line ? ORIGIN_IS_LINE : 0);
}

static inline void put_blocks(struct collector *collector, struct block old, struct block fresh,
                              uint32_t place)
{
    struct stream *stream = begin_records(collector);
    if (unlikely(collector->heap_before_large_block))
        retract_if_buffer(collector);
    const bool white = fresh.size > 0 ? vm_white(collector->global) : collector->swept_white;
    if (unlikely(white != collector->swept_white))
        put_swept(collector);
    if (old.address)
        put_block(stream, RECORD_FREE, old);
    if (fresh.size > 0 && (old.address || collector->state == COLLECTOR_COLLECTING)) {
        put_block(stream, old.address ? RECORD_RESIZE : RECORD_ALLOCATE, fresh);
        *ring_at(stream->ring, stream->head++) = place | (white ? ORIGIN_WHITE : 0);
        if (unlikely(fresh.size > vm_facts.stack_buffer_size) && fresh.size != old.size)
            collector->heap_before_large_block = vm_heap_bytes(collector->global);
    }
    stream_publish(stream);
}

/* A host may allocate in a state before that has an event on this thread. */
__attribute__((noinline)) static void put_blocks_in_new_turn(struct collector *collector,
                                                             struct block old, struct block fresh)
{
    if (!collector_is_usable_here(collector) || !switches_enter(collector))
        return;
    stream_close(collector_stream(collector), collector->timing);
    put_blocks(collector, old, fresh, 0);
    if (collector->outer && stacks_are_all_empty(&collector->stacks))
        switches_return(collector);
}

void *allocations_allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    const struct block old = { (uintptr_t)block, old_size };
    /* Lua's frames are whole only until the block moves. */
    const uint32_t place =
        size > 0 && collector->state == COLLECTOR_COLLECTING && collector_is_current(collector)
            ? find_place(collector, (struct allocation){ block, old_size, size })
            : 0;
    void *result = allocator_call(&collector->inner_for_allocations, block, old_size, size);
    if (unlikely((size > 0 ? !result : !old.address) || collector->state <= COLLECTOR_STARTING))
        return result;
    if (unlikely(!collector_is_current(collector)))
        put_blocks_in_new_turn(collector, old, (struct block){ (uintptr_t)result, size });
    else
        put_blocks(collector, old, (struct block){ (uintptr_t)result, size }, place);
    return result;
}

void allocations_watch(struct collector *collector)
{
    collector->swept_white = vm_white(collector->global);
    allocator_wrap(&collector->inner_for_allocations, collector->main_thread, allocations_allocate,
                   collector);
}

bool allocations_unwatch(struct collector *collector)
{
    return allocator_unwrap(&collector->inner_for_allocations, collector->main_thread,
                            allocations_allocate);
}
