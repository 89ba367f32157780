/* heap_request.h - what a heap walk is asked for, and how it can end. */
#ifndef LUATOP_VM_HEAP_REQUEST_H
#define LUATOP_VM_HEAP_REQUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    VM_WALK_CHUNK_WORDS = 1000 /* the most that `write` is given at once */
};

struct vm_walk_request {
    bool wants_references; /* without them, the stream has only the objects' blocks */
    /*
     * Takes the next chunk of the stream, which must reach graph_add as one piece. `bytes` is the
     * size of all blocks so far. It may pass vm_heap_bytes, which leaves out 5.5's external
     * strings. False ends the walk.
     */
    bool (*write)(void *context, const uint32_t *words, size_t count, uint64_t bytes);
    void *context;
};

enum vm_walk_result {
    VM_WALK_DONE,
    VM_WALK_STOPPED, /* by `write` */
    VM_WALK_NO_MEMORY,
    VM_WALK_REFUSED, /* see vm_walk_refusal; nothing was written */
};

#endif
