/*
 * charges.h - adds time to the frames of the accumulator's running stack.
 *
 * There are two clocks. *Charges* add up to every total: a function's, a call path's and a line's.
 * A charge that comes from a tick or a sample stands for time that the frame on top only probably
 * had, so it says little of one call. The length of a call is therefore *measured* apart, by time
 * that is known to have passed while its frame was open.
 *
 * Most calls end before either clock moves. So a frame notes a clock's reading only when the clock
 * first moves during its life, and a frame that never does costs nothing when it ends.
 */
#ifndef LUATOP_PROFILE_CHARGES_H
#define LUATOP_PROFILE_CHARGES_H

#include "profile/frames.h"

/* `frame` is the top frame, or one from accumulator_frame_beneath. Those above it get no time. */
void charges_add(struct accumulator *accumulator, struct frame *frame, struct duration time);

/*
 * Charges the top frame for running Lua code at a line, or with 0 at none that is known. `code` has
 * the parts of `time` that were compiled and interpreted. False, with nothing charged, when memory
 * runs out.
 */
bool charges_add_code(struct accumulator *accumulator, uint32_t line, struct duration time,
                      struct code_time code);

/*
 * The row of the innermost Lua line of the running thread, or 0. That is the line at `site` if the
 * top frame runs Lua, and otherwise the one that has called into C.
 */
uint32_t charges_find_running_line(struct accumulator *accumulator, uint32_t site);

struct charged_path {
    uint32_t function, node;
};

/*
 * Charges a call of the current track that may have ended. Its line and its length do not get the
 * time. A zeroed path gets nothing.
 */
void charges_add_late(struct accumulator *accumulator, struct charged_path path,
                      struct duration time);

/*
 * Lengthens the calls that are open at `frame`. Those that were open at the previous measurement
 * gain `since_last`, and the others `since_newest`, for which the newest of them has been open.
 * With `is_whole` the latter have no time before that.
 */
void charges_measure(struct accumulator *accumulator, struct frame *frame,
                     struct duration since_last, struct duration since_newest, bool is_whole);

/* Notes a call of this length. */
void charges_note_call(struct accumulator *accumulator, uint32_t function, struct duration length);

/* Adds what a frame of `thread` has had so far to its function's longest call and to its line. */
void charges_update(struct accumulator *accumulator, uint32_t thread, struct frame *frame);

/* The same, for a frame that ends. */
void charges_end(struct accumulator *accumulator, uint32_t thread, struct frame *frame);

#endif
