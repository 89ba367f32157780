/*
 * strips.h - a bounded record of how long each function's calls took, over the run.
 *
 * A strip starts with a point for each call. Once it is full, the calls that start within one
 * period share a point, and the period doubles whenever it is full again.
 */
#ifndef LUATOP_PROFILE_STRIPS_H
#define LUATOP_PROFILE_STRIPS_H

#include "profile/snapshot.h"

enum {
    STRIP_POINTS = 640,
    STRIPS_LIMIT = 256,
};

struct strip {
    uint32_t function;
    uint64_t total_ns;  /* of the function's calls, also those from before it had the strip */
    uint64_t period_ns; /* 0 until it is first full */
    struct strip_point *points; /* their `track` is an id */
    size_t count, capacity;
};

/* Zeroed, it is empty. */
struct strips {
    struct strip items[STRIPS_LIMIT];
    size_t count;
};

/* What a function knows of its strip. Zeroed, it has none. */
struct strip_claim {
    uint64_t total_ns;
    uint32_t place; /* the strip there may have gone to another function since */
};

/* Leaves it empty. */
void strips_free(struct strips *strips);

/* With no strip left, it takes over that of a function which has had far less time. */
void strips_add(struct strips *strips, struct strip_claim *claim, struct strip_point point);

/* The tracks are left as ids. False when memory runs out. */
bool strips_read(const struct strips *strips, struct snapshot *snapshot);

#endif
