/* heap_status.h - how far the requests for collections and walks have got. */
#ifndef LUATOP_TRACE_HEAP_STATUS_H
#define LUATOP_TRACE_HEAP_STATUS_H

#include <stdbool.h>
#include <stdio.h>

#include "profile/track_summary.h"
#include "ring/heap_request.h"

enum walk_stage {
    WALK_STAGE_NONE,
    WALK_STAGE_WALKING,  /* a state is sending its heap */
    WALK_STAGE_BUILDING, /* a heap has come, and its tree of holders is not yet done */
};

struct heap_status {
    size_t waiting[HEAP_REQUEST_KINDS]; /* states that have yet to answer */
    enum walk_stage stage;
    unsigned percent;     /* of that stage */
    uint64_t progress;    /* it grows with every answer and every part of a walk */
    uint64_t collections; /* that have been run on request */
    uint64_t failures;    /* walks that have given no tree */
    const char *failure;  /* the reason for the latest of them, which is a constant */
};

static inline bool heap_status_is_busy(const struct heap_status *status)
{
    return status->stage != WALK_STAGE_NONE || status->waiting[HEAP_REQUEST_COLLECTION] ||
           status->waiting[HEAP_REQUEST_WALK];
}

/* Such as "walking the heap: 40%"; for a stage other than WALK_STAGE_NONE. */
static inline void heap_status_describe_stage(const struct heap_status *status, char *text,
                                              size_t size)
{
    snprintf(text, size, "%s: %u%%",
             status->stage == WALK_STAGE_WALKING ? "walking the heap" : "finding the holders",
             status->percent);
}

/* Picks the tracks that a request is for. All zeros picks all. */
struct track_choice {
    bool (*has)(const void *context, const struct track_summary *track);
    const void *context;
};

#endif
