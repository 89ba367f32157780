/*
 * final_walk.h - walks a state's heap at the end of its run, under the command and with --memory.
 *
 * That tells the reader what is still reachable, without a collection and so without running any
 * finalizer early. The walk is a census, unless an output wants the holders.
 *
 * The stock interpreter closes its state only after the locals of the main chunk are gone. So there
 * the walk comes when a chunk returns, fails or calls os.exit, and the last such walk counts.
 */
#ifndef LUATOP_COLLECTOR_FINAL_WALK_H
#define LUATOP_COLLECTOR_FINAL_WALK_H

#include "collector/collector.h"

static inline bool final_walk_is_wanted(const struct collector *collector)
{
    return collector->extras & EXTRA_MEMORY && collector_is_under_command(collector);
}

/* Call it before the program can have replaced os.exit. */
void final_walk_prepare(struct collector *collector, lua_State *L);

/*
 * Call it first in an event, since a chunk that returns may have its locals above the stack's top,
 * where any value that is pushed would overwrite them.
 */
void final_walk_note_event(struct collector *collector, lua_State *L, int event);

/* Ctrl-C is about to raise an error from a hook, so the message handler will have no event. */
void final_walk_note_interrupt(struct collector *collector, lua_State *L);

/* These two do nothing if an event has shown the end already. The second is for a current state. */
void final_walk_at_close(struct collector *collector);
void final_walk_at_exit(struct collector *collector);

/* Whether a paused thread must go on having call and return events, for the end to be seen. */
bool final_walk_needs_events(const struct collector *collector, const lua_State *L);

#endif
