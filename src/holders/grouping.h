/* grouping.h - gathers the objects that have the same path into the rows of a draft. */
#ifndef LUATOP_HOLDERS_GROUPING_H
#define LUATOP_HOLDERS_GROUPING_H

#include "holders/draft.h"
#include "holders/routes.h"

/*
 * Adds the rows to an empty draft, without figures, and gives the row of each object, to be freed
 * by the caller. luatop's own objects have HOLDERS_NO_ROW. NULL when memory runs out.
 */
uint32_t *grouping_make_rows(struct tree_draft *draft, const struct retention *retention,
                             struct routes *routes);

#endif
