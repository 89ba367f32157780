#include "sample/states.h"

#include "vm/layout.h"

enum {
    /* A state is one block: the main thread, then what all its threads share. */
    SMALLEST_THREAD = 176,
    LARGEST_THREAD = 224,
    MOST_CATCHERS = 256, /* Lua nests no more C calls */
};

static bool lies_before(uintptr_t main_thread, uintptr_t global)
{
    return global - main_thread - SMALLEST_THREAD <= LARGEST_THREAD - SMALLEST_THREAD;
}

static bool is_5_4_0(const struct vm_global *global, uintptr_t address)
{
    return lies_before((uintptr_t)global->main_thread[0], address);
}

bool states_read_thread(struct memory_cache *cache, uintptr_t address, struct lua_thread *thread)
{
    struct vm_thread raw;
    struct vm_global global;
    if (!remote_is_plausible(address) || !memory_cache_get(cache, address, &raw) ||
        raw.type != VM_THREAD || !memory_cache_get(cache, raw.global, &global) ||
        global.registry.tag != VM_TAG_TABLE)
        return false;
    const size_t catcher = raw.tail[1] == raw.stack ? 0 : 1;
    *thread = (struct lua_thread){
        .address = address,
        .global = (uintptr_t)raw.global,
        .main_thread = (uintptr_t)global.main_thread[!is_5_4_0(&global, (uintptr_t)raw.global)],
        .frame = (uintptr_t)raw.frame,
        .base_frame = address + offsetof(struct vm_thread, tail) + (catcher + 1) * sizeof(void *),
        .catcher = (uintptr_t)raw.tail[catcher],
        .is_suspended = raw.status != LUA_OK,
    };
    return lies_before(thread->main_thread, thread->global);
}

uintptr_t states_entry(struct memory_cache *cache, const struct lua_thread *thread)
{
    /* Each record starts with the address of the one around it. */
    uintptr_t entry = thread->catcher, outer;
    for (int i = 0; i < MOST_CATCHERS && memory_cache_get(cache, entry, &outer) && outer > entry;
         i++)
        entry = outer;
    return entry ? entry : UINTPTR_MAX;
}

static bool has_marks(struct memory_cache *cache, const struct vm_object *address, unsigned mask,
                      unsigned marks)
{
    struct vm_object object;
    return memory_cache_get(cache, address, &object) && (object.marks & mask) == marks;
}

/* Each test is for ages or colours that the gc never leaves behind when it returns. */
static bool marks_show_gc(struct memory_cache *cache, const struct vm_global *global,
                          uintptr_t address)
{
    /* The sweep of a major collection. An incremental one that got this far left all white. */
    if (!global->is_generational)
        return global->phase == VM_PHASE_SWEEP && !global->sweep_position &&
               !has_marks(cache, global->objects, VM_COLOUR_BITS | VM_AGE_BITS,
                          global->white & VM_WHITE_BITS);
    /* A major collection starts by making all objects new, a minor one by ageing the newly old. */
    return has_marks(cache, global->first_survivor, VM_AGE_BITS, VM_AGE_NEW) ||
           (!is_5_4_0(global, address) &&
            has_marks(cache, global->first_newly_old, VM_AGE_BITS, VM_AGE_OLD));
}

/* Lua keeps no one flag for this. Marks count only if the thread has not run since `global`. */
static bool is_collecting(struct memory_cache *cache, const struct vm_global *global,
                          uintptr_t address)
{
    if (global->in_step == 1 || global->phase == VM_PHASE_ATOMIC ||
        (global->is_generational && global->phase != VM_PHASE_PROPAGATE))
        return true;
    struct vm_global again;
    return marks_show_gc(cache, global, address) &&
           remote_read(cache->tid, address, &again, sizeof again) &&
           again.heap_counters[1] == global->heap_counters[1] && again.white == global->white;
}

struct heap_status states_heap(struct memory_cache *cache, uintptr_t global)
{
    struct vm_global raw;
    if (!memory_cache_get(cache, global, &raw))
        return (struct heap_status){ 0 };
    const uint64_t bytes = (uint64_t)raw.heap_counters[0] + (uint64_t)raw.heap_counters[1];
    return (struct heap_status){ bytes >> 48 ? 0 : bytes, is_collecting(cache, &raw, global) };
}

static bool finds_no_state(void *context, uintptr_t address, const uintptr_t *words, size_t count)
{
    const size_t type_word = offsetof(struct vm_thread, type) / sizeof *words;
    const size_t back = offsetof(struct vm_thread, global) / sizeof *words - type_word;
    uintptr_t start = address - offsetof(struct vm_thread, global);
    for (size_t i = 0; i < count; i++, start += sizeof *words) {
        struct lua_thread thread;
        if (lies_before(start, words[i]) &&
            (i < back || *(const uint8_t *)&words[i - back] == VM_THREAD) &&
            states_read_thread(context, start, &thread))
            return false;
    }
    return true;
}

bool states_exist_in(struct memory_cache *cache, struct range range)
{
    return !remote_visit(cache->tid, range, finds_no_state, cache);
}
