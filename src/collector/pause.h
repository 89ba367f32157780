/*
 * pause.h - takes the hook off, so that the script runs at full speed, and puts it back.
 *
 * Without a hook the collector gets no control, so the luatop command ends a pause with a signal.
 * The handler only arms the threads, which means that it sets their hook; the next event does the
 * rest.
 *
 * A script may stop and start around each piece of work, so neither may take longer with more
 * objects or more idle coroutines. An idle thread therefore keeps the hook until it next runs. Only
 * threads that have lost the hook, or were created during the pause, are armed at its end.
 */
#ifndef LUATOP_COLLECTOR_PAUSE_H
#define LUATOP_COLLECTOR_PAUSE_H

#include "collector/collector.h"

/* Call it within an event of the thread `L`. It ends that event with stream_close. */
void pause_begin(struct collector *collector, lua_State *L);

/* Takes the hook off a thread that has had an event while nothing is being collected. */
void pause_disarm(struct collector *collector, lua_State *L);

/*
 * From now on the signal also makes states notice the requests of heap_requests.h, unless the
 * program has a handler of its own for it.
 */
void pause_listen_for_requests(struct collector_group *group);

/* Gives the signal back to the script, unless other collectors wait for it. */
void pause_release_signal(struct collector *collector);

/* In a forked child, whose paused states have no events: gets a ring, so that the reader can
 * signal. */
void pause_continue_in_child(struct collector_group *group);

/* Called between events; `L` is the running thread. */
void pause_end(struct collector *collector, lua_State *L);

#endif
