/*
 * code.h - finds the code that the frames of a walk are running.
 *
 * Closures and prototypes stay as they are until Lua frees them, so the thread may run meanwhile.
 */
#ifndef LUATOP_SAMPLE_CODE_H
#define LUATOP_SAMPLE_CODE_H

#include "sample/walk.h"

/*
 * Sets each frame's `key` and `proto`, and removes a top frame that is only half made. False if a
 * frame has no such code, or no longer has it.
 */
bool code_resolve(struct walk *walk, struct memory_cache *cache);

/* Whether a resolved Lua frame's code is still what it was, in the cache's present round. */
bool code_stands(struct memory_cache *cache, const struct walk_frame *frame);

#endif
