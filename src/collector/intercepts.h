/*
 * intercepts.h - stands in for the functions of Lua's API that get and set a hook or an allocator.
 *
 * So a host or a C module sees and replaces only its own, and the collector's stay in place around
 * them. Code that is linked together with Lua calls it directly, and cannot be intercepted.
 *
 * On LuaJIT it also stands in for lua_pcall; see own_hooks.h.
 */
#ifndef LUATOP_COLLECTOR_INTERCEPTS_H
#define LUATOP_COLLECTOR_INTERCEPTS_H

#include "vm/running.h"

/* Call it once vm_check has passed. Further calls do nothing. */
void intercepts_install(void);

/* The allocator that one of the collector's wrappers calls; NULL if `allocator` is no such wrapper.
 */
struct allocator *intercepts_inner_allocator(const struct allocator *allocator);

#endif
