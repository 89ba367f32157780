/* rings.h - gets rings from the luatop command, for the threads of a process that it has started.
 */
#ifndef LUATOP_COLLECTOR_RINGS_H
#define LUATOP_COLLECTOR_RINGS_H

#include "ring/ring.h"

/* Call it once, with the address of luatop's channel. NULL if luatop cannot be reached. */
struct reader_link *rings_connect(const char *address);

/* A new ring for the calling thread, or NULL. Not thread-safe. */
struct ring *rings_claim(void);

/* How often the calling thread has been left without a ring. luatop has counted those itself. */
unsigned rings_count_refusals(void);

#endif
