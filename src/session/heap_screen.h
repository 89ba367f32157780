/* heap_screen.h - takes the screen's requests about the heap to the session, and answers back. */
#ifndef LUATOP_SESSION_HEAP_SCREEN_H
#define LUATOP_SESSION_HEAP_SCREEN_H

#include "session/refresh.h"

/* While a request is under way, the screen looks at its progress this often. */
#define HEAP_SCREEN_INTERVAL_NS UINT64_C(100000000)

/* Asks the tracks on screen. Returns a message for the user, or NULL. */
const char *heap_screen_ask(struct refresh *refresh, enum request request);

/*
 * Brings the next refresh forward if there is something new to show. Returns whether there is a
 * `message` for the user, whose exit status is 0 unless it tells of a failure.
 */
bool heap_screen_follow(struct refresh *refresh, const struct heap_status *before,
                        const struct heap_status *now, struct error *message);

/* The set must outlive the choice. */
struct track_choice heap_screen_choice(const struct track_set *tracks);

#endif
