/* heap_tables.h - the blocks and references of a table, for a heap walk. */
#ifndef LUATOP_VM_HEAP_TABLES_H
#define LUATOP_VM_HEAP_TABLES_H

#include "vm/heap_walker.h"

/* These two read only the table's own fields. A part that it lacks is empty. */
struct range vm_array_block(const void *table);
struct range vm_hash_block(const void *table);

/*
 * `field` is the step to a value under a string key. Unless it is STEP_FIELD, those references are
 * from the roots.
 */
void walker_visit_table(struct walker *walker, const char *table, enum walk_step field);

/* Gives the values that luatop has put in the registry, which a visit leaves out, and their count.
 */
size_t walker_list_own_values(const struct walker *walker, walk_object *values, size_t most);

#endif
