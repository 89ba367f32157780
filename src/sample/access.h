/* access.h - says whether a process can be sampled, and if not, why not. */
#ifndef LUATOP_SAMPLE_ACCESS_H
#define LUATOP_SAMPLE_ACCESS_H

#include <sys/types.h>

#include "base/error.h"
#include "vm/identify.h"

/* Says that a command's Lua is of a kind that cannot be read. Returns false. */
bool access_refuse_lua(const char *command, enum vm_kind kind, struct error *error);

/* Whether luatop may read the processes that it starts. Call it while luatop has one thread. */
bool access_check_children(struct error *error);

/*
 * Whether each process exists, and it or a descendant holds a Lua state. Some of them, but not
 * all, may be processes that luatop may not read: sampling counts and names those.
 */
bool access_check_processes(const pid_t *pids, size_t count, struct error *error);

/* Advice on how to get permission to read a process that luatop has started. */
const char *access_remedy_for_child(void);

struct access_facts {
    int yama_scope;
    bool is_root;                   /* luatop's user */
    bool has_other_owner, is_child; /* the process */
};

/* Advice to the user on how to get permission to read the process. */
const char *access_remedy(struct access_facts facts);

#endif
