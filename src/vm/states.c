#include "vm/states.h"

#include "vm/layout.h"

enum {
    /* A state is one block: the main thread, then what all its threads share. */
    SMALLEST_THREAD = 176,
    LARGEST_THREAD = 224,
    LARGEST_GLOBAL = 2048,
    LARGEST_STRING_HEADER = 48,
    LUAJIT_THREAD = 6,
    CONFIRMING_READS = 4,
    MOST_HANDLERS = 256, /* Lua nests no more C calls */
};

static bool lies_before(uintptr_t main_thread, uintptr_t global)
{
    return global - main_thread - SMALLEST_THREAD <= LARGEST_THREAD - SMALLEST_THREAD;
}

static bool is_5_4_0(const struct vm_global *global, uintptr_t address)
{
    return lies_before((uintptr_t)global->main_thread[0], address);
}

void vm_prefetch_thread(struct memory_cache *memory, uintptr_t address)
{
    vm_prefetch(memory, address, sizeof(struct vm_thread));
}

bool vm_read_thread(struct memory_cache *memory, uintptr_t address, struct lua_thread *thread)
{
    struct vm_thread raw;
    struct vm_global global;
    if (!remote_is_plausible(address) || !vm_get(memory, address, &raw) || raw.type != VM_THREAD ||
        !vm_get(memory, raw.global, &global))
        return false;
    const size_t handler = raw.tail[1] == raw.stack ? 0 : 1;
    *thread = (struct lua_thread){
        .address = address,
        .global = (uintptr_t)raw.global,
        .main_thread = (uintptr_t)global.main_thread[!is_5_4_0(&global, (uintptr_t)raw.global)],
        .frame = (uintptr_t)raw.frame,
        .base_frame = address + offsetof(struct vm_thread, tail) + (handler + 1) * sizeof(void *),
        .handler = (uintptr_t)raw.tail[handler],
        .is_suspended = raw.status != LUA_OK,
    };
    return lies_before(thread->main_thread, thread->global);
}

uintptr_t vm_thread_entry(struct memory_cache *memory, const struct lua_thread *thread)
{
    /* Each record starts with the address of the one around it. */
    uintptr_t entry = thread->handler, outer;
    for (int i = 0; i < MOST_HANDLERS && vm_get(memory, entry, &outer) && outer > entry; i++)
        entry = outer;
    return entry ? entry : UINTPTR_MAX;
}

static bool has_marks(struct memory_cache *memory, const struct vm_object *address, unsigned mask,
                      unsigned marks)
{
    struct vm_object object;
    return vm_get(memory, address, &object) && (object.marks & mask) == marks;
}

static bool is_in_same_step(struct memory_cache *memory, const struct vm_global *global,
                            uintptr_t address, struct vm_global *again)
{
    return memory_cache_read_afresh(memory, address, again, sizeof *again) &&
           vm_gc_step(again) == vm_gc_step(global);
}

/*
 * A major collection starts by making all objects new, a minor one by ageing the newly old. The
 * objects are read after `global`, so their marks count only if no collection has ended meanwhile.
 */
static bool is_starting_collection(struct memory_cache *memory, const struct vm_global *global,
                                   uintptr_t address)
{
    const struct vm_object *newly_old =
        is_5_4_0(global, address) || global->heap_counters[1] < 0 ? NULL : global->first_newly_old;
    struct vm_global again;
    vm_prefetch(memory, (uintptr_t)newly_old, sizeof *newly_old);
    return !global->first_survivor ||
           ((has_marks(memory, global->first_survivor, VM_AGE_BITS, VM_AGE_NEW) ||
             has_marks(memory, newly_old, VM_AGE_BITS, VM_AGE_OLD)) &&
            is_in_same_step(memory, global, address, &again));
}

/*
 * A major collection sweeps with the generational flag off. That looks like an incremental sweep
 * that stopped just at the end of its list, which is rare but may last. Such a sweep has left every
 * object white, and frees nothing while it is looked at.
 */
static bool is_in_major_sweep(struct memory_cache *memory, const struct vm_global *global,
                              uintptr_t address)
{
    struct vm_global again;
    return global->phase == VM_PHASE_SWEEP && !global->sweep_position &&
           !(has_marks(memory, global->objects, VM_COLOUR_BITS | VM_AGE_BITS,
                       global->white & VM_WHITE_BITS) &&
             is_in_same_step(memory, global, address, &again) &&
             again.heap_counters[1] >= global->heap_counters[1]);
}

bool vm_is_collecting(struct memory_cache *memory, const struct vm_global *global,
                      uintptr_t address)
{
    if (global->in_step == 1 || global->phase == VM_PHASE_ATOMIC)
        return true;
    if (global->is_generational)
        return global->phase != VM_PHASE_PROPAGATE ||
               is_starting_collection(memory, global, address);
    return global->last_major_work ? global->phase != VM_PHASE_PAUSE
                                   : is_in_major_sweep(memory, global, address);
}

