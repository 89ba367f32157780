#include "vm/gc.h"

#include <sys/param.h>

enum {
    HEAP_SIZE_BITS = 48,
    GC_FIELDS_SIZE = 224,
    AGE_NEW = 0,
    AGE_OLD = 4,
    STEP_BYTES_5_1 = 1024, /* a step leaves the threshold no further above the heap's size */
};

static uintptr_t optional_word(const uint8_t *bytes, size_t offset)
{
    return offset ? vm_word(bytes, offset) : 0;
}

/*
 * 5.1 has no setting for a finalizer, but doubles the threshold. Objects wait for one outside its
 * own phase only in the sweep, or when the state is closing.
 */
static bool is_finalizing_in_5_1(const struct vm_gc *gc)
{
    return gc->threshold > 0 && gc->debt < -STEP_BYTES_5_1 &&
           (gc->phase == VM_PHASE_FINALIZE ||
            (gc->to_finalize && (gc->phase == VM_PHASE_PAUSE || gc->phase == VM_PHASE_PROPAGATE)));
}

static bool decode(struct vm vm, uintptr_t global, const uint8_t *bytes, struct vm_gc *gc)
{
    const struct vm_layout *layout = vm.layout;
    const __typeof__(layout->global) *at = &layout->global;
    const uint64_t heap_bytes = vm_heap_size(layout, bytes + at->heap);
    *gc = (struct vm_gc){
        .address = global,
        .threshold = (int64_t)vm_word(bytes, at->heap),
        .debt = (int64_t)(heap_bytes - vm_word(bytes, at->heap)),
        .unpaid_debt = optional_word(bytes, at->unpaid_debt),
        .last_major_work = optional_word(bytes, at->last_major_work),
        .white = bytes[at->white] & layout->gc.white_bits,
        .phase = layout->gc.phases[MIN(bytes[at->phase], VM_PHASE_COUNT - 1)],
        .is_second_white = vm_is_second_white(layout, bytes[at->white]),
        .is_generational = at->kind && bytes[at->kind] == layout->gc.generational_kind,
        .in_step = at->in_step && bytes[at->in_step] == 1,
        .objects = vm_word(bytes, at->objects),
        .sweep_position = vm_word(bytes, at->sweep_position),
        .finalizable = optional_word(bytes, at->finalizable),
        .swept_strings = at->swept_strings ? vm_int(bytes, at->swept_strings) : 0,
        .gray = vm_word(bytes, at->gray),
        .to_finalize = vm_word(bytes, at->to_finalize),
        .first_survivor = optional_word(bytes, at->first_survivor),
        .first_newly_old = optional_word(bytes, at->first_newly_old),
    };
    if (at->settings)
        memcpy(&gc->settings, bytes + at->settings, at->settings_size);
    else
        gc->settings = is_finalizing_in_5_1(gc);
    return (bytes[at->registry + VM_VALUE_TAG] | VM_TAG_COLLECTABLE) == VM_TAG_TABLE &&
           heap_bytes >> HEAP_SIZE_BITS == 0;
}

bool vm_read_gc(struct vm vm, uintptr_t global, struct vm_gc *gc)
{
    uint8_t bytes[GC_FIELDS_SIZE];
    return vm_get(vm.memory, global, &bytes) && decode(vm, global, bytes, gc);
}

bool vm_read_gc_afresh(struct vm vm, uintptr_t global, struct vm_gc *gc)
{
    uint8_t bytes[GC_FIELDS_SIZE];
    return memory_cache_read_afresh(vm.memory, global, bytes, sizeof bytes) &&
           decode(vm, global, bytes, gc);
}

static bool has_marks(struct vm vm, uintptr_t address, unsigned mask, unsigned marks)
{
    struct vm_object object;
    return vm_get(vm.memory, address, &object) && (object.marks & mask) == marks;
}

static bool is_in_same_step(struct vm vm, const struct vm_gc *gc, struct vm_gc *again)
{
    return vm_read_gc_afresh(vm, gc->address, again) && vm_is_same_step(again, gc);
}

/*
 * A major collection starts by making all objects new, a minor one by ageing the newly old. The
 * objects are read after `gc`, so their marks count only if no collection has ended meanwhile.
 */
static bool is_starting_collection(struct vm vm, const struct vm_gc *gc)
{
    const uintptr_t newly_old = gc->debt < 0 ? 0 : gc->first_newly_old;
    const unsigned age_bits = vm.layout->gc.age_bits;
    struct vm_gc again;
    vm_prefetch(vm.memory, newly_old, sizeof(struct vm_object));
    return !gc->first_survivor || ((has_marks(vm, gc->first_survivor, age_bits, AGE_NEW) ||
                                    has_marks(vm, newly_old, age_bits, AGE_OLD)) &&
                                   is_in_same_step(vm, gc, &again));
}

/*
 * A major collection sweeps with the generational flag off. That looks like an incremental sweep
 * that stopped just at the end of its list, which is rare but may last. Such a sweep has left every
 * object white, and frees nothing while it is looked at.
 */
static bool is_in_major_sweep(struct vm vm, const struct vm_gc *gc)
{
    const __typeof__(vm.layout->gc) *bits = &vm.layout->gc;
    struct vm_gc again;
    return gc->phase == VM_PHASE_SWEEP && !gc->sweep_position &&
           !(has_marks(vm, gc->objects, bits->white_bits | bits->black_bit | bits->age_bits,
                       gc->white) &&
             is_in_same_step(vm, gc, &again) && again.debt >= gc->debt);
}

bool vm_is_collecting(struct vm vm, const struct vm_gc *gc)
{
    if (gc->in_step || gc->phase == VM_PHASE_ATOMIC)
        return true;
    if (gc->is_generational && gc->phase != VM_PHASE_PROPAGATE)
        return true;
    if (!vm.layout->global.in_step)
        return false;
    if (gc->is_generational)
        return is_starting_collection(vm, gc);
    return gc->last_major_work ? gc->phase != VM_PHASE_PAUSE : is_in_major_sweep(vm, gc);
}

/* A write barrier also adds to the gray list, but mostly for an object that was just allocated. */
bool vm_gc_has_advanced(const struct vm_gc *earlier, const struct vm_gc *later)
{
    return later->phase != earlier->phase || later->sweep_position != earlier->sweep_position ||
           later->swept_strings != earlier->swept_strings ||
           later->to_finalize != earlier->to_finalize ||
           (later->phase != VM_PHASE_PROPAGATE && later->debt < earlier->debt) ||
           (later->gray != earlier->gray && later->debt <= earlier->debt);
}

uint64_t vm_read_heap_bytes(struct vm vm, uintptr_t global)
{
    struct vm_gc gc;
    uint64_t counters[2];
    if (vm_is_luajit(vm.layout))
        return vm_get(vm.memory, vm_heap_counters(vm.layout, global), &counters)
                   ? vm_heap_size(vm.layout, counters)
                   : 0;
    return vm_read_gc(vm, global, &gc) ? vm_gc_heap_bytes(&gc) : 0;
}
