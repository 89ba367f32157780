/*
 * interrupt.h - keeps the hook through a Ctrl-C, and counts interrupts for the luatop command.
 *
 * On SIGINT the stock interpreter sets a hook that removes all hooks and raises "interrupted!",
 * which a script may catch. HOOK_INTERRUPT takes its place: it raises the same error, but leaves
 * the collector's hook on.
 */
#ifndef LUATOP_COLLECTOR_INTERRUPT_H
#define LUATOP_COLLECTOR_INTERRUPT_H

#include "collector/collector.h"

/*
 * Wraps the interpreter's signal handler; in any other host it does nothing. The interpreter sets
 * its handler anew for each chunk that it runs, so call this whenever one may have begun.
 */
void interrupt_watch(struct collector *collector);

/* Call it before the collector is freed. */
void interrupt_unwatch(const struct collector *collector);

void interrupt_hook(lua_State *L, lua_Debug *event);

#endif
