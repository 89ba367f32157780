/* state_facts.h - whether a Lua state of another process still exists, and which release it is. */
#ifndef LUATOP_VM_STATE_FACTS_H
#define LUATOP_VM_STATE_FACTS_H

#include "vm/memory.h"

/* False once the state with this main thread has been closed. It empties the cache. */
bool vm_state_is_open(struct vm vm, uintptr_t main_thread);

/*
 * Writes a release such as "Lua 5.4.6", given the mapping that holds Lua's code. False if the build
 * has dropped that text, or the process cannot be read.
 */
bool vm_find_release(pid_t tid, struct range code, enum vm_version version, char *out, size_t size);

/* The same from the text of Lua's lua_ident, which need not be whole. */
bool vm_name_release(const char *identity, enum vm_version version, char *out, size_t size);

#endif
