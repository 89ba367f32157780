#include "collector/walk_sender.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "collector/switches.h"
#include "os/procfs.h"
#include "vm/heap_walk.h"

struct walk_in_progress {
    struct stream *stream;
    uint32_t state;
    uint64_t heap_bytes;
};

bool walk_sender_open(struct collector *collector, enum timing *timing)
{
    const bool was_current = collector_is_current(collector);
    if (collector->state <= COLLECTOR_STARTING || !switches_take_turn(collector))
        return false;
    struct stream *stream = collector_stream(collector);
    *timing = was_current                                ? stream->timing
              : collector->state == COLLECTOR_COLLECTING ? collector->timing
                                                         : TIMING_UNSEEN;
    stream_open(stream);
    stream_begin_overhead(stream);
    return true;
}

void walk_sender_close(struct collector *collector, enum timing timing)
{
    struct stream *stream = collector_stream(collector);
    stream_close(stream, timing);
    if (stream->broken)
        collector_stop(collector);
}

static void send_step(struct stream *stream, struct heap_message message, const uint32_t *words,
                      size_t count)
{
    message.type = MESSAGE_HEAP;
    const struct message_part parts[] = {
        { &message, sizeof message },
        { words, count * sizeof *words },
    };
    stream_send(stream, parts, words ? ARRAY_LENGTH(parts) : 1);
}

static bool send_chunk(void *context, const uint32_t *words, size_t count, uint64_t bytes)
{
    const struct walk_in_progress *walk = context;
    const uint64_t percent = MIN(100, bytes * 100 / MAX(1, walk->heap_bytes));
    const struct heap_message message = { .state = walk->state,
                                          .step = HEAP_WALK_CHUNK,
                                          .percent = (uint16_t)percent };
    send_step(walk->stream, message, words, count);
    return !walk->stream->broken;
}

static void walk_state(struct stream *stream, const struct collector *walked, const lua_State *L,
                       bool with_references)
{
    struct walk_in_progress walk = { stream, walked->number, vm_heap_bytes(walked->global) };
    struct heap_message message = { .state = walked->number,
                                    .step = with_references ? HEAP_WALK_BEGIN : HEAP_CENSUS_BEGIN };
    send_step(stream, message, NULL, 0);
    const enum vm_walk_result result =
        vm_walk_heap(L, &(struct vm_walk_request){ with_references, send_chunk, &walk });
    message.step = result == VM_WALK_REFUSED ? HEAP_WALK_REFUSED : HEAP_WALK_NO_MEMORY;
    if (result != VM_WALK_DONE)
        send_step(stream, message, NULL, 0);
}

void walk_sender_walk(const struct collector *collector, const lua_State *L, bool with_references)
{
    walk_state(collector_stream(collector), collector, L, with_references);
}

/* With one thread, the list of collectors cannot change meanwhile. */
void walk_sender_walk_idle(const struct collector *current, bool (*is_wanted)(struct collector *),
                           bool with_references)
{
    struct collector_group *group = current->group;
    pthread_mutex_lock(&group->lock);
    const bool has_others = group->collector_count > 1;
    pthread_mutex_unlock(&group->lock);
    if (!has_others || !procfs_is_own() || procfs_status_of(getpid()).thread_count != 1)
        return;
    for (struct collector *other = group->collectors; other; other = other->next)
        if (other != current && other->number && other->writer == current->writer &&
            other->state != COLLECTOR_STOPPED && is_wanted(other))
            walk_state(collector_stream(current), other, other->main_thread, with_references);
}

void walk_sender_note(const struct collector *collector, enum heap_step step)
{
    const struct heap_message message = { .state = collector->number, .step = (uint16_t)step };
    send_step(collector_stream(collector), message, NULL, 0);
}
