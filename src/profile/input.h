/*
 * input.h - the way in which sources and functions enter a profile, whether traced or sampled.
 *
 * When memory runs out, the profile gets its notice and stops.
 */
#ifndef LUATOP_PROFILE_INPUT_H
#define LUATOP_PROFILE_INPUT_H

#include "profile/profile.h"

#define PROFILE_NO_SOURCE UINT32_MAX

/* The index of the source with this key, which is added if it is new; or PROFILE_NO_SOURCE. */
uint32_t profile_add_source(struct profile *profile, const struct source_description *source);

/* The index of the function with this key; 0 if there is none yet. */
uint32_t profile_find_function(const struct profile *profile, uint64_t key);

/* As profile_add_source, with FUNCTION_OTHER_FUNCTIONS for one that there is no room for. */
uint32_t profile_add_function(struct profile *profile, const struct function_description *function);

#endif
