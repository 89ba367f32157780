#include "vm/luajit_gc.h"

#include "vm/running.h"

enum {
    FIRST_SWEEPING_PHASE = 3
};

bool vm_read_luajit_gc(struct memory_cache *memory, uintptr_t global, struct vm_luajit_gc *gc)
{
    const __typeof__(vm_luajit.global) *at = &vm_luajit.global;
    uint8_t bytes[LUAJIT_STATE + sizeof(int32_t)];
    if (!vm_get(memory, global, &bytes))
        return false;
    *gc = (struct vm_luajit_gc){
        .is_working = vm_int(bytes, LUAJIT_STATE) == LUAJIT_IN_GC ||
                      bytes[LUAJIT_HOOK_MASK] & LUAJIT_IN_FINALIZER,
        .is_marking = bytes[at->phase] < FIRST_SWEEPING_PHASE,
        .is_second_white = bytes[at->white] & VM_LUAJIT_SECOND_WHITE,
        .heap_bytes = vm_heap_size(&vm_luajit, bytes + at->heap),
        .threshold = vm_word(bytes, VM_LUAJIT_THRESHOLD),
    };
    return true;
}
