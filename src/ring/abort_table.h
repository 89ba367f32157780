/*
 * abort_table.h - counts the traces that LuaJIT has given up on, in memory shared with luatop.
 *
 * All processes of a run write to one table, without locks or system calls. So none waits for
 * luatop, none notices its death, and what one has counted outlives it. A place that finds no room
 * is dropped. The reader trusts nothing in the table.
 */
#ifndef LUATOP_RING_ABORT_TABLE_H
#define LUATOP_RING_ABORT_TABLE_H

#include <stdint.h>

enum {
    ABORT_REASON_SIZE = 120,
    ABORT_CHUNK_SIZE = 896,
};

/* Both texts are terminated, and cut to fit. */
struct abort_place {
    uint32_t function_line, line;
    char reason[ABORT_REASON_SIZE];
    char chunk[ABORT_CHUNK_SIZE]; /* its name, as Lua has it */
};

struct abort_table;

/* A new table, and a close-on-exec descriptor for writers to map. NULL on failure. */
struct abort_table *abort_table_create(int *fd);

/* For a writer. NULL on failure. */
struct abort_table *abort_table_map(int fd);

void abort_table_unmap(struct abort_table *table);

void abort_table_add(struct abort_table *table, const struct abort_place *place, uint32_t count);

typedef void abort_visitor(void *context, const struct abort_place *place, uint32_t count);

/* Visits each place that has been counted since it was last visited. Threads may do so at once. */
void abort_table_take(struct abort_table *table, abort_visitor *visit, void *context);

#endif
