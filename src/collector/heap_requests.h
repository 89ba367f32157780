/*
 * heap_requests.h - answers the reader's requests for a full collection or a walk of the heap.
 *
 * Both need a safe point, which is the end of an event outside any finalizer. A loop without calls
 * has no events, and neither has a paused state. So the allocator or the wake signal notices the
 * request, and arms the running thread for one event.
 */
#ifndef LUATOP_COLLECTOR_HEAP_REQUESTS_H
#define LUATOP_COLLECTOR_HEAP_REQUESTS_H

#include "collector/collector.h"

/* Sees to it that there is an event soon, if a request has come. It is async-signal-safe. */
void heap_requests_notice(struct collector *collector);

/* Call it at the end of an event of `L`, if collector_has_heap_request. It may run finalizers. */
void heap_requests_answer(struct collector *collector, lua_State *L);

#endif
