/* process_tree.h - looks through a process and its descendants for one that runs Lua. */
#ifndef LUATOP_SAMPLE_PROCESS_TREE_H
#define LUATOP_SAMPLE_PROCESS_TREE_H

#include "os/memory_cache.h"
#include "os/tasks.h"

/* Whether the stack of any of these threads shows traces of Lua. It sets the cache's thread. */
bool process_tree_shows_lua(struct memory_cache *cache, const struct tasks *tasks);

/* The nearest to `root` of those that do, or else `root` itself. */
pid_t process_tree_find_lua(struct memory_cache *cache, pid_t root);

#endif
