/*
 * function_ids.h - gives the frames of a walk their functions in the profile, adding new ones.
 *
 * Not thread-safe.
 */
#ifndef LUATOP_SAMPLE_FUNCTION_IDS_H
#define LUATOP_SAMPLE_FUNCTION_IDS_H

#include "os/procfs.h"
#include "profile/profile.h"
#include "vm/walk.h"

struct function_ids {
    struct profile *profile;
    bool is_attached;       /* the process was running before luatop */
    uint64_t look_ups;      /* of frames that it did not know, each of which may be slow */
    struct vm_chunk *chunk; /* the latest one read */

    /* Of the process. */
    uint64_t started_ns; /* a file that has changed since may not be what it loaded */
    struct map by_frame;
    struct vm_libraries libraries;
    struct mapping *code; /* the executable mappings, as last seen */
    size_t code_count;
};

/* Call function_ids_free afterwards, whatever the result. */
bool function_ids_init(struct function_ids *ids, struct profile *profile, bool is_attached);
void function_ids_free(struct function_ids *ids);

/* Says whose frames follow. */
void function_ids_begin_process(struct function_ids *ids, pid_t pid);

#define FUNCTION_VANISHED UINT32_MAX

/*
 * The function of frame `index`. FUNCTION_HOST for a frame that is to be left out: a nameless C
 * function that the host called, or one whose place a result is just taking. The thread may have
 * run on since the walk: FUNCTION_VANISHED if the function is new, and Lua has freed it meanwhile.
 */
uint32_t function_ids_identify(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk *walk, size_t index);

#endif
