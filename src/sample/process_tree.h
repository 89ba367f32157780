/* process_tree.h - looks through a process and its descendants for one that runs Lua. */
#ifndef LUATOP_SAMPLE_PROCESS_TREE_H
#define LUATOP_SAMPLE_PROCESS_TREE_H

#include "os/tasks.h"
#include "vm/states.h"

/* The highest vm_kind that these threads' C stacks point to. It changes cache->tid. */
enum vm_kind process_tree_kind(struct memory_cache *cache, const struct tasks *tasks);

/*
 * Searches `root` and its descendants, breadth first, for a process that runs a supported Lua.
 * Returns `root` if there is none. Sets `has_met_other_lua` on meeting an unsupported Lua.
 */
pid_t process_tree_find_lua(struct memory_cache *cache, pid_t root, bool *has_met_other_lua);

#endif
