/*
 * call_times.h - times single calls by the wall clock; single_calls.h says what comes of it.
 *
 * The recorder moves the current track's clock on at each reading. A call that is open at a reading
 * is *timed* from then on, and ends at the last reading before its return. So, as with the clocks
 * of charges.h, a call that lies between two readings costs nothing here. A lack of memory loses
 * only the item that needed it.
 */
#ifndef LUATOP_PROFILE_CALL_TIMES_H
#define LUATOP_PROFILE_CALL_TIMES_H

#include "profile/frames.h"

enum {
    /* Frames above this one in their thread have no slices, and their calls are not kept as slow.
     */
    DEEPEST_LOGGED_FRAME = 200
};

/* `times` must be zeroed or cleared. False when memory runs out. */
bool call_times_init(struct call_times *times);
void call_times_free(struct call_times *times);

/* Forgets all that was recorded. Call call_times_reset_track for each track afterwards. */
void call_times_reset(struct call_times *times);

/* The current track's clock starts again from 0. Its open calls get slices, but do not count. */
void call_times_reset_track(struct accumulator *accumulator);

/* Moves the clock on. The other two times are parts of that since it last moved. */
void call_times_advance(struct accumulator *accumulator, uint64_t moment_ns, uint64_t stopped_ns,
                        uint64_t preempted_ns);

/* Since then `frame` has been running. Any above it were left unseen, by an error or a yield. */
void call_times_note_running(struct accumulator *accumulator, struct frame *frame);

/* Times the calls that are open at `frame` and are not timed yet, as begun `since_ns` ago. */
void call_times_begin(struct accumulator *accumulator, struct frame *frame, uint64_t since_ns);

/* An error has ended some frames of the running thread. Call it before they are removed. */
void call_times_note_error(struct accumulator *accumulator);

/* Collection pauses. The calls on threads that are not running will never be seen to end. */
void call_times_note_pause(struct accumulator *accumulator);

/* The gc has run for so long until now, beneath the top frame. */
void call_times_note_gc(struct accumulator *accumulator, uint64_t ns);

/* The rest are for the accumulator. This one is for a frame of the running thread. */
void call_times_charge(struct accumulator *accumulator, const struct frame *frame,
                       struct duration time);

/* Only a frame with flags needs it. */
void call_times_end(struct accumulator *accumulator, uint32_t id, const struct frame *frame);

/* The slow parts of the next two: the running thread stopped at a time, and a thread runs again. */
void call_times_leave(struct accumulator *accumulator, struct wall_time at);
void call_times_come_back(struct accumulator *accumulator, uint32_t id);

/* Call it before the running thread is suspended. Most switches find that no time has passed. */
static inline void call_times_suspend(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    struct thread_times *own = &track->threads[track->thread].times;
    if (unlikely(own->is_away))
        return;
    own->left = track->times.now;
    own->pauses = track->times.pauses;
    if (unlikely(own->resumed_ns != own->left.moment_ns))
        call_times_leave(accumulator, own->left);
}

/* Call it before a thread is resumed on top of the running one. */
static inline void call_times_resume(struct accumulator *accumulator, uint32_t thread)
{
    struct track_stacks *track = &accumulator->track;
    struct thread_times *own = &track->threads[thread].times;
    const struct thread_times *resumer = &track->threads[track->thread].times;
    if (unlikely(resumer->is_away))
        call_times_come_back(accumulator, track->thread);
    own->base_depth = resumer->base_depth + (uint32_t)(track->top - track->frames);
    own->resumed_ns = track->times.now.moment_ns;
    if (unlikely(own->left.moment_ns != own->resumed_ns || own->is_away))
        call_times_come_back(accumulator, thread);
}

/* The slice that a timed frame of a running thread has had so far. */
struct slice call_times_slice(const struct accumulator *accumulator, uint32_t thread,
                              const struct frame *frame);

#endif
