/* host.h - what a collector under the command changes in the state, once Lua code begins to run. */
#ifndef LUATOP_COLLECTOR_HOST_H
#define LUATOP_COLLECTOR_HOST_H

#include "collector/collector.h"

/* Whether this call is the first of the user's code, and not the host setting the state up. */
bool host_is_starting(const struct collector *collector, const struct vm_frame *frame);

/* Makes os.getenv give the values that there would be without luatop, in this state and in the
 * later ones of the process. */
void host_hide_environment(lua_State *L);

/* Wraps the debug library and the SIGINT handler, and makes `require "luatop"` work. */
void host_prepare_libraries(struct collector *collector, lua_State *L);

#endif
