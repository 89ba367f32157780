/* saved_walks.h - the section of a saved profile that has the holders. */
#ifndef LUATOP_EXPORT_SAVED_WALKS_H
#define LUATOP_EXPORT_SAVED_WALKS_H

#include "export/saved_coder.h"

/* Whether the walks are within the limits. */
bool saved_walks_fit(const struct snapshot *snapshot);

void saved_walks_code(struct coder *coder);

#endif
