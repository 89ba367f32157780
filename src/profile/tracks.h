/*
 * tracks.h - the Lua states of a profile, alive and finished.
 *
 * One track at a time is *current*: its stacks are the accumulator's, and calls and charges count
 * for it. Finished tracks stay apart up to a limit. Past it the cheapest is folded together with
 * others of its process or command, so that memory does not grow with the number of states that
 * have been.
 */
#ifndef LUATOP_PROFILE_TRACKS_H
#define LUATOP_PROFILE_TRACKS_H

#include "profile/accumulator.h"
#include "profile/heap.h"

struct track {
    /*
     * The recorder keeps what it knows of this up to date. The id, the count, the calls, the times
     * in functions and the stack are filled in here.
     */
    struct track_summary summary;
    bool hides_stack;     /* its frames are not known to be what runs now */
    uint32_t frames_gone; /* how many chains on top of its stack have ended without an event */
    struct heap heap;     /* set up by tracks_heap */
    uint64_t final_resident_bytes; /* what the summary is to have once it has finished */

    struct track_stacks stacks; /* out of date while the track is current */
    struct track_figures figures;
    bool has_heap;       /* it has not been released */
    size_t place;        /* in its list */
    uint64_t running_ns; /* at the latest snapshot */
    struct heap_point last_heap_point;
};

struct track_list {
    struct track **items;
    size_t count, capacity;
};

struct tracks {
    struct track *current; /* &nobody if there is none */
    struct track nobody;   /* it has no frames */
    struct track_list alive, finished, folded;
    struct heap released; /* what finished tracks allocated */
    uint32_t last_id;
    /* Of the tracks that were folded while they had their heaps. */
    uint64_t folded_heap_bytes, folded_live_bytes;
    size_t figure_words; /* in all tracks' figures */
    bool is_incomplete;  /* some of those have been left out, past the limit */
    bool out_of_memory;
};

/* `tracks` must be zeroed. Call tracks_free afterwards, whatever the result. */
bool tracks_init(struct tracks *tracks, struct accumulator *accumulator);
void tracks_free(struct tracks *tracks, struct accumulator *accumulator);

/* A new track, which is not yet current. NULL when memory runs out. */
struct track *tracks_add(struct tracks *tracks, struct accumulator *accumulator);

/* `track` is alive, or NULL for none. */
void tracks_switch(struct tracks *tracks, struct accumulator *accumulator, struct track *track);

/* Ends its calls, and leaves no track current. The pointer must not be used again. */
void tracks_finish(struct tracks *tracks, struct accumulator *accumulator, struct track *track);

/* The current track's heap. NULL when memory runs out. */
static inline struct heap *tracks_heap(struct tracks *tracks)
{
    struct heap *heap = &tracks->current->heap;
    return !unlikely(!heap->owners) || heap_init(heap) ? heap : NULL;
}

/* Zeroes all figures, the accumulator's too, and forgets finished tracks. False without memory. */
bool tracks_reset(struct tracks *tracks, struct accumulator *accumulator);

/* Asks the system for the resident memory of the processes of all tracks that are alive. */
void tracks_read_resident(struct tracks *tracks);

/* Brings the open calls and the figures of every track up to this moment. */
void tracks_update(struct tracks *tracks, struct accumulator *accumulator);

#endif
