#include "vm/states.h"

#include <sys/param.h>

enum {
    SMALLEST_THREAD = 176,
    MOST_HANDLERS = 256, /* Lua nests no more C calls */
};

void vm_prefetch_thread(struct memory_cache *memory, uintptr_t address)
{
    vm_prefetch(memory, address, SMALLEST_THREAD);
}

/* Before 5.5 the global state follows the main thread. */
static bool find_main_thread(struct vm vm, struct lua_thread *thread)
{
    thread->main_thread = thread->global + vm.layout->global.main_thread;
    if (vm.layout->global.holds_main_thread) {
        uintptr_t global;
        return vm_get(vm.memory, thread->main_thread + vm.layout->thread.global, &global) &&
               global == thread->global;
    }
    return vm_get(vm.memory, thread->main_thread, &thread->main_thread) &&
           thread->global - thread->main_thread - SMALLEST_THREAD <=
               VM_LARGEST_THREAD - SMALLEST_THREAD;
}

bool vm_read_thread(struct vm vm, uintptr_t address, struct lua_thread *thread)
{
    const __typeof__(vm.layout->thread) *at = &vm.layout->thread;
    uint8_t bytes[VM_LARGEST_THREAD];
    if (!remote_is_plausible(address) ||
        !vm_read(vm.memory, address, bytes,
                 MAX(at->handler + sizeof(void *), at->allows_hook + 1U)) ||
        bytes[VM_OBJECT_TYPE] != VM_THREAD)
        return false;
    *thread = (struct lua_thread){
        .layout = vm.layout,
        .address = address,
        .global = vm_word(bytes, at->global),
        .frame = vm_word(bytes, at->frame),
        .base_frame = vm.layout->frame.size_in_array ? vm_word(bytes, at->base_frame)
                                                     : address + at->base_frame,
        .next_instruction = at->next_instruction ? vm_word(bytes, at->next_instruction) : 0,
        .handler = vm_word(bytes, at->handler),
        .is_suspended = bytes[at->status] != 0,
        .allows_hook = bytes[at->allows_hook] != 0,
    };
    return find_main_thread(vm, thread);
}

uintptr_t vm_thread_entry(struct memory_cache *memory, const struct lua_thread *thread)
{
    /* Each record starts with the address of the one around it. */
    uintptr_t entry = thread->handler, outer;
    for (int i = 0; i < MOST_HANDLERS && vm_get(memory, entry, &outer) && outer > entry; i++)
        entry = outer;
    return entry ? entry : UINTPTR_MAX;
}
