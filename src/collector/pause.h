/*
 * pause.h - takes the hook off, so that the script runs at full speed, and puts it back.
 *
 * Without a hook the collector gets no control, so the viewer ends a pause with a signal. Its
 * handler only arms the threads; the next event does the rest.
 *
 * A script may stop and start around each piece of work, so neither may take longer with more
 * objects or more idle coroutines. A thread therefore keeps the hook until it runs, and only those
 * that have lost it, or were created meanwhile, are armed at the end.
 */
#ifndef LUATOP_COLLECTOR_PAUSE_H
#define LUATOP_COLLECTOR_PAUSE_H

#include "collector/collector.h"

/* Called within an event of the thread `L`, which it closes. */
void pause_begin(struct collector *collector, lua_State *L);

/* Takes the hook off a thread that has had an event while nothing is being collected. */
void pause_disarm(struct collector *collector, lua_State *L);

/* Gives the signal back to the script, if this collector has it. */
void pause_release_signal(const struct collector *collector);

/* Called between events; `L` is the running thread. */
void pause_end(struct collector *collector, lua_State *L);

#endif
