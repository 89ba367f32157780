/*
 * heap_asking.h - asks a tracer's states for collections and walks. Not thread-safe.
 *
 * A state may go on in any ring of its process, so a request is posted in all of them.
 */
#ifndef LUATOP_TRACE_HEAP_ASKING_H
#define LUATOP_TRACE_HEAP_ASKING_H

#include "trace/reader.h"

struct reader_list {
    struct reader *const *items;
    size_t count;
};

/* Returns how many states were asked. */
size_t heap_asking_ask(struct trace *trace, struct reader_list readers, enum heap_request kind,
                       struct track_choice choice);

/* Posts the requests that are still open in a ring that is new. */
void heap_asking_post_open(const struct trace *trace, struct reader *reader);

/* All but the percentage of a tree that is being built. */
struct heap_status heap_asking_status(const struct trace *trace, struct reader_list readers);

#endif
