/* sources.h - numbers the sources of a snapshot, for formats that list each once. */
#ifndef LUATOP_EXPORT_SOURCES_H
#define LUATOP_EXPORT_SOURCES_H

#include "profile/snapshot.h"

/*
 * The number of each function's source: 0, 1, 2... in the order of their first functions. The
 * caller frees the result, which is NULL when memory runs out.
 */
uint32_t *sources_number(const struct snapshot *snapshot);

#endif
