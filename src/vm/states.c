#include "vm/states.h"

#include <sys/param.h>

#include "vm/versions/luajit.h"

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

/* Its frames are known by their bases in the Lua stack. The interpreter seldom stores the top one.
 */
static bool read_luajit_thread(struct vm vm, uintptr_t address, struct lua_thread *thread)
{
    const __typeof__(vm.layout->thread) *at = &vm.layout->thread;
    uint8_t bytes[LUAJIT_THREAD_SIZE];
    if (!remote_is_plausible(address) || !vm_get(vm.memory, address, &bytes) ||
        bytes[LUAJIT_OBJECT_TYPE] != LUAJIT_THREAD)
        return false;
    *thread = (struct lua_thread){
        .layout = vm.layout,
        .address = address,
        .global = vm_word(bytes, at->global),
        .frame = vm_word(bytes, at->frame),
        .base_frame = vm_word(bytes, at->stack) + 2 * (size_t)LUAJIT_SLOT_SIZE,
        .stack_end = vm_word(bytes, LUAJIT_THREAD_STACK_END),
        .handler = vm_word(bytes, at->handler) & ~(uintptr_t)LUAJIT_ENTRY_FLAGS,
        /* It has an error's status while its message handler runs, too. */
        .is_suspended = bytes[at->status] != 0 && !vm_word(bytes, at->handler),
    };
    return vm_get(vm.memory, thread->global + vm.layout->global.main_thread,
                  &thread->main_thread) &&
           thread->global - thread->main_thread - LUAJIT_THREAD_SIZE <=
               SMALLEST_THREAD - LUAJIT_THREAD_SIZE;
}

bool vm_read_thread(struct vm vm, uintptr_t address, struct lua_thread *thread)
{
    if (vm_is_luajit(vm.layout))
        return read_luajit_thread(vm, address, thread);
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
    /* Each record has the address of the one around it. */
    const size_t link = vm_is_luajit(thread->layout) ? LUAJIT_ENTRY_OUTER : 0;
    uintptr_t entry = thread->handler, outer;
    for (int i = 0; i < MOST_HANDLERS && vm_get(memory, entry + link, &outer) && outer > entry; i++)
        entry = outer & ~(uintptr_t)LUAJIT_ENTRY_FLAGS;
    return entry ? entry : UINTPTR_MAX;
}
