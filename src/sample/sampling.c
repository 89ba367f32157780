#include "sample/sampling.h"

#include <stdio.h>

void sampling_account_for(struct sampling *sampling, pid_t pid)
{
    if (sampling->scope != SAMPLER_ALL && !map_put(&sampling->accounted_pids, (uint64_t)pid, true))
        sampling->profile.notices |= NOTICE_NO_MEMORY;
}

/* A process that has ended has no command. */
static void keep_first(char first[TRACK_COMMAND_SIZE], const char *command)
{
    if (!*first)
        snprintf(first, TRACK_COMMAND_SIZE, "%s", *command ? command : "a process");
}

void sampling_note_unreadable(struct sampling *sampling, const char *command, enum vm_kind kind)
{
    sampling->profile.notices |= NOTICE_UNSUPPORTED_LUA;
    if (!*sampling->unreadable)
        sampling->unreadable_kind = kind;
    keep_first(sampling->unreadable, command);
}

void sampling_note_missed(struct sampling *sampling, pid_t pid, enum vm_kind kind,
                          const char *command)
{
    profile_note_missed(&sampling->profile, command);
    sampling_account_for(sampling, pid);
    if (vm_is_unreadable(kind)) {
        sampling_note_unreadable(sampling, command, kind);
        return;
    }
    sampling->profile.notices |= NOTICE_UNCOVERED;
    if (sampling->scope == SAMPLER_ONLY_COUNT)
        keep_first(sampling->counted, command);
}
