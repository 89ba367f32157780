/*
 * routes.h - finds the steps by which each object is best reached from its dominator.
 *
 * That is usually one reference. An object that can be reached in several ways may lie further from
 * its dominator, and gets the path that costs least (steps.h). Ties are settled by the text of the
 * paths and not by addresses, so two walks agree.
 */
#ifndef LUATOP_HOLDERS_ROUTES_H
#define LUATOP_HOLDERS_ROUTES_H

#include "holders/holders.h"
#include "holders/retention.h"

enum {
    ROUTE_NONE = 0, /* has no steps: the object counts in its dominator's row */
};

/* Routes with the same steps are one. */
struct route {
    uint32_t prefix;       /* the route without its last step */
    struct reference last; /* one that has that step */
    uint32_t shape;        /* of its source; see retention_shape */
    uint8_t length;
    bool is_cut; /* it is too long, and `last` stands for all further steps */
};

struct routes {
    uint32_t *by_object;
    struct route *items;
    size_t capacity;
    struct map numbers; /* its count is that of the items */
};

/* False when memory runs out. Call routes_free in any case. */
bool routes_find(struct routes *routes, const struct retention *retention);
void routes_free(struct routes *routes);

/* Gives the route of one unnamed step. False when memory runs out. */
bool routes_of_step(struct routes *routes, const struct graph *graph, enum walk_step step,
                    uint32_t *route);

void routes_spell(const struct routes *routes, const struct graph *graph, uint32_t route,
                  char label[HOLDERS_LABEL_SIZE]);

#endif
