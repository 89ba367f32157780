#include "collector/switches.h"

#include <errno.h>

#include "base/array.h"
#include "os/linker.h"
#include "os/procfs.h"

static void put_status(const struct collector *collector, enum record_kind kind)
{
    struct stream *stream = &collector->writer->stream;
    const struct state_status status = { vm_heap_bytes(collector->global), collector->gc_cycles };
    stream_put(stream, kind, collector->number);
    memcpy(ring_at(stream->ring, stream->head), &status, sizeof status);
    stream->head += RECORD_STATUS_WORDS - 1;
}

void switches_put_status(struct collector *collector)
{
    put_status(collector, RECORD_STATUS);
}

static void forget_outer(struct collector *collector)
{
    if (collector->outer)
        collector->outer->inner = NULL;
    collector->outer = NULL;
}

static void forget_neighbours(struct collector *collector)
{
    forget_outer(collector);
    if (collector->inner)
        forget_outer(collector->inner);
}

void switches_inherit(struct collector *collector)
{
    collector->owner = 0;
    collector->outer = collector->inner = NULL;
    collector->is_inherited = collector->number != 0 || collector->is_inherited;
    collector->number = 0;
    collector_use_writer(collector, NULL);
}

/*
 * Ends the turn of a writer's current state, with RECORD_LEAVE or RECORD_END, and begins overhead.
 * Another thread may do this, as the writer's own must take the lock before it writes again.
 */
static void end_turn(struct ring_writer *writer, enum record_kind kind)
{
    struct stream *stream = &writer->stream;
    struct collector *collector = writer->current;
    stream_continue(stream);
    collector->timing = stream->timing;
    if (stream->timing != TIMING_OVERHEAD)
        stream_stamp(stream, TIMING_OVERHEAD, writer->thread == thread_identity());
    put_status(collector, kind);
    collector->turns++;
    atomic_store_explicit(&collector->owner, 0, memory_order_relaxed);
    writer->current = NULL;
    stream->ring->status.number = 0;
    stream->global = NULL;
}

/* The time from here is the host's. */
static void leave_to_host(struct ring_writer *writer, enum record_kind kind)
{
    end_turn(writer, kind);
    stream_stamp(&writer->stream, TIMING_TICKS, false);
    writer->stream.interval = INTERVAL_WINDOW;
    stream_publish(&writer->stream);
}

static void announce_state(struct collector *collector, struct stream *stream)
{
    struct collector_group *group = collector->group;
    collector->number = group->copies->states++ % RECORD_LARGEST_OPERAND + 1;
    collector->turns = 0;
    /* A state answers no request that is older than it is. */
    collector->noticed_heap_request = stream->ring->noticed_heap_request;
    for (enum heap_request kind = 0; kind < HEAP_REQUEST_KINDS; kind++)
        collector->heap_answers[kind] = stream->ring->latest_heap_request;
    if (collector->is_inherited) {
        stacks_restart(&collector->stacks);
        collector->gc_cycles = 0;
    }
    group->unloads = linker_count_unloads();
    const struct state_message message = { MESSAGE_STATE, collector->number,
                                           vm_facts.layout.version };
    const struct message_part parts[] = {
        { &message, sizeof message },
        { vm_facts.release, strlen(vm_facts.release) },
    };
    stream_send(stream, parts, ARRAY_LENGTH(parts));
}

/* What the reader looks at from outside. The number comes last, and says whose the rest is. */
static void show_state(const struct collector *collector, struct ring *ring)
{
    ring->peek_addresses.position = (uintptr_t)&collector->stacks.position;
    ring->peek_addresses.global = (uintptr_t)collector->global;
    ring->peek_addresses.main_thread = (uintptr_t)collector->main_thread;
    atomic_store_explicit(&ring->counted_white, collector->counted_white, memory_order_relaxed);
    atomic_store_explicit(&ring->status.gc_cycles, collector->gc_cycles, memory_order_relaxed);
    atomic_store_explicit(&ring->status.heap_bytes, vm_heap_bytes(collector->global),
                          memory_order_relaxed);
    atomic_store_explicit(&ring->ended_at, 0, memory_order_relaxed);
    atomic_store_explicit(&ring->status.number, collector->number, memory_order_release);
}

/* The writer has no current state. */
static void begin_turn(struct ring_writer *writer, struct collector *collector)
{
    struct stream *stream = &writer->stream;
    stream_begin_overhead(stream);
    if (!collector->number)
        announce_state(collector, stream);
    stream_put(stream, RECORD_SWITCH, collector->number);
    *ring_at(stream->ring, stream->head++) = collector->turns;
    stream->global = collector->global;
    stream->gc_step = vm_gc_step(collector->global);
    show_state(collector, stream->ring);
    stream_publish(stream);
    writer->current = collector;
    collector_use_writer(collector, writer);
    atomic_store_explicit(&collector->owner, thread_identity(), memory_order_relaxed);
}

