#include "sample/stack_reader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "os/pages.h"

enum {
    PERIODIC_SEARCH_EVERY = 128,
    FIRST_SEARCHES_EVERY = 8, /* while a state may be starting, which only a search finds */
    EAGER_OCCURRENCES = 512,  /* of work outside the known states, for which that is assumed */
    OCCURRENCES_UNTIL_WIDE_SEARCH = 16,
    MOST_LOOK_UPS = 512, /* of new functions; a sample that needs more is discarded */
    NEAR_BYTES = 8192,   /* searched at first; few C functions use more stack before resuming */
};

struct stack_reader *stack_reader_create(const struct task *task)
{
    struct stack_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    pages_discard(reader, sizeof *reader); /* calloc may have written to every page */
    if (!line_cache_init(&reader->lines)) {
        stack_reader_destroy(reader);
        return NULL;
    }
    reader->hints.stack = task->stack;
    reader->cache.tid = reader->code_cache.tid = task->tid;
    return reader;
}

void stack_reader_destroy(struct stack_reader *reader)
{
    if (!reader)
        return;
    walk_free(&reader->walk);
    line_cache_free(&reader->lines);
    free(reader->stack);
    free(reader);
}

/*
 * Decides whether to search the C stack, and how much of it. A new situation is searched at once,
 * and one in which searches find nothing ever more rarely: at its 1st, 2nd, 3rd, 5th, 9th...
 * occurrence, and then periodically.
 */
static struct planned_search plan_search(struct stack_reader *reader, bool is_asleep)
{
    const struct walk *walk = &reader->walk;
    const struct walk_frame *top = walk->depth > 0 ? &walk->frames[walk->depth - 1] : NULL;
    if ((top && !top->c_function) || reader->stops.latest != STOPPED_NOT)
        return (struct planned_search){ 0 };
    const uintptr_t handler = top ? walk->innermost.handler : 0;
    const uint64_t situation = hash_word(hash_word(top ? top->c_function : 0, handler), is_asleep);
    uint32_t *occurrences = &reader->occurrences[situation % STACK_READER_SITUATIONS];
    const uint32_t seen = (*occurrences)++;
    const bool may_run_new_state =
        !reader->main_thread || (!top && !is_asleep && seen < EAGER_OCCURRENCES);
    const uint32_t period = may_run_new_state ? FIRST_SEARCHES_EVERY : PERIODIC_SEARCH_EVERY;
    const bool is_periodic = reader->must_search || (seen + 1) % period == 0;
    if (!is_periodic && (seen >= period || (seen & (seen - 1)) != 0))
        return (struct planned_search){ 0 };

    /*
     * `handler` is the error handler (a jmp_buf) of the innermost known Lua thread. The C stack
     * grows downwards, so whatever that thread has called lies at lower addresses, and usually
     * close by.
     */
    struct range range = reader->hints.stack;
    if (handler)
        range.high = handler;
    if (handler && !is_asleep && !is_periodic && seen != OCCURRENCES_UNTIL_WIDE_SEARCH)
        range.low = MAX(range.low, handler - NEAR_BYTES);
    return (struct planned_search){ occurrences,
                                    { range, is_asleep, walk->threads, walk->thread_count } };
}

/*
 * Makes the search, if one is planned. A discovery makes searches in this situation frequent again.
 */
static bool finds_new_hint(struct stack_reader *reader, struct planned_search search)
{
    if (!search.occurrences)
        return false;
    reader->has_grown = true;
    const enum finding finding = find_states_search(&reader->hints, &reader->cache, search.query);
    const bool is_first_unwalked =
        finding >= FOUND_UNWALKED && search.query.walked_count > 0 && !reader->has_met_unwalked;
    reader->has_met_unwalked |= is_first_unwalked;
    if (finding == FOUND_NEW_HINT || is_first_unwalked)
        *search.occurrences = 0;
    return finding == FOUND_NEW_HINT;
}

/*
 * Reads the heap's size and whether the gc is running. The host may run the gc between its calls of
 * Lua, so with no Lua running, the state that ran last is examined.
 */
static void read_heap(struct stack_reader *reader, bool is_asleep)
{
    struct lua_thread thread = reader->walk.innermost;
    const bool is_in_lua = reader->walk.thread_count > 0;
    if (!is_in_lua &&
        !find_states_read_thread(&reader->hints, &reader->cache, reader->main_thread, &thread)) {
        reader->heap.is_in_gc = false;
        return;
    }
    reader->main_thread = thread.main_thread;
    const struct vm vm = { thread.layout, &reader->cache };
    if (vm_is_luajit(vm.layout)) {
        reader->heap.is_in_gc = reader->walk.work == LUAJIT_WORK_GC;
        reader->heap.bytes = vm_read_heap_bytes(vm, thread.global);
        return;
    }
    struct vm_gc gc = { 0 };
    const bool is_at_work = vm_read_gc(vm, thread.global, &gc) &&
                            gc_steps_look(&reader->gc_steps, vm, thread.address, &gc, &gc);
    reader->heap.is_in_gc = is_at_work && (is_in_lua || !(is_asleep || thread.handler));
    if (is_in_lua)
        reader->heap.bytes = vm_gc_heap_bytes(&gc);
}

