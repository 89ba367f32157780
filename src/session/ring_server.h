/*
 * ring_server.h - gives a ring to each thread that asks, and learns what Lua is not traced.
 *
 * A process whose LuaJIT is sampled gets the abort table instead. Only luatop's descendants are
 * served.
 *
 * There is at most one server in a process. Its files are in a new folder that other users can
 * enter, since a command may change its user, but cannot list. The log and the link have names that
 * cannot be guessed.
 */
#ifndef LUATOP_SESSION_RING_SERVER_H
#define LUATOP_SESSION_RING_SERVER_H

#include "ring/abort_table.h"
#include "session/settings.h"
#include "session/unreached.h"

struct ring_server_names {
    const char *address; /* of its channel */
    const char *log;     /* a file in which Lua code can say why the collector did not load */
    const char *link;    /* a free path with no spaces, which is removed at the end */
};

/*
 * In a run that traces nothing, `unreached` is NULL and `link_fd` is -1. False, with errno, on
 * failure. Requests wait until ring_server_start.
 */
bool ring_server_open(const struct settings *settings, struct unreached *unreached, int link_fd);

/* While it is open. */
struct ring_server_names ring_server_names(void);

/* Notes why an interpreter runs without the collector. */
void ring_server_note_no_collector(const char *reason);

/* While it is open: NULL until a process has asked for the table. Any thread may call this. */
struct abort_table *ring_server_aborts(void);

/* Starts its thread. False, with errno, on failure. */
bool ring_server_start(void);

/* Ends the thread, and reads the log for a collector that did not load. */
void ring_server_finish(void);

/* After that: whether a collector has asked to join the run. */
bool ring_server_was_reached(void);

void ring_server_close(void);

#endif
