/* heap_request.h - what the reader may ask of a Lua state whose allocations are tracked. */
#ifndef LUATOP_RING_HEAP_REQUEST_H
#define LUATOP_RING_HEAP_REQUEST_H

/* The requests of a run are numbered from 1, whatever their kind. */
enum heap_request {
    HEAP_REQUEST_COLLECTION,
    HEAP_REQUEST_WALK,
    HEAP_REQUEST_KINDS,
};

#endif