/*
 * Nothing shows which thread runs a state that is in no protected call. But one that sleeps is not
 * running Lua code, so it has handed the state to another.
 */
static bool is_handed_on(const struct stack_reader *reader, bool is_asleep)
{
    return is_asleep && !stack_reader_is_in_c(reader) && !reader->walk.innermost.handler;
}

/* The running threads that the hints lead to. */
struct running_threads {
    struct lua_thread items[MOST_HINTED];
    size_t count;
    bool needs_stop;
};

/* A thread that was entered later lies lower on the C stack. */
static void find_running(struct stack_reader *reader, bool is_asleep,
                         struct running_threads *running)
{
    struct luajit_reader *luajit = &reader->walk.luajit;
    const struct lua_thread *innermost = NULL;
    running->count = find_states_by_hints(&reader->hints, &reader->cache, running->items);
    for (const struct lua_thread *thread = running->items; thread < running->items + running->count;
         thread++)
        if (thread->handler && (!innermost || thread->handler < innermost->handler))
            innermost = thread;
    luajit->innermost = innermost ? innermost->address : 0;
    luajit->is_asleep = is_asleep;
    running->needs_stop = false;
    if (!innermost || is_asleep || !vm_is_luajit(innermost->layout))
        return;
    const struct vm vm = { innermost->layout, &reader->cache };
    running->needs_stop = luajit_needs_stop(luajit, vm, innermost, reader->is_moving) ||
                          luajit_has_switched(vm, innermost->global);
}

static enum walk_result walk_running(struct stack_reader *reader,
                                     const struct running_threads *running)
{
    return walk_stack(&reader->walk, &reader->cache, reader->hints.stack, running->items,
                      running->count);
}

/* With `is_shown`, the walk has what memory alone showed before, which stands if the stop is late.
 */
static enum walk_result walk_stopped(struct stack_reader *reader, bool is_elsewhere, bool is_shown)
{
    struct running_threads running;
    const struct registers *registers =
        register_stops_begin(&reader->stops, reader->cache.tid, is_elsewhere);
    memory_cache_refresh(&reader->cache);
    find_running(reader, false, &running);
    reader->walk.luajit.registers = registers;
    const bool is_in_time = running.needs_stop || !registers;
    const enum walk_result result = is_in_time ? walk_running(reader, &running)
                                    : is_shown ? WALK_WHOLE
                                               : WALK_TORN;
    reader->walk.luajit.registers = NULL;
    if (registers)
        register_stops_end(&reader->stops);
    if (!is_in_time && !is_shown)
        reader->stops.latest = STOPPED_IN_VAIN;
    return result;
}

static enum walk_result finish_walk(struct stack_reader *reader, enum walk_result result,
                                    bool is_asleep)
{
    if (result == WALK_WHOLE && is_handed_on(reader, is_asleep))
        walk_stack(&reader->walk, &reader->cache, reader->hints.stack, NULL, 0);
    if (result == WALK_WHOLE)
        read_heap(reader, is_asleep);
    reader->cache.is_learning = false;
    return result;
}

/* A thread that runs on may leave a trace before it stops, and memory shows which trace it was. */
static enum walk_result read_known_threads(struct stack_reader *reader, bool is_asleep,
                                           bool may_defer)
{
    struct running_threads running;
    find_running(reader, is_asleep, &running);
    reader->stops.latest = running.needs_stop ? STOPPED_SOON : STOPPED_NOT;
    if (!running.needs_stop)
        return finish_walk(reader, walk_running(reader, &running), is_asleep);
    if (may_defer)
        return WALK_TORN;
    const bool is_shown = reader->is_moving && walk_running(reader, &running) == WALK_WHOLE &&
                          (reader->walk.work == LUAJIT_WORK_COMPILED || reader->walk.work == LUAJIT_WORK_WITH_INLINED) && !reader->walk.luajit.has_marked_calls;
    return finish_walk(reader, walk_stopped(reader, reader->is_moving, is_shown), false);
}

enum walk_result stack_reader_finish_stop(struct stack_reader *reader)
{
    return finish_walk(reader, walk_stopped(reader, true, false), false);
}

/*
 * A deferred search sees the stack after the thread has run on, so if it finds a coroutine the
 * sample must be discarded. Searches are therefore deferred only until one finds a Lua thread that
 * the walk did not reach.
 */
enum walk_result stack_reader_read(struct stack_reader *reader, bool is_asleep, bool may_defer)
{
    memory_cache_refresh(&reader->cache);
    reader->deferred.occurrences = NULL;
    const enum walk_result result = read_known_threads(reader, is_asleep, may_defer);
    if (result != WALK_WHOLE)
        return result;
    const struct planned_search search = plan_search(reader, is_asleep);
    if (may_defer && reader->walk.thread_count > 0 && !reader->has_met_unwalked)
        reader->deferred = search;
    else if (finds_new_hint(reader, search))
        return read_known_threads(reader, is_asleep, may_defer);
    return result;
}

bool stack_reader_finish_search(struct stack_reader *reader)
{
    return finds_new_hint(reader, reader->deferred);
}

