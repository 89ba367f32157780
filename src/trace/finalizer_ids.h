/*
 * finalizer_ids.h - gives the frames of a finalizer their functions in the profile.
 *
 * The hook never sees those frames, so the collector may not have announced their functions. Each
 * then gets the key and the name that the collector would give it, from the definitions that the
 * collector has noted. If it is later called in the ordinary way, it keeps its row.
 */
#ifndef LUATOP_TRACE_FINALIZER_IDS_H
#define LUATOP_TRACE_FINALIZER_IDS_H

#include "sample/function_ids.h"
#include "trace/id_map.h"

struct finalizer_ids {
    struct function_ids sampled; /* for what the collector has noted nothing of */
    const struct id_map *announced;
    uintptr_t functions; /* the address of the collector's struct function_table */
};

/*
 * The function of a frame of a resolved walk. FUNCTION_ROOT if it cannot be told yet, or any more.
 * It begins a new round of the cache.
 */
uint32_t finalizer_ids_identify(struct finalizer_ids *ids, struct memory_cache *memory,
                                const struct walk_frame *frame);

#endif
