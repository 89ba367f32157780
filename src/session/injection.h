/* injection.h - sets up the environment through which luatop's libraries get into a new process. */
#ifndef LUATOP_SESSION_INJECTION_H
#define LUATOP_SESSION_INJECTION_H

#include <limits.h>

#include "base/error.h"

enum injection_scope {
    INJECT_NOTHING,
    INJECT_MODULE,      /* the stock interpreter can require the module, and nothing is traced */
    INJECT_INTERPRETER, /* it loads the collector; the ring's server must be open */
    INJECT_ANY_HOST,    /* and so does every descendant that is one, or uses a shared Lua library */
};

struct injection {
    enum injection_scope scope;
    char collector[PATH_MAX], preload[PATH_MAX], module[PATH_MAX];
};

/* Finds luatop's libraries for `program`, the one that is to be executed. */
bool injection_prepare(struct injection *injection, enum injection_scope scope, const char *program,
                       struct error *error);

/* In the new process. False, with errno, on failure. */
bool injection_apply(const struct injection *injection);

#endif
