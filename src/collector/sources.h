/* sources.h - gives each chunk's source an id in a ring, and tells the reader where its text is. */
#ifndef LUATOP_COLLECTOR_SOURCES_H
#define LUATOP_COLLECTOR_SOURCES_H

#include <sys/stat.h>

#include "collector/stream.h"

/* The sources that one ring has announced. */
struct source_ids {
    struct map by_key;
    uint32_t count;
};

/* What all rings of a process share. */
struct sources {
    struct vm_chunk *chunk; /* room for the chunk name that is being looked up */

    /* By the real-time clock. `process_started_ns` is 0 until it is first needed. */
    uint64_t started_ns, process_started_ns;
    struct stat first_folder;
    /* From the digest of each function of each file that was compiled, to the hash of that text. */
    struct map compiled;
};

struct source_entry {
    uint64_t key, chunk_key;
    bool has_text;
};

/* `sources` must be zeroed. Call sources_free afterwards, whatever the result. */
bool sources_init(struct sources *sources);
void sources_free(struct sources *sources);

/*
 * The source of a function whose parent is not known. A file that has changed counts as a new
 * source, since its text differs. Without `may_add`, a new source is not announced.
 */
struct source_entry sources_find(struct sources *sources, struct source_ids *ids,
                                 struct stream *stream, uintptr_t proto, bool may_add);

#endif
