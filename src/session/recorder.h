/*
 * recorder.h - where a session's profile comes from: the collector's hook, or samples.
 *
 * Once it has started, its functions may be called from any thread.
 */
#ifndef LUATOP_SESSION_RECORDER_H
#define LUATOP_SESSION_RECORDER_H

#include <stdatomic.h>

#include "session/settings.h"

struct recorder {
    const struct recorder_methods *methods;
    const atomic_bool *collecting; /* NULL unless the script, too, can start and stop collection */
};

struct recorder_methods {
    /* `command` is clean and outlives the snapshots. False, with errno, on failure. */
    bool (*start)(struct recorder *recorder, pid_t pid, const char *command);
    /* Once, after a start that succeeded. Snapshots can still be taken. */
    void (*finish)(struct recorder *recorder);
    /* It invalidates the snapshots. */
    void (*destroy)(struct recorder *recorder);

    /* NULL when memory runs out. */
    struct snapshot *(*snapshot)(struct recorder *recorder, bool begin_lap);
    void (*reset)(struct recorder *recorder);
    void (*collect)(struct recorder *recorder, bool collecting);

    /* By job control. */
    bool (*script_is_stopped)(struct recorder *recorder);
    /* How many SIGINTs are known to have reached the script. */
    unsigned (*interrupts)(struct recorder *recorder);
    /* False for a script that did not even compile. `has_succeeded`: it exited with status 0. */
    bool (*script_has_run)(struct recorder *recorder, bool has_succeeded);
    /* After finish: what was not profiled and why, in one line. NULL if there is nothing to add. */
    const char *(*shortfall)(struct recorder *recorder);
};

/* Call these while luatop has one thread. NULL on failure. */
struct recorder *recorder_for_hooks(const struct settings *settings, struct error *error);
struct recorder *recorder_for_samples(const struct settings *settings, struct error *error);

#endif
