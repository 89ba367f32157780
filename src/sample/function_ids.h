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
    bool is_attached;  /* the process was running before luatop */
    uint64_t look_ups; /* counts the frames not found in `by_frame`, each of which may be slow */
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

/* Forgets what is known of the previous process; later frames are those of `pid`. */
void function_ids_begin_process(struct function_ids *ids, pid_t pid);

#define FUNCTION_VANISHED UINT32_MAX
#define FUNCTION_START_UP (UINT32_MAX - 1)

/*
 * The function of frame `index`. FUNCTION_HOST means that the frame is to be left out: it is a
 * nameless C function that the host called, or it is returning and a result has overwritten its
 * function. FUNCTION_VANISHED means that the function is new, and Lua has freed it since the walk.
 * FUNCTION_START_UP is luatop's own chunk, which the stock interpreter runs before the script.
 */
uint32_t function_ids_identify(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk *walk, size_t index);

#define FUNCTION_NO_CODE (UINT32_MAX - 2)

/* The same for a C function's frame, but with FUNCTION_NO_CODE for one that was overwritten. */
uint32_t function_ids_define_c(struct function_ids *ids, struct memory_cache *cache,
                               const struct walk_frame *frame, bool is_outermost);

/* The profile's source for ids->chunk, which is added if it is new. */
uint32_t function_ids_source(struct function_ids *ids, pid_t tid);

#endif
