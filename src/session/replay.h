/* replay.h - saved profiles: --read, and --base to compare with. */
#ifndef LUATOP_SESSION_REPLAY_H
#define LUATOP_SESSION_REPLAY_H

#include "session/settings.h"

struct replay {
    struct snapshot *snapshot;
    struct snapshot *base; /* NULL without --base */
};

/*
 * Reads the profiles, and refuses any output that could not hold them or would overwrite one of
 * them. Call replay_close afterwards, whatever the result.
 */
bool replay_open(struct replay *replay, const struct settings *settings, struct error *error);

/* Writes the outputs, or with none the batch table to stdout. Tries all, and reports the first
 * failure. */
bool replay_write(const struct replay *replay, const struct settings *settings,
                  struct error *error);

void replay_close(struct replay *replay);

#endif
