/*
 * shortfall.h - says in one line what a run did not profile, and why.
 *
 * A message suggests a step only where that can work.
 */
#ifndef LUATOP_SESSION_SHORTFALL_H
#define LUATOP_SESSION_SHORTFALL_H

#include "session/settings.h"
#include "session/unreached.h"

/* How a finished run went. */
struct shortfall_facts {
    const struct settings *settings;
    const char *command;
    bool has_sampler;
    struct sampler_coverage coverage; /* zeros without a sampler */
    bool may_have_run;                /* Lua, even if no sample saw it */
    bool has_discarded_many;          /* samples */

    /* The rest is not for MODE_SAMPLE. */
    const struct unreached *unreached;
    bool was_reached; /* a collector asked to join the run */
    bool has_traced;  /* and was given a ring */
};

/* Whether anything was missed. If so, `message` says what. */
bool shortfall_describe(const struct shortfall_facts *facts, struct error *message);

/* For settings that neither trace nor sample LuaJIT. `command` may be empty. Returns false. */
bool shortfall_refuse_luajit(const struct settings *settings, const char *command,
                             struct error *error);

/* An error number in words, for a failure to start a thread or to open a file. */
const char *shortfall_failure_text(int reason);

#endif
