/*
 * catalog.h - the names and positions of the functions, and the text of their sources.
 *
 * Names are cleaned once, here. Strings and sources never move or change, so snapshots share them.
 */
#ifndef LUATOP_PROFILE_CATALOG_H
#define LUATOP_PROFILE_CATALOG_H

#include "os/source_file.h"
#include "profile/snapshot.h"
#include "vm/naming.h"

/* Source 0 is C. */
struct catalog {
    struct function *functions; /* with no figures */
    size_t function_count, function_capacity;
    struct catalog_source **sources;
    size_t source_count, source_capacity;
    struct map functions_by_key, sources_by_key; /* to their indexes */
    struct map first_by_place; /* to a function's index, and the versions of Lua that have run it */
    size_t text_bytes;
};

struct bytes {
    const char *start;
    size_t length;
};

/* Cleans a text (text_clean) and trims its blanks. If nothing is left, it becomes `if_empty`. */
void catalog_clean(char *out, size_t size, struct bytes raw, const char *if_empty);

/* Two descriptions with the same nonzero key are of the same source or function. */

struct source_description {
    uint64_t key;
    struct bytes name; /* the chunk's, as Lua has it */
    bool name_is_cut;
    const char *path; /* of a file whose text is kept if it is still this version; or NULL */
    struct file_version version;
};

struct function_description {
    uint64_t key;
    enum vm_version version;
    uint32_t source; /* its index */
    struct vm_extent extent;
    enum name_origin name_origin;
    struct bytes name;
};

/* Call catalog_free afterwards, whatever the result. All of these are false without memory. */
bool catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* The `file` of a source whose chunk has this name in Lua. */
void catalog_name_file(struct bytes chunk, char file[SNAPSHOT_FILE_SIZE]);

bool catalog_add_source(struct catalog *catalog, const struct source_description *source);

/*
 * Gives a new key its function, and returns the index; 0 without memory. A key depends on the code,
 * which each version of Lua makes differently. So a function that only other versions have run is
 * taken for this one if it has the same source, lines and name. Any other is added at the end.
 */
uint32_t catalog_add_function(struct catalog *catalog,
                              const struct function_description *description);

/* A row that stands for no real function; its name is in parentheses. */
bool catalog_add_marker(struct catalog *catalog, const char *name);

bool catalog_has_text(const struct catalog *catalog, uint32_t source);

/*
 * The name that a source's text gives to its function with this extent, which may be "".
 * `first_child` tells apart those that are nested on one line. False unless the text has exactly
 * one such function.
 */
bool catalog_name_by_text(struct catalog *catalog, uint32_t source, struct vm_extent extent,
                          struct vm_extent first_child, char name[SNAPSHOT_NAME_SIZE]);

#endif
