/* walk_sender.h - walks a state's heap into the ring, in time that no function pays for. */
#ifndef LUATOP_COLLECTOR_WALK_SENDER_H
#define LUATOP_COLLECTOR_WALK_SENDER_H

#include "collector/collector.h"

/*
 * Call these two between events, around the others and around a collection. The first makes the
 * state current, and gives the timing for the second. It returns false if nothing can be sent.
 */
bool walk_sender_open(struct collector *collector, enum timing *timing);
void walk_sender_close(struct collector *collector, enum timing timing);

/* Walks the current state, whose running thread is `L`. A walk without references is a census. */
void walk_sender_walk(const struct collector *collector, const lua_State *L, bool with_references);

/*
 * Walks the other states that this thread ran last and that `is_wanted` picks. They have no events
 * of their own while they are idle. It does nothing in a process with several threads, since
 * another could begin to use such a state at any moment.
 */
void walk_sender_walk_idle(const struct collector *current, bool (*is_wanted)(struct collector *),
                           bool with_references);

/* Tells the reader of a step of the current state that is no part of a walk. */
void walk_sender_note(const struct collector *collector, enum heap_step step);

#endif
