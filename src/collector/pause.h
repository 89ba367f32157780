/*
 * pause.h - takes the hook off, so that the script runs at full speed, and puts it back.
 *
 * Without a hook the collector gets no control, so the reader ends a pause with a signal. Its
 * handler only arms the threads; the next event does the rest.
 */
#ifndef LUATOP_COLLECTOR_PAUSE_H
#define LUATOP_COLLECTOR_PAUSE_H

#include "collector/collector.h"

/* Called within an event, which it closes. */
void pause_begin(struct collector *collector);

/* Called before an event on `L` is opened. */
void pause_end(struct collector *collector, lua_State *L);

#endif
