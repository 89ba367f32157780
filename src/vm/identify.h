/*
 * identify.h - finds out which Lua a thread belongs to, by looking at its memory.
 *
 * A description fits if the thread and its global state point to each other where it says, and the
 * global state has the metamethods' names where it says. Those strings then show whether a patch
 * has added fields to strings. A patch that has moved any other field makes no description fit.
 */
#ifndef LUATOP_VM_IDENTIFY_H
#define LUATOP_VM_IDENTIFY_H

#include "vm/memory.h"

enum vm_kind {
    VM_KIND_NONE,
    VM_KIND_OTHER,         /* a version or a build with another layout */
    VM_KIND_OTHER_LUAJIT,  /* likewise, or on another processor than x86-64 */
    VM_KIND_NARROW_LUAJIT, /* built without GC64 */
    VM_KIND_SUPPORTED,
};

static inline bool vm_is_unreadable(enum vm_kind kind)
{
    return kind != VM_KIND_NONE && kind != VM_KIND_SUPPORTED;
}

/*
 * Which kind of Lua has a thread at the address. Of other Luas, only main threads are recognised.
 * `layout` is valid only for a supported one.
 */
enum vm_kind vm_identify(struct memory_cache *memory, uintptr_t address, struct vm_layout *layout);

/* For two layouts from vm_identify: whether they are equal. */
static inline bool vm_is_same_lua(const struct vm_layout *layout, const struct vm_layout *other)
{
    return layout->version == other->version && layout->string.bytes == other->string.bytes &&
           layout->thread.base_frame == other->thread.base_frame &&
           layout->global.main_thread == other->global.main_thread &&
           layout->global.metamethod_names == other->global.metamethod_names;
}

/* Whether any supported state, running or not, lies in the range. It may read all of it. */
bool vm_range_has_state(struct memory_cache *memory, struct range range);

/* The description of a version's latest release. Any number is taken for some version. */
const struct vm_layout *vm_stock_layout(enum vm_version version);

/* Such as "Lua 5.4". */
const char *vm_version_name(enum vm_version version);

#endif
