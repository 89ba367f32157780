/* events.h - the hook: turns Lua's events into records. Others reach it through hooks_own. */
#ifndef LUATOP_COLLECTOR_EVENTS_H
#define LUATOP_COLLECTOR_EVENTS_H

#include "collector/collector.h"

/* The collector that is `standalone`, which HOOK_STANDALONE_CALLS need not look up. */
extern struct collector *events_standalone __attribute__((visibility("hidden")));

#endif
