/*
 * unreached.h - Lua that is known to run without the collector, until it is sampled or missed.
 *
 * luatop's code in a process reports such Lua. The sampler may take that process up, before or
 * after. So a report waits, and counts as missed only once its process has ended unsampled, or if
 * the process is traced and so will never be sampled. Any thread may call these functions.
 */
#ifndef LUATOP_SESSION_UNREACHED_H
#define LUATOP_SESSION_UNREACHED_H

#include "os/channel.h"
#include "sample/sampler.h"
#include "trace/admission.h"

struct unreached_report {
    enum notice notice; /* 0 if there is no report */
    pid_t pid;
    bool is_forbidden; /* luatop may not read the process */
    char command[TRACK_COMMAND_SIZE];
    char text[CHANNEL_TEXT_SIZE]; /* empty for Lua that is part of the program */
};

/* Zeroed, with its lock initialised and `admission` set, it is ready. */
struct unreached {
    struct admission *admission;
    struct sampler *sampler;        /* NULL without one; set it before any report from a process */
    atomic_bool has_sampled_luajit; /* or one has ended before its first sample */

    pthread_mutex_t lock; /* guards the rest until unreached_finish */
    struct unreached_report *waiting;
    size_t count, capacity;
    struct unreached_report first_missed;
    char no_collector[CHANNEL_TEXT_SIZE]; /* why an interpreter could not load it; or empty */
    char
        luajit[TRACK_COMMAND_SIZE]; /* the first command with a LuaJIT that is left out; or empty */
    bool has_missed_interpreter;    /* and nothing was sampled either */
};

/* The process waits for this to return. */
void unreached_add(struct unreached *unreached, enum notice notice, pid_t pid, const char *text);

/*
 * For a LuaJIT that is not traced. If the run samples LuaJIT, then nothing is amiss, provided that
 * the sampler can get at this one. The process waits for this to return.
 */
void unreached_add_luajit(struct unreached *unreached, pid_t pid, bool is_to_be_sampled);

/* For an interpreter whose process is not known. */
void unreached_add_interpreter(struct unreached *unreached, const char *reason);

/* Counts the reports whose processes have ended unsampled. */
void unreached_update(struct unreached *unreached);

/* Once the sampler has finished and no more reports come: counts all that are left. */
void unreached_finish(struct unreached *unreached);

void unreached_free(struct unreached *unreached);

#endif
