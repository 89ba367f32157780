/*
 * accumulator.h - the running stack, and the figures that calls and charges add to.
 *
 * Time enters only as charges to a frame (charges.h), and the total is their sum. Inclusive time is
 * added up from the call tree when a snapshot is taken. So the invariants of snapshot.h hold
 * exactly, at every moment, wherever the charges come from.
 *
 * A "thread" is a Lua thread: the main one or a coroutine. A running thread's frames lie beneath
 * its resumer's top frame in the call tree. No call, return or switch does work in proportion to
 * the depth of a stack, except to add new paths to the tree.
 */
#ifndef LUATOP_PROFILE_ACCUMULATOR_H
#define LUATOP_PROFILE_ACCUMULATOR_H

#include "base/unlikely.h"
#include "profile/frames.h"

/* `accumulator` must be zeroed. Call accumulator_free afterwards, whatever the result. */
bool accumulator_init(struct accumulator *accumulator);
void accumulator_free(struct accumulator *accumulator);

/* The same for the stacks of a track, which become the accumulator's by being copied into it. */
bool track_stacks_init(struct track_stacks *track);
void track_stacks_free(struct track_stacks *track);

/* Zeroes all figures. Call accumulator_reset_track for each track afterwards. */
void accumulator_reset(struct accumulator *accumulator);

/* The functions from here to accumulator_enter are false when memory runs out. */
bool accumulator_add_function(struct accumulator *accumulator, bool is_c);
bool accumulator_grow_stack(struct accumulator *accumulator);

/* The current track's open calls stay open, and count from now. */
bool accumulator_reset_track(struct accumulator *accumulator);

/* Runs a suspended thread, or the next new one, on top. With `afresh` it loses its frames. */
bool accumulator_resume(struct accumulator *accumulator, uint32_t thread, bool afresh);

/*
 * These count a call that joins the top frame's chain; there must be a top frame. A tail call of a
 * function that is in the chain goes back to that frame, so that a loop of them stays shallow.
 */
bool accumulator_tail_call(struct accumulator *accumulator, uint32_t function);
bool accumulator_open_zone(struct accumulator *accumulator, uint32_t function);

/* Opens a frame without counting a call. The running thread must not be the host. */
static inline bool accumulator_enter(struct accumulator *accumulator, uint32_t function,
                                     uint32_t site)
{
    struct track_stacks *track = &accumulator->track;
    const uint32_t node = paths_child(&accumulator->paths, track->top->node, function,
                                      (size_t)(track->top - track->frames));
    if (unlikely(!node) ||
        (unlikely(track->top == track->last) && !accumulator_grow_stack(accumulator)))
        return false;
    frame_begin(++track->top, function, node, site);
    return true;
}

/* Counts a call of the top frame. */
static inline void accumulator_count(struct accumulator *accumulator)
{
    const struct frame *top = accumulator->track.top;
    struct path *path = accumulator_path(accumulator, top->node);
    path->calls++;
    if (unlikely(path->function != top->function))
        accumulator->functions[top->function].overflow_calls++;
}

/* Whether the running thread has no frames. */
static inline bool accumulator_is_empty(const struct accumulator *accumulator)
{
    return accumulator->track.top == accumulator->track.frames;
}

/* Ends the running thread's frames above this one. */
void accumulator_return_to(struct accumulator *accumulator, struct frame *frame);

/* Ends the top frame's chain. False if there is none. */
static inline bool accumulator_return(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    struct frame *top = track->top;
    if (unlikely(top == track->placed) || unlikely(top->chain_index | top->flags)) {
        if (top == track->frames)
            return false;
        accumulator_return_to(accumulator, top - top->chain_index - 1);
    } else {
        track->top--;
    }
    return true;
}

/* Zones left open within it end too. It may have ended already, with its opener or at a pause. */
void accumulator_close_zone(struct accumulator *accumulator, uint32_t function);

/* The running thread must not be the host. */
void accumulator_suspend(struct accumulator *accumulator);

/* Ends the frames of a suspended thread. Any other number is ignored. */
void accumulator_abandon(struct accumulator *accumulator, uint32_t id);

/* The running thread's frame beneath its top `chains` chains, or else its frame 0. */
struct frame *accumulator_frame_beneath(struct accumulator *accumulator, uint32_t chains);

/* Ends every call of the current track. */
void accumulator_end_calls(struct accumulator *accumulator);

/* Adds what its open calls have had so far to the longest calls and to the lines. */
void accumulator_update_calls(struct accumulator *accumulator);

/*
 * Lists its running functions up to `top`, outermost first, unless `out` is NULL. Returns how many
 * there are.
 */
size_t accumulator_read_stack(struct accumulator *accumulator, const struct frame *top,
                              uint32_t *out);

#endif
