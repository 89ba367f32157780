/* holder_table.h - the holders of all tracks of a snapshot as a list, the largest first. */
#ifndef LUATOP_ANALYSIS_HOLDER_TABLE_H
#define LUATOP_ANALYSIS_HOLDER_TABLE_H

#include "base/sort.h"
#include "profile/snapshot.h"

struct holder_table {
    struct holders holders;
    struct keyed *order; /* each `index` is a row; the one for the whole heap is left out */
    size_t count;
};

/* Call holder_table_free afterwards, whatever the result. False when memory runs out. */
bool holder_table_build(struct holder_table *table, const struct snapshot *snapshot);
void holder_table_free(struct holder_table *table);

#endif