/* Whether the state is within a C function, which may be what has called another state. */
static bool is_in_call(const struct collector *collector)
{
    const struct stacks *stacks = &collector->stacks;
    return collector->state == COLLECTOR_COLLECTING && stacks->position.thread &&
           !stacks_thread_has_left(stacks) &&
           stacks_has_on_top(stacks, vm_top_frame(stacks->running->L));
}

static void switch_to(struct ring_writer *writer, struct collector *collector)
{
    struct collector *outer =
        writer->current && is_in_call(writer->current) ? writer->current : NULL;
    /* A state that an inner one has returned to unseen is not itself called by that one. */
    const bool is_return = collector->inner && collector->writer == writer;
    /* What luatop.start has asked of one thread goes with the state to the next. */
    if (collector->was_started_by_script && collector->writer && collector->ring->collecting)
        writer->stream.ring->collecting = true;
    if (collector->writer && collector->writer->current == collector)
        leave_to_host(collector->writer, RECORD_LEAVE);
    if (collector->inner)
        forget_outer(collector->inner);
    if (!is_return) {
        forget_outer(collector);
        collector->outer = outer;
    }
    if (collector->outer)
        collector->outer->inner = collector;
    if (writer->current)
        end_turn(writer, RECORD_LEAVE);
    else
        stream_continue(&writer->stream);
    begin_turn(writer, collector);
}

bool switches_enter(struct collector *collector)
{
    const int script_errno = errno;
    struct collector_group *group = collector->group;
    pthread_mutex_lock(&group->lock);
    struct ring_writer *writer = group_find_writer(group);
    if (writer && writer->current == collector) /* the one writer has come to this thread */
        atomic_store_explicit(&collector->owner, thread_identity(), memory_order_relaxed);
    else if (writer)
        switch_to(writer, collector);
    pthread_mutex_unlock(&group->lock);
    collector->os_thread = pthread_self();
    if (writer && (!writer->stream.ring->collecting || writer->unloads != group->unloads))
        collector->checkpoint_due = true;
    if (!writer || writer->stream.broken)
        collector_stop(collector);
    errno = script_errno;
    return collector->state != COLLECTOR_STOPPED;
}

/* Call it with the lock, for the current state. */
static void leave(struct collector *collector, enum record_kind kind)
{
    struct ring_writer *writer = collector->writer;
    struct collector *outer = collector->outer;
    forget_outer(collector);
    if (!outer || outer->writer != writer) {
        leave_to_host(writer, kind);
        return;
    }
    end_turn(writer, kind);
    begin_turn(writer, outer);
    writer->stream.interval = outer->timing == TIMING_STOPWATCH ? INTERVAL_IN_C : INTERVAL_WINDOW;
    stream_close(&writer->stream, outer->timing);
}

void switches_return(struct collector *collector)
{
    pthread_mutex_lock(&collector->group->lock);
    if (collector->outer && collector_is_current(collector))
        leave(collector, RECORD_LEAVE);
    pthread_mutex_unlock(&collector->group->lock);
}

/* The process may be gone by the time that the reader learns of the state's end. */
static void send_resident_memory(struct stream *stream)
{
    const int host_errno = errno;
    stream_begin_overhead(stream);
    const struct resident_message message = {
        MESSAGE_RESIDENT, (uint32_t)(procfs_resident_bytes(PROCFS_SELF) / 1024)
    };
    stream_send(stream, &(struct message_part){ &message, sizeof message }, 1);
    errno = host_errno;
}

void switches_end(struct collector *collector)
{
    struct collector_group *group = collector->group;
    if (collector->number && collector->state != COLLECTOR_STOPPED &&
        switches_take_turn(collector)) {
        stream_open(collector_stream(collector));
        if (collector->extras & EXTRA_MEMORY)
            send_resident_memory(collector_stream(collector));
        stream_make_room(collector_stream(collector), RECORD_STATUS_WORDS);
    }
    pthread_mutex_lock(&group->lock);
    struct ring_writer *writer = collector->writer;
    if (writer && writer->current == collector) {
        if (!collector_is_current(collector))
            forget_outer(collector);
        leave(collector, RECORD_END);
        if (group->collector_count == 1)
            writer->stream.ring->ended_at = clock_read(writer->stream.tsc);
    }
    forget_neighbours(collector);
    collector->number = 0;
    pthread_mutex_unlock(&group->lock);
}

void switches_end_thread(void *own_writer)
{
    struct ring_writer *writer = own_writer;
    pthread_mutex_lock(&writer->group->lock);
    if (writer->current)
        leave_to_host(writer, RECORD_LEAVE);
    writer->thread = 0;
    pthread_mutex_unlock(&writer->group->lock);
}
