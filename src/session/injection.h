/* injection.h - sets up the environment through which the collector gets into a new process. */
#ifndef LUATOP_SESSION_INJECTION_H
#define LUATOP_SESSION_INJECTION_H

#include <limits.h>

#include "base/error.h"
#include "ring/ring.h"

struct injection {
    char ring[RING_PATH_SIZE];
    char collector[PATH_MAX];
    char preload[PATH_MAX]; /* empty where only the stock interpreter is to be profiled */
};

/* Finds luatop's libraries. The ring's descriptor must stay open for as long as the run lasts. */
bool injection_prepare(struct injection *injection, int ring_fd, bool for_any_host,
                       struct error *error);

/* In the new process. False, with errno, on failure. */
bool injection_apply(const struct injection *injection);

#endif