void stack_reader_shrink(struct stack_reader *reader)
{
    if (!reader->has_grown)
        return;
    reader->has_grown = false;
    pages_discard(reader->cache.blocks, sizeof reader->cache.blocks);
    pages_discard(reader->code_cache.blocks, sizeof reader->code_cache.blocks);
}

bool stack_reader_is_in_c(const struct stack_reader *reader)
{
    return reader->stops.latest == STOPPED_NOT &&
           (reader->walk.depth == 0 || reader->walk.luajit.may_be_blocked ||
            reader->walk.frames[reader->walk.depth - 1].c_function);
}

static void push(struct stack_reader *reader, uint32_t function, size_t last_depth)
{
    reader->has_changed |=
        reader->depth >= last_depth || reader->stack[reader->depth].function != function;
    reader->stack[reader->depth++] = (struct sample_frame){ .function = function };
}

/* Pushes the function of a frame. PUC Lua saves a frame's position only when it calls something. */
static void push_frame(struct stack_reader *reader, uint32_t function, size_t index,
                       size_t last_depth)
{
    const struct walk *walk = &reader->walk;
    push(reader, function, last_depth);
    if (index + 1 < walk->depth || reader->heap.is_in_gc || walk->work != LUAJIT_WORK_OTHER)
        reader->stack[reader->depth - 1].line =
            line_cache_find(&reader->lines, &reader->code_cache, &walk->frames[index]);
}

static void push_marker(struct stack_reader *reader, uint32_t function, size_t last_depth)
{
    if (reader->depth == 0)
        push(reader, FUNCTION_HOST, last_depth);
    if (function != FUNCTION_ROOT)
        push(reader, function, last_depth);
}

/* The row for the interpreter's time while luatop may not stop the thread, as under a debugger. */
static uint32_t unseen_function(struct profile *profile)
{
    static const char name[] = "(interpreter, ptrace denied)";
    return profile_add_function(profile,
                                &(struct function_description){
                                    hash_text(name), VM_LUAJIT, .source = PROFILE_C_SOURCE,
                                    .name = { name, strlen(name) }, .name_origin = NAME_FINAL });
}

static void note_luajit_work(struct stack_reader *reader, struct profile *profile,
                             size_t last_depth)
{
    static const enum frame_code codes[] = {
        [LUAJIT_WORK_INTERPRETED] = FRAME_CODE_INTERPRETED,
        [LUAJIT_WORK_COMPILED] = FRAME_CODE_COMPILED,
        [LUAJIT_WORK_WITH_INLINED] = FRAME_CODE_WITH_INLINED,
        [LUAJIT_WORK_COMPILER] = FRAME_CODE_OTHER,
    };
    struct sample_frame *top = &reader->stack[reader->depth - 1];
    if (profile->catalog.functions[top->function].kind == FUNCTION_LUA)
        top->code = codes[reader->walk.work];
    if (reader->walk.work == LUAJIT_WORK_COMPILER)
        push_marker(reader, profile_jit_function(profile), last_depth);
    if (reader->walk.work == LUAJIT_WORK_UNSEEN)
        push_marker(reader, unseen_function(profile), last_depth);
}

enum walk_result stack_reader_identify(struct stack_reader *reader, struct function_ids *ids)
{
    const size_t last_depth = reader->depth;
    reader->depth = 0;
    reader->has_changed = false;
    if (!array_reserve(reader->stack, reader->capacity, reader->walk.depth + 3))
        return WALK_NO_MEMORY;
    memory_cache_refresh(&reader->code_cache);
    if (!walk_resolve(&reader->walk, &reader->code_cache))
        return WALK_TORN;
    reader->code_cache.is_learning = false;
    const uint64_t allowed = ids->look_ups + MOST_LOOK_UPS;
    reader->is_in_start_up = false;
    bool is_in_finalizer = false;
    for (size_t i = 0; i < reader->walk.depth; i++) {
        if (reader->walk.frames[i].is_finalizer && !is_in_finalizer) {
            is_in_finalizer = true;
            push_marker(reader, FUNCTION_GC, last_depth);
        }
        /* The C functions that the start-up chunk calls are luatop's work too. */
        if (reader->is_in_start_up && reader->depth == 0 && reader->walk.frames[i].c_function)
            continue;
        const uint32_t function = function_ids_identify(ids, &reader->code_cache, &reader->walk, i);
        if (function == FUNCTION_VANISHED || ids->look_ups > allowed)
            return WALK_TORN;
        if (function == FUNCTION_START_UP)
            reader->is_in_start_up = true;
        else if (function != FUNCTION_HOST)
            push_frame(reader, function, i, last_depth);
    }
    if (reader->heap.is_in_gc && !is_in_finalizer)
        push_marker(reader, FUNCTION_GC, last_depth);
    if (reader->depth == 0)
        push(reader, FUNCTION_HOST, last_depth);
    note_luajit_work(reader, ids->profile, last_depth);
    reader->has_changed |= reader->depth != last_depth;
    reader->has_grown |= ids->look_ups != allowed - MOST_LOOK_UPS;
    return WALK_WHOLE;
}