struct heap_status vm_read_heap(struct memory_cache *memory, uintptr_t global)
{
    struct vm_global raw;
    if (!vm_get(memory, global, &raw))
        return (struct heap_status){ 0 };
    const uint64_t bytes = (uint64_t)raw.heap_counters[0] + (uint64_t)raw.heap_counters[1];
    return (struct heap_status){ bytes >> 48 ? 0 : bytes, vm_is_collecting(memory, &raw, global) };
}

/* Every Lua's global state points to the names of the metamethods, these two first. */
static const char index_name[] = "__index", second_name[] = "__newindex";

/* How far into the string at this word the name starts; 0 if it is no such string. */
static size_t place_of_name(struct memory_cache *memory, uintptr_t word, const char *name)
{
    uintptr_t string;
    char bytes[LARGEST_STRING_HEADER + sizeof second_name];
    if (!vm_get(memory, word, &string) || !vm_get(memory, string, &bytes))
        return 0;
    const char *found = memmem(bytes, sizeof bytes, name, strlen(name) + 1);
    return found ? (size_t)(found - bytes) : 0;
}

/*
 * In the global state, the metamethods' names follow the main thread and one other string. Finding
 * "__index" there confirms the layouts of both the global state and strings.
 */
static bool has_expected_layout(struct memory_cache *memory, uintptr_t address)
{
    struct vm_global global;
    return vm_get(memory, address, &global) &&
           place_of_name(memory,
                         address + offsetof(struct vm_global, main_thread) +
                             (is_5_4_0(&global, address) ? 2 : 3) * sizeof(void *),
                         index_name) == offsetof(struct vm_string, bytes);
}

/*
 * In every version of Lua, a main thread and its global state are parts of one block, which points
 * back to the thread. Both signs are needed, since other objects may lie near such names by chance.
 */
static bool is_global_of(struct memory_cache *memory, uintptr_t global, uintptr_t thread)
{
    if (global - thread + LARGEST_GLOBAL >= 2 * (size_t)LARGEST_GLOBAL)
        return false;
    bool has_thread = false, has_names = false;
    for (uintptr_t word = global, value;
         word < global + LARGEST_GLOBAL && vm_get(memory, word, &value); word += sizeof word) {
        has_thread |= value == thread;
        has_names = has_names || (place_of_name(memory, word, index_name) &&
                                  place_of_name(memory, word + sizeof word, second_name));
    }
    return has_thread && has_names;
}

static bool is_main_thread_of_any_lua(struct memory_cache *memory, uintptr_t address)
{
    struct {
        uintptr_t next;
        uint8_t type, luajit_type;
        uintptr_t luajit_global, global, global_of_5_1;
    } thread;
    if (!vm_get(memory, address, &thread))
        return false;
    if (thread.type == VM_THREAD)
        return is_global_of(memory, thread.global, address) ||
               is_global_of(memory, thread.global_of_5_1, address);
    return thread.luajit_type == LUAJIT_THREAD && thread.luajit_global > address &&
           is_global_of(memory, thread.luajit_global, address);
}

static enum vm_kind guess_kind(struct memory_cache *memory, uintptr_t address)
{
    struct lua_thread thread;
    if (vm_read_thread(memory, address, &thread)) {
        if (has_expected_layout(memory, thread.global))
            return VM_KIND_SUPPORTED;
        /* A supported state lacks the names while it is made and closed, but has no frames then. */
        if (!thread.frame || thread.frame - address < LARGEST_THREAD)
            return VM_KIND_NONE;
    }
    return is_main_thread_of_any_lua(memory, address) ? VM_KIND_OTHER : VM_KIND_NONE;
}

/* A state that is replaced while it is being read can look like another Lua, but not repeatedly. */
enum vm_kind vm_kind_at(struct memory_cache *memory, uintptr_t address)
{
    enum vm_kind kind = guess_kind(memory, address);
    for (int reads = 1; kind == VM_KIND_OTHER && reads < CONFIRMING_READS; reads++) {
        memory_cache_forget(memory);
        kind = guess_kind(memory, address);
    }
    return kind;
}

static bool finds_no_state(void *context, uintptr_t address, const uintptr_t *words, size_t count)
{
    const size_t type_word = offsetof(struct vm_thread, type) / sizeof *words;
    const size_t back = offsetof(struct vm_thread, global) / sizeof *words - type_word;
    uintptr_t start = address - offsetof(struct vm_thread, global);
    for (size_t i = 0; i < count; i++, start += sizeof *words) {
        if (lies_before(start, words[i]) &&
            (i < back || *(const uint8_t *)&words[i - back] == VM_THREAD) &&
            vm_kind_at(context, start) == VM_KIND_SUPPORTED)
            return false;
    }
    return true;
}

bool vm_range_has_state(struct memory_cache *memory, struct range range)
{
    return !remote_visit(memory->tid, range, finds_no_state, memory);
}
