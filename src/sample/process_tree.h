/*
 * process_tree.h - the processes of a run, as they come and go.
 *
 * A process joins when it is found among a member's children, and stays until it ends, whatever
 * becomes of its parent. One whose parent ended sooner is found among the children of the process
 * that adopted it.
 *
 * Only a process that has used a processor since it was last examined can
 * have new children, threads or states, so one that is blocked costs one reading of its clock.
 *
 * Only the sampler's watcher thread calls the functions here, without holding the sampling's lock.
 */
#ifndef LUATOP_SAMPLE_PROCESS_TREE_H
#define LUATOP_SAMPLE_PROCESS_TREE_H

#include "sample/process_sampler.h"

enum {
    PROCESS_TREE_MOST_SAMPLED = 512 /* processes at once, besides those that the user named */
};

struct tree_member {
    struct process_sampler process;
    struct task_status status; /* when it was last examined */
    uint64_t cpu_ns;     /* likewise; 0 if it must be examined again even if it does not run */
    uint64_t changed_ns; /* when it was found, or last had a new program, thread or child */
    uint64_t due_ns;     /* it is not examined before this */
};

/* Zeroed, with `sampling` set, it is empty. */
struct process_tree {
    struct sampling *sampling;
    struct tree_member **members; /* they change only under the sampling's lock */
    size_t count, capacity;
    struct map pids;      /* of the members */
    size_t sampled_count; /* of the members that count towards the limit */
    uint64_t changed_ns;  /* the latest of the members' */
    pid_t command;        /* that luatop started; 0 if it attached */
    uint64_t started_ns;  /* of the command, or of the attachment; since the machine started */
    uint64_t oldest_ns;   /* the earliest start of a process that the user named, likewise */
    /* What may adopt an orphan: luatop if it started the command, else the members' ancestors. */
    pid_t *reapers;
    size_t reaper_count, reaper_capacity;
    struct map strangers; /* their children that are known not to be of the run */
    uint64_t orphans_due_ns;
    struct memory_cache cache;
};

/* Adds the processes that the user named. False, with errno, on failure. */
bool process_tree_init(struct process_tree *tree, const pid_t *pids, size_t count);

/* Examines the members that need it. Returns how long to sleep before the next call. */
uint64_t process_tree_update(struct process_tree *tree);

/* Ends all sampling and frees the members. The tracks of those that run on are left unfinished. */
void process_tree_finish(struct process_tree *tree);

#endif
