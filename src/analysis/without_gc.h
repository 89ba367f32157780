/* without_gc.h - the function table as it would be had the gc and finalizers not been told apart.
 */
#ifndef LUATOP_ANALYSIS_WITHOUT_GC_H
#define LUATOP_ANALYSIS_WITHOUT_GC_H

#include "profile/snapshot.h"

/*
 * A copy of the snapshot's functions, in which the time in and beneath the gc is the exclusive time
 * of the function that set the gc off. The caller frees it; NULL when memory runs out.
 */
struct function *without_gc_functions(const struct snapshot *snapshot);

/*
 * The same for the snapshot itself, with its call paths, timeline and tracks. False, with the
 * snapshot fit only to be freed, when memory runs out.
 */
bool without_gc(struct snapshot *snapshot);

#endif
