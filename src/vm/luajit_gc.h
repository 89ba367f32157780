/* luajit_gc.h - what the gc of a LuaJIT that keeps running is doing. LuaJIT says so itself. */
#ifndef LUATOP_VM_LUAJIT_GC_H
#define LUATOP_VM_LUAJIT_GC_H

#include "vm/memory.h"

struct vm_luajit_gc {
    bool is_working; /* or calling a finalizer */
    bool is_marking; /* or about to */
    bool is_second_white;
    uint64_t heap_bytes;
    uint64_t threshold; /* it changes when a step ends */
};

bool vm_read_luajit_gc(struct memory_cache *memory, uintptr_t global, struct vm_luajit_gc *gc);

#endif
