/* numbering.h - gives keys the numbers 0, 1, 2... in the order in which they are first seen. */
#ifndef LUATOP_EXPORT_NUMBERING_H
#define LUATOP_EXPORT_NUMBERING_H

#include "base/map.h"

/*
 * The map starts out as all zeros and ends with map_free. A new key, which must not be 0, gets the
 * number that the map's `count` had. False when memory runs out.
 */
bool numbering_get(struct map *numbers, uint64_t key, uint32_t *number);

/* A key for text. Two texts share one as rarely as two random numbers are equal. */
uint64_t numbering_text_key(const char *text);

#endif
