#include "vm/heap_walk.h"

#include "vm/heap_objects.h"
#include "vm/heap_tables.h"
#include "vm/heap_threads.h"
#include "vm/running.h"
#include "vm/tables.h"

enum {
    GLOBALS_IN_REGISTRY = 1, /* counting from 0 */
    MOST_OWN_VALUES = 64,
};

struct roots {
    const char *global;
    const lua_State *main_thread;
    walk_object registry, globals, modules;
};

const char *vm_walk_refusal(void)
{
    return vm_facts.heap.refusal;
}

static struct roots find_roots(const struct walker *walker)
{
    const struct vm_layout *layout = walker->layout;
    const struct vm_global *state = vm_state_of(walker->running);
    struct roots roots = { .global = (const char *)state, .main_thread = vm_main_thread(state) };
    const uintptr_t registry = (uintptr_t)walker->registry;
    struct vm_value globals = { 0 };
    if (layout->heap.globals)
        vm_read_value(vm_own(), (uintptr_t)roots.main_thread + layout->heap.globals, &globals);
    else
        vm_list_item(vm_own(), registry, GLOBALS_IN_REGISTRY, &globals);
    roots.registry = walker_object(registry, WALK_TABLE);
    roots.globals = walker_object(globals.tag == VM_TAG_TABLE ? globals.bits : 0, WALK_TABLE);
    roots.modules = walker_object(vm_find_modules(&vm_facts.layout, NULL, registry), WALK_TABLE);
    return roots;
}

/* Visits all that the references so far lead to, and goes back to the roots. */
static void finish_stage(struct walker *walker, const struct roots *roots)
{
    for (walk_object object; (object = walker_next(walker));) {
        if (walker_type(object) == WALK_TABLE)
            walker_visit_table(walker, walker_fields(object),
                               object == roots->globals   ? STEP_GLOBAL
                               : object == roots->modules ? STEP_MODULE
                                                          : STEP_FIELD);
        else if (walker_type(object) == WALK_THREAD)
            walker_visit_thread(walker, (const lua_State *)walker_fields(object));
        else
            walker_visit_object(walker, object);
        if (walker->waiting_count > 0 && walker_type(object) != WALK_STRING)
            walker_release_waiting(walker, object);
    }
    walker->settled = walker->found;
    walker_set_source(walker, WALK_ROOT);
}

static bool runs_chunk(const struct walker_frames *frames)
{
    return frames->is_lua && frames->proto.line == 0;
}

/* The first stage. luatop keeps its own pointer in place of the metatable of all tables. */
static void walk_lasting_roots(struct walker *walker, const struct roots *roots)
{
    const struct vm_layout *layout = walker->layout;
    walker_refer(walker, roots->globals, STEP_GLOBALS);
    walker_refer(walker, roots->modules, STEP_MODULES);
    walker_refer(walker, roots->registry, STEP_REGISTRY);
    walker_refer(walker, walker_object((uintptr_t)roots->main_thread, WALK_THREAD),
                 STEP_MAIN_THREAD);
    walker_refer(walker,
                 walker_object((uintptr_t)roots->global + layout->heap.strings, WALK_STRING_TABLE),
                 STEP_STRING_TABLE);
    walker->settled = walker->found;

    for (size_t type = LUA_TNIL; type <= LUA_TTHREAD; type++) {
        const uintptr_t metatable =
            vm_word(roots->global, layout->global.metatables + type * sizeof(void *));
        if (type != LUA_TTABLE)
            walker_refer(walker, walker_object(metatable, WALK_TABLE), STEP_TYPE_METATABLE);
    }
    struct walker_frames frames = walker_frames_of(walker, roots->main_thread);
    while (walker_next_frame(&frames))
        if (runs_chunk(&frames))
            walker_refer_to_locals(walker, &frames, STEP_LOCAL);
    finish_stage(walker, roots);
}

/* Each frame is a stage, since it lasts longer than those that it calls. */
static void walk_locals(struct walker *walker, const struct roots *roots,
                        struct walker_thread owner)
{
    struct walker_frames frames = walker_frames_of(walker, owner.thread);
    while (walker_next_frame(&frames)) {
        if (!frames.is_lua)
            continue;
        walker_set_source(walker, owner.id);
        walker_refer_to_locals(walker, &frames,
                               owner.id == WALK_ROOT ? STEP_LOCAL : STEP_COROUTINE_LOCAL);
        finish_stage(walker, roots);
    }
}

static void walk_temporaries(struct walker *walker, const struct roots *roots,
                             struct walker_thread owner)
{
    const struct walker_frames frames = walker_frames_of(walker, owner.thread);
    walker_set_source(walker, owner.id);
    walker_refer_to_slots(walker, &frames);
    finish_stage(walker, roots);
}

/* Any of these stages may find another active coroutine. */
static void walk_stacks(struct walker *walker, const struct roots *roots)
{
    const struct walker_thread main_thread = { roots->main_thread, WALK_ROOT };
    walk_locals(walker, roots, main_thread);
    walker_refer(walker, walker_object((uintptr_t)walker->running, WALK_THREAD),
                 STEP_RUNNING_THREAD);
    finish_stage(walker, roots);
    size_t named = 0;
    for (size_t done = 0; done <= walker->active_count; done++) {
        while (named < walker->active_count)
            walk_locals(walker, roots, walker->active[named++]);
        walk_temporaries(walker, roots, done == 0 ? main_thread : walker->active[done - 1]);
    }
}

static enum walk_type type_of_finalized(const void *object)
{
    return vm_byte(object, VM_OBJECT_TYPE) == VM_TABLE ? WALK_TABLE : WALK_USERDATA;
}

/*
 * luatop's values come first, so that its userdata with a finalizer is known by its metatable. In
 * 5.1 the list is a circle.
 */
static void walk_own_and_finalizing(struct walker *walker, const struct roots *roots)
{
    walk_object own[MOST_OWN_VALUES];
    const size_t own_count = walker_list_own_values(walker, own, MOST_OWN_VALUES);
    for (size_t i = 0; i < own_count; i++)
        walker_refer(walker, own[i], STEP_OWN);
    finish_stage(walker, roots);

    const void *first = vm_pointer(roots->global, walker->layout->global.to_finalize);
    for (const void *object = first; object;) {
        const enum walk_type type = type_of_finalized(object);
        enum walk_step step = STEP_FINALIZING;
        for (size_t i = 0; type == WALK_USERDATA && i < own_count; i++)
            if (vm_pointer(object, walker->layout->heap.userdata.metatable) ==
                walker_fields(own[i]))
                step = STEP_OWN;
        walker_refer(walker, walker_object((uintptr_t)object, type), step);
        object = vm_pointer(object, 0) == first ? NULL : vm_pointer(object, 0);
    }
    finish_stage(walker, roots);
}

enum vm_walk_result vm_walk_heap(const lua_State *L, const struct vm_walk_request *request)
{
    if (vm_walk_refusal())
        return VM_WALK_REFUSED;
    struct walker *walker = walker_new(L, request);
    if (!walker)
        return VM_WALK_NO_MEMORY;
    const struct roots roots = find_roots(walker);
    walk_lasting_roots(walker, &roots);
    walk_stacks(walker, &roots);
    walk_own_and_finalizing(walker, &roots);
    return walker_finish(walker);
}
