/*
 * sources.h - gives each chunk's source an id, and tells the reader where its text is.
 *
 * The collector does not see a file being loaded, only its code being run. A name that may have
 * come to stand for another file since then is believed only if that file compiles to the same
 * code.
 */
#ifndef LUATOP_COLLECTOR_SOURCES_H
#define LUATOP_COLLECTOR_SOURCES_H

#include <sys/stat.h>

#include "base/map.h"
#include "collector/stream.h"
#include "vm/layout.h"

struct sources {
    struct map by_key;
    uint32_t count;

    /* By the clock that dates files. */
    uint64_t started_ns;
    uint64_t
        settled_ns; /* a file last changed before this is older than the process; 0 until known */
    struct stat first_folder;
    struct map compiled; /* from a version of a file and a function in it, to the text's hash */
};

/* `sources` must be zeroed. Call sources_free afterwards, whatever the result. */
bool sources_init(struct sources *sources);
void sources_free(struct sources *sources);

/* A hash of the name of the function's chunk. */
uint64_t sources_name_key(const struct vm_proto *proto);

/*
 * The id of the source of a function whose parent is not known. A file is a new source whenever it
 * has changed, since its text is then another. 0 for a new one, unless `may_add`.
 */
uint32_t sources_find(struct sources *sources, struct stream *stream, const struct vm_proto *proto,
                      uint64_t name_key, bool may_add);

#endif
