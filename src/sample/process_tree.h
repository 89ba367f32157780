/* process_tree.h - looks through a process and its descendants for one that runs Lua. */
#ifndef LUATOP_SAMPLE_PROCESS_TREE_H
#define LUATOP_SAMPLE_PROCESS_TREE_H

#include "os/tasks.h"
#include "vm/states.h"

/* The best kind of Lua that these threads' stacks show traces of. It sets the cache's thread. */
enum vm_kind process_tree_kind(struct memory_cache *cache, const struct tasks *tasks);

/*
 * The nearest to `root` of those that show a supported Lua, or else `root` itself. It sets
 * `has_met_other_lua` if it passes one that shows another.
 */
pid_t process_tree_find_lua(struct memory_cache *cache, pid_t root, bool *has_met_other_lua);

#endif
