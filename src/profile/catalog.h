/*
 * catalog.h - who the functions are: their names, places and source text.
 *
 * Names are cleaned once, here. Strings and sources never move or change, so snapshots share them.
 */
#ifndef LUATOP_PROFILE_CATALOG_H
#define LUATOP_PROFILE_CATALOG_H

#include "profile/snapshot.h"
#include "ring/records.h"

struct catalog {
    struct function *functions; /* with no figures */
    size_t function_count, function_capacity;
    struct catalog_source **sources;
    size_t source_count, source_capacity;
    size_t text_bytes;
};

struct bytes {
    const char *start;
    size_t length;
};

/* Call catalog_free afterwards, whatever the result. All of these are false without memory. */
bool catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Keeps a file's text if it is still the version that the message describes. */
bool catalog_add_source(struct catalog *catalog, const struct source_message *message,
                        struct bytes name, struct bytes folder);

/* A row that stands for no real function; its name is in parentheses. */
bool catalog_add_marker(struct catalog *catalog, const char *name);

/* The message's source must exist. */
bool catalog_add_function(struct catalog *catalog, const struct function_message *message,
                          struct bytes name);

#endif
