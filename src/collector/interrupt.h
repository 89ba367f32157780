/*
 * interrupt.h - keeps the hook through a Ctrl-C.
 *
 * On SIGINT the standalone interpreter sets a hook that removes all hooks and raises
 * "interrupted!", which a script may catch. The same is done here, but for removing the collector.
 */
#ifndef LUATOP_COLLECTOR_INTERRUPT_H
#define LUATOP_COLLECTOR_INTERRUPT_H

#include "collector/collector.h"

/* Wraps the handler that the interpreter has set for the chunk now starting. */
void interrupt_watch(struct collector *collector);

void interrupt_hook(lua_State *L, lua_Debug *event);

#endif
