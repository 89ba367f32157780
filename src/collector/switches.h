/*
 * switches.h - makes a Lua state the current one of the calling thread's writer.
 *
 * Only the state's owner, the thread whose writer has it as current, may write its records. The
 * times that it has been current are its *turns*. They are numbered, so that the reader can put
 * them in order when they lie in several rings.
 */
#ifndef LUATOP_COLLECTOR_SWITCHES_H
#define LUATOP_COLLECTOR_SWITCHES_H

#include "collector/collector.h"

/* The slow part of switches_take_turn. */
bool switches_enter(struct collector *collector);

/*
 * Call it before writing any record; it may begin overhead. False if the thread can have no ring,
 * and the collector has then stopped.
 */
static inline bool switches_take_turn(struct collector *collector)
{
    return __builtin_expect(collector_is_current(collector), 1) || switches_enter(collector);
}

/*
 * For the current state, once it has no calls open: if a C function of another state had called it,
 * the time from here on is that function's again.
 */
void switches_return(struct collector *collector);

/* Tells the reader the current state's heap size and count of cycles. */
void switches_put_status(struct collector *collector);

/* The state has ended. Afterwards no writer and no other state refers to it. */
void switches_end(struct collector *collector);

/* In a forked child: the state has had no turn, and has no writer. */
void switches_inherit(struct collector *collector);

/* The destructor of a group's `own_writer`. */
void switches_end_thread(void *own_writer);

#endif
