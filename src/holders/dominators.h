/* dominators.h - finds, for each object of a graph, the nearest one that every path to it passes.
 */
#ifndef LUATOP_HOLDERS_DOMINATORS_H
#define LUATOP_HOLDERS_DOMINATORS_H

#include "holders/graph.h"

/* By object; the root has itself. To be freed by the caller. NULL when memory runs out. */
uint32_t *dominators_find(const struct graph *graph);

#endif
