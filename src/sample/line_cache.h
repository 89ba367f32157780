/* line_cache.h - remembers the lines that frames call from, so that each is looked up only once. */
#ifndef LUATOP_SAMPLE_LINE_CACHE_H
#define LUATOP_SAMPLE_LINE_CACHE_H

#include "base/map.h"
#include "vm/walk.h"

struct line_cache {
    struct map by_site; /* a line plus 1, by the frame's key and instruction */
};

/* Call line_cache_free afterwards, whatever the result. */
bool line_cache_init(struct line_cache *lines);
void line_cache_free(struct line_cache *lines);

/* The line of a frame of a resolved walk. 0 if it is unknown, or the function is C. */
uint32_t line_cache_find(struct line_cache *lines, struct memory_cache *memory,
                         const struct walk_frame *frame);

#endif
